"""States whose steps are jobs on minions."""

import json


def orchestrate(fleet, sls, *words):
    fleet.write("salt/steps.sls", sls)
    done = fleet.master.run("brine-run", "--out=json", "state.orchestrate", "steps", *words)
    [results] = json.loads(done.stdout).values()
    return done.returncode, {result["__id__"]: result for result in results.values()}


def test_states_then_a_function_then_a_runner(fleet):
    fleet.start("a", "b")
    fleet.write("salt/mark.sls", f"{fleet.out}/{{{{ grains.id }}}}: {{file.managed: [contents_pillar: word]}}")
    steps = """
        mark: {salt.state: [tgt: '*', sls: [mark], pillar: {word: {{ pillar.word }} }]}
        test.echo: {salt.function: [tgt: a, arg: [hi], onchanges: [mark]]}
        manage.up: salt.runner
    """
    _, preview = orchestrate(fleet, steps, "test=True", "pillar={word: x}")
    assert ({step["result"] for step in preview.values()}, list(fleet.out.iterdir())) == ({None}, [])
    status, results = orchestrate(fleet, steps, "pillar={word: x}")
    assert (status, results["mark"]["comment"]) == (0, "States ran successfully. Updating a, b.")
    assert results["test.echo"]["changes"] == {"ret": {"a": "hi"}}
    assert results["manage.up"]["changes"] == {"return": ["a", "b"]}
    report = fleet.master.run("brine-run", "state.orch", "steps", "pillar={word: z}").stdout
    assert "\n              Summary for b\n" in report
    assert (fleet.out / "b").read_text() == "z\n"


def test_a_rollout_stops_at_the_first_failure(fleet):
    fleet.start("a", "b", "c")
    fleet.write("salt/risky.sls", "x: test.{{ 'fail' if grains.id == 'b' else 'succeed' }}_with_changes")
    step = "go: {salt.state: [tgt: '*', sls: risky, batch: 1, %s]}"
    status, results = orchestrate(fleet, step % "failhard: True")
    assert status == 1
    assert results["go"]["comment"].startswith("Run failed on minions: b, c\nMinion c returned errors: Minion did not")
    for leeway in ("allow_fail: 1", "fail_minions: b"):
        assert orchestrate(fleet, step % leeway)[0] == 0


def test_a_minion_that_is_offline_fails_a_step_that_expects_it(fleet):
    fleet.start("a", "b")[1].kill()
    step = "test.ping: {salt.function: [tgt: '*', expect_minions: %s]}"
    assert (orchestrate(fleet, step % True)[0], orchestrate(fleet, step % False)[0]) == (1, 0)
    assert orchestrate(fleet, "test.ping: {salt.function: [tgt: nobody]}")[1]["test.ping"]["result"] is False


def test_without_a_master_the_states_run_here(site):
    site.write("salt/inner.sls", f"{site.out}/f: file.touch")
    assert site.apply("step: {salt.state: [tgt: '*', sls: inner]}")["step"]["changes"]["out"] == "highstate"
    assert (site.out / "f").exists()


def test_states_that_fire_events_and_sync_modules(fleet):
    fleet.start("a")
    events = fleet.listen()
    fleet.write("salt/_modules/own.py", "")
    fleet.write("salt/main.sls", "sync: saltutil.sync_modules\nsynced: {event.wait: [data: {n: 1}, watch: [sync]]}")
    assert fleet.brine("a", "state.apply", "main").returncode == 0
    assert events.first("synced")["data"] == {"n": 1}


def test_batches_stop_exactly_when_the_step_has_failed(fleet):
    *_, d = fleet.start("a", "b", "c", "d")
    d.kill()
    fleet.write("salt/risky.sls", "x: test.{{ 'succeed' if grains.id == 'c' else 'fail' }}_with_changes")
    apply = "salt.state: [tgt: '[abc]', sls: risky"
    cases = [
        (f"{apply}, allow_fail: 2", True, "abc"),
        (f"{apply}, allow_fail: 1", False, "ab"),
        (f"{apply}, allow_fail: 1, fail_minions: a", True, "abc"),
        ("salt.function: [tgt: '*', name: test.false", False, "a"),
        ("salt.function: [tgt: '*', name: match.glob, arg: ['[bc]'], fail_minions: [a]", True, "abc"),
    ]
    for step, result, reached in cases:
        go = orchestrate(fleet, f"go: {{{step}, batch: 1, failhard: True]}}")[1]["go"]
        started = [minion for minion, returned in go["changes"]["ret"].items() if "Not started" not in str(returned)]
        assert (go["result"], "".join(started)) == (result, reached), step
        assert "c" in go["changes"]["ret"]


