"""Sending jobs: targets, output, exit statuses, and the runners that look at them."""

import signal
import subprocess

import pytest
from conftest import wait_for


def test_targets(fleet):
    fleet.write("pillar/top.sls", "base: {'db*': [db]}")
    fleet.write("pillar/db.sls", "tier: data")
    fleet.start("db1", nodegroups={"fronts": "web* and not web2"})
    fleet.join(fleet.add_minion("web1", grains={"role": "shop"}), fleet.add_minion("web2"))
    expected = {
        ("web*",): "web1 web2",
        ("-L", "db1,web2"): "db1 web2",
        ("-E", r"\w+1"): "db1 web1",
        ("-G", "role:sh*"): "web1",
        ("-P", "role:s.op"): "web1",
        ("-I", "tier:data"): "db1",
        ("-S", "127.0.0.0/8"): "db1 web1 web2",
        ("-N", "fronts"): "web1",
        ("-C", "I@tier:data or G@role:shop"): "db1 web1",
    }
    assert {target: " ".join(fleet.returns(*target, "test.ping")) for target in expected} == expected
    fleet.brine("web2", "grains.setval", "role", "shop")
    assert fleet.master.data("brine", "--preview-target", "-G", "role:shop") == ["web1", "web2"]


def test_a_minion_whose_pillar_is_unknown_is_never_guessed_at(fleet):
    fleet.write("pillar/top.sls", "base: {'*': [p]}")
    fleet.write("pillar/p.sls", "stage: {{ nosuch if grains.id == 'broken' else 'test' }}")
    fleet.start("broken", "fine")
    done = fleet.brine("--out=txt", "-C", "not I@stage:live", "test.ping")
    assert (done.returncode, done.stdout, done.stderr.split()[-1]) == (1, "fine: True\n", "broken")
    assert fleet.brine("-C", "f* and I@stage:test", "test.ping").returncode == 0


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        (["a", "test.echo", "hi"], 0, "a:\n    hi\n"),
        (["a", "no.such"], 1, "'no.such' is not available."),
        (["a", "test.echo"], 1, "Passed invalid arguments to test.echo"),
        (["a", "state.single", "test.fail_without_changes", "x"], 1, "Failed:    1"),
        (["nobody", "test.ping"], 2, "No minions matched the target."),
        (["-b", "1", "nobody", "test.ping"], 2, "No minions matched the target."),
        (["-L", "a,typo", "--summary", "test.ping"], 1, "# of minions that did not return: 1"),
        (["a", "test.ping,test.echo", ",hi", "--out=raw"], 0, "{'a': {'test.ping': True, 'test.echo': 'hi'}}"),
        (["a", "test.ping,no.such", ","], 1, "is not available"),
        (["-C", "a and (", "test.ping"], 1, ""),
    ],
)
def test_output_and_exit_status(fleet, words, status, text):
    fleet.start("a")
    done = fleet.brine(*words)
    assert done.returncode == status
    assert text in done.stdout


def test_batches_and_subsets(fleet):
    fleet.start("a", "b", "c")
    alone = f"mkdir {fleet.out}/lock && sleep 0.1 && rmdir {fleet.out}/lock"
    done = fleet.brine("-b", "34%", "*", "cmd.run", alone)
    assert (done.returncode, done.stdout.count("Executing run on")) == (0, 3)
    stopped = fleet.brine("-b", "1", "--failhard", "*", "cmd.run", "exit 3")
    assert (stopped.returncode, stopped.stdout.count("[Not started]")) == (1, 2)
    assert len(fleet.returns("--subset=2", "*", "test.ping")) == 2


def test_each_kind_of_silence_is_named(fleet):
    offline, frozen, _busy = fleet.start("offline", "frozen", "busy")
    offline.kill()
    frozen.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: fleet.runner("manage.not_present") == ["offline"])
    answers = fleet.returns("-t", "0.2", "*", "cmd.run", "sleep 0.5; echo done")
    assert answers["busy"] == "done"
    assert "[Not connected]" in answers["offline"]
    assert "[No response]" in answers["frozen"]

    waiting = fleet.in_background("busy", "test.sleep", "30")
    wait_for(lambda: fleet.returns("busy", "saltutil.running")["busy"])
    waiting.send_signal(signal.SIGINT)
    assert "[Still running]" in waiting.communicate()[0]
    assert waiting.returncode == 1


def test_a_job_can_be_found_and_killed(fleet):
    fleet.start("a")
    job = fleet.send("a", "cmd.run", f"touch {fleet.out}/begun; sleep 31.5")
    wait_for((fleet.out / "begun").exists)
    assert fleet.returns("a", "saltutil.find_job", job)["a"]["fun"] == "cmd.run"
    assert list(fleet.runner("jobs.active")) == [job]
    assert "Signal 9 sent" in fleet.returns("a", "saltutil.kill_job", job)["a"]
    wait_for(lambda: fleet.runner("jobs.lookup_jid", job))
    assert "interrupted" in fleet.runner("jobs.lookup_jid", job)["a"]
    assert subprocess.run(["pgrep", "-xf", "sleep 31.5"], check=False).returncode == 1


