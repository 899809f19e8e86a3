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