def test_the_wheel_manages_keys(fleet):
    fleet.start("a")

    def wheel(*words):
        return fleet.runner("salt.wheel", *words)

    pair = wheel("key.gen_accept", "new")
    assert pair["priv"].startswith("-----BEGIN RSA PRIVATE KEY-----")
    assert wheel("key.print", "n*") == {"minions": {"new": pair["pub"]}}
    assert wheel("key.gen_accept", "new") == {}
    assert wheel("key.reject", "new") == {"minions": ["new"]}
    assert wheel("key.reject", "new", "include_accepted=True") == {"minions_rejected": ["new"]}
    assert wheel("key.list", "rejected") == {"minions_rejected": ["new"]}
    assert wheel("key.accept_dict", "{minions_rejected: ['*']}", "include_rejected=True") == {}
    assert wheel("key.accept_dict", "{minions_rejected: [new]}", "include_rejected=True") == {"minions": ["new"]}
    assert wheel("key.finger", "*") == fleet.master.data("brine-key", "-F")
    assert wheel("key.finger_master")["local"] == wheel("key.finger", "master.pub")["local"]
    assert wheel("minions.connected") == ["a"]

    step = "key.delete: {salt.wheel: [match: new]}"
    assert orchestrate(fleet, step, "test=True")[1]["key.delete"]["result"] is None
    assert wheel("key.list_all")["minions"] == ["a", "new"]
    assert orchestrate(fleet, step)[1]["key.delete"]["comment"] == "Wheel function 'key.delete' executed."
    assert wheel("key.list_all")["minions"] == ["a"]


def test_the_wheel_reads_the_master_and_does_not_write_to_it(fleet):
    fleet.master = fleet.add_master(saltgui_motd_txt="Hello", smtp_password="long enough")
    values = fleet.runner("salt.wheel", "config.values")
    assert (values["saltgui_motd_txt"], values["smtp_password"]) == ("Hello", "**********")
    file = fleet.write("salt/web/init.sls", "text")
    (file.parent / "out").symlink_to("/etc/passwd")
    assert fleet.runner("salt.wheel", "file_roots.read", "web/init.sls") == [{str(file): "text"}]
    for outside in ("web/out", "../master/master"):
        assert fleet.runner("salt.wheel", "file_roots.read", outside) == []
    assert fleet.runner("salt.wheel", "file_roots.list_env") == {
        str(file.parents[1]): {"web": {"init.sls": "f", "out": "f"}}
    }
    for words, fault in [
        (["file_roots.write", "x", "y"], "does not support the wheel function 'file_roots.write'"),
        (["key.gen_accept", "../x"], "cannot be a minion id"),
        (["key.nothing"], "is not available"),
    ]:
        assert fault in fleet.master.run("brine-run", "salt.wheel", *words).stderr


def test_runners_in_parallel_one_of_which_waits_for_the_other(fleet):
    fleet.start("a", "b")
    fleet.write("salt/wait.sls", "ready/*: {salt.wait_for_event: [id_list: [a, b], timeout: 20]}")
    tell = "{salt.function: [name: event.send, tgt: '*', arg: [ready/now]]}"
    fleet.write("salt/tell.sls", "".join(f"time {number}: {tell}\n" for number in range(50)))
    steps = """
        both:
          salt.parallel_runners:
            - runners:
                waiter: [name: state.orchestrate, kwarg: {mods: wait}]
                teller: [name: state.orchestrate, kwarg: {mods: tell}]
        broken: {salt.parallel_runners: [runners: {manage.up: , no.such: }]}
        in vain: {salt.wait_for_event: [name: never, id_list: [a], timeout: 0.1]}
        manage.up: salt.runner
    """
    assert {step["result"] for step in orchestrate(fleet, steps, "test=True")[1].values()} == {None}
    _, results = orchestrate(fleet, steps)
    [waited] = results["both"]["changes"]["waiter"].values()
    assert [sorted(changes["minions_seen"]) for changes in waited.values()] == [["a", "b"]]
    assert results["broken"]["comment"] == "Runner no.such failed."
    assert results["broken"]["changes"]["ret"]["manage.up"] == ["a", "b"]
    assert results["in vain"]["comment"] == "Timeout value reached. Still waiting for: a"
    assert [step["result"] for step in results.values()] == [True, False, False, True]