def test_the_job_store(fleet):
    [minion] = fleet.start("a")
    fleet.brine("a", "test.arg", "1", "x=2", "--metadata={ticket: 7}")
    minion.call("test.echo", "by hand")
    [(job, described)] = fleet.runner("jobs.list_jobs", "search_metadata={ticket: 7}").items()
    assert (described["Arguments"], described["User"]) == ([1, {"__kwarg__": True, "x": 2}], "root")
    wait_for(lambda: fleet.runner("jobs.last_run", "function=test.echo"))
    fleet.master.kill()
    assert fleet.runner("jobs.list_job", job)["Result"]["a"]["return"]["args"] == [1]
    assert fleet.runner("jobs.exit_success", job) == {"a": True}
    assert len(fleet.runner("jobs.list_jobs", "start_time=2001-01-01")) == 2
    assert fleet.runner("jobs.list_jobs", "end_time=2001-01-01") == {}


def test_the_store_is_bounded_by_size(fleet):
    fleet.start("a", job_store_max_bytes=1_000_000)
    for _ in range(5):
        fleet.brine("a", "cmd.run", "head -c 400000 /dev/zero | tr '\\0' x")
    wait_for(lambda: len(fleet.runner("jobs.list_jobs")) == 2)


def test_copying(fleet):
    fleet.start("a")
    small = fleet.write("source/small", "text")
    large = fleet.root / "source/inner/large"
    large.parent.mkdir()
    large.write_bytes(bytes(range(256)) * 5000)
    large.chmod(0o750)
    assert fleet.master.data("brine-cp", "a", small, fleet.out) == {"a": {f"{fleet.out}/small": True}}
    assert "--chunked" in fleet.master.run("brine-cp", "a", large, fleet.out).stderr
    assert fleet.master.run("brine-cp", "-C", "a", fleet.root / "source", fleet.out).returncode == 0
    copy = fleet.out / "source/inner/large"
    assert (copy.read_bytes(), copy.stat().st_mode & 0o777) == (large.read_bytes(), 0o750)
    assert fleet.master.run("brine-cp", "a", small, "/no/such/folder").returncode == 1


def test_runners(fleet):
    fleet.write("pillar/top.sls", "base: {'*': [p]}")
    fleet.write("pillar/p.sls", "for: {{ grains.id }}")
    fleet.write(
        "salt/_runners/own.py",
        """
        import salt.client, salt.runner

        def ask():
            with salt.client.get_local_client(__opts__["conf_file"]) as client:
                echoed = client.cmd("a", "test.echo", ["hi"], timeout=5)
            return [echoed, __salt__["manage.up"](), salt.runner.RunnerClient(__opts__).cmd("config.get", ["timeout"])]
        """,
    )
    fleet.start("a")
    assert fleet.runner("own.ask") == [{"a": "hi"}, ["a"], 5]
    fleet.master.run("brine-run", "cache.store", "site/ports", "web", "[80]")
    assert (fleet.runner("cache.list", "site/ports"), fleet.runner("cache.fetch", "site/ports", "web")) == (
        ["web"],
        [80],
    )
    assert [fleet.runner("cache.flush", "site") for _ in range(2)] == [True, False]
    assert fleet.master.run("brine-run", "cache.flush", "..").returncode == 1
    assert fleet.runner("cache.grains", "a")["a"]["kernel"] == "Linux"
    assert fleet.runner("cache.pillar", "a") == {"a": {"for": "a"}}
    assert fleet.runner("pillar.show_pillar", "b") == {"for": "b"}
    assert fleet.runner("pillar.show_top", "a") == {"base": ["p"]}
    assert fleet.runner("fileserver.file_list") == ["_runners/own.py"]
    assert fleet.runner("saltutil.sync_all")["runners"] == ["runners.own"]
    assert fleet.runner("salt.execute", "a", "test.echo", "arg=[hi]") == {"a": "hi"}
    assert fleet.runner("salt.cmd", "test.echo", "hi") == "hi"
    assert fleet.runner("config.get", "ret_port") == 4506
    assert "jobs.active" in fleet.runner("doc.runner")
    assert fleet.master.run("brine-run", "no.such").returncode == 1


def test_a_blackout_in_the_pillar_stops_jobs(fleet):
    fleet.write("pillar/top.sls", "base: {'*': [p]}")
    pillar = fleet.write("pillar/p.sls", "minion_blackout: true\nminion_blackout_whitelist: [test.ping]")
    fleet.start("a")
    assert fleet.returns("a", "test.ping") == {"a": True}
    assert "blackout" in fleet.returns("a", "test.echo", "hi")["a"]
    pillar.write_text("{}")
    fleet.brine("a", "saltutil.refresh_pillar")
    assert fleet.returns("a", "test.echo", "hi") == {"a": "hi"}


def test_a_long_target_reaches_each_minion_as_its_own_id(fleet):
    fleet.write("salt/_modules/own.py", "def target(**job):\n    return job['__pub_tgt']")
    fleet.start("a", "b")
    others = ",".join(f"gone{number}" for number in range(1000))
    assert fleet.returns("-C", f"L@a,{others}", "own.target") == {"a": ["a"]}
    assert fleet.returns("-C", "L@a,gone", "own.target") == {"a": "L@a,gone"}
