"""What the daemons do unasked. The rules for times are in tests/unit/schedule_test.cpp."""

import json
import subprocess
import time

import pytest
import yaml
from conftest import wait_for


def appending(path, **more):
    return {"function": "cmd.run", "args": [f"echo run >> {path}"], "kwargs": {"python_shell": True}} | more


def runs(path):
    return len(path.read_text().split()) if path.exists() else 0


def state(minion, function, name, /, **arguments):
    words = (f"{key}={json.dumps(value)}" for key, value in arguments.items())
    [result] = minion.call("state.single", function, name, *words).values()
    return result


def test_a_nocache_job_is_announced_and_not_stored(fleet):
    fleet.start()
    events = fleet.listen()
    job = {"function": "test.echo", "args": ["hi"], "seconds": 0.1, "return_job": "nocache"}
    fleet.join(fleet.add_minion("a", schedule={"greet": job}))
    event = events.first("salt/job/nocache/ret/a")
    assert (event["jid"], event["fun_args"], event["return"], event["schedule"]) == ("nocache", ["hi"], "hi", "greet")
    assert fleet.runner("jobs.list_jobs") == {}


def test_a_scheduled_job_returns_to_the_master(fleet):
    fleet.write("salt/_returners/note.py", f"def returner(ret): print(ret, file=open('{fleet.out}/note', 'w'))")
    fleet.start()
    events = fleet.listen()
    schedule = {
        "greet": {"function": "test.arg", "args": ["hi"], "cron": "* * * * * *", "metadata": {"team": "ops"}},
        "quiet": {"function": "test.ping", "seconds": 0.1, "return_job": False, "returner": "note"},
        "broken": {"function": "test.ping", "cron": "61 * * * *"},
    }
    [minion] = fleet.join(fleet.add_minion("a", schedule=schedule))
    event = events.first("salt/job/*/ret/a")
    assert (event["fun"], event["fun_args"], event["return"]["args"]) == ("test.arg", ["hi"], ["hi"])
    assert (event["schedule"], event["metadata"]["team"]) == ("greet", "ops")
    assert fleet.runner("jobs.lookup_jid", event["jid"]) == {"a": event["return"]}
    wait_for(lambda: runs(fleet.out / "note") and "'schedule': 'quiet'" in (fleet.out / "note").read_text())
    assert {event["fun"] for event in events.tagged("salt/job/*/ret/a")} == {"test.arg"}
    assert "The scheduled job broken cannot run: Invalid 'cron': '61' is no minute" in minion.log()


def test_maxrunning_holds_across_a_restart(fleet):
    fleet.start()
    job = appending(f"{fleet.out}/log; sleep 30", seconds=0.05, maxrunning=2)
    [minion] = fleet.join(fleet.add_minion("a", schedule={"slow": job}))
    wait_for(lambda: runs(fleet.out / "log") == 2)
    minion.kill()
    minion.start()
    wait_for(lambda: minion.call("schedule.job_status", "slow").get("_skip_reason") == "maxrunning")
    assert runs(fleet.out / "log") == 2


def test_the_schedule_goes_on_while_the_master_is_away(fleet):
    fleet.start()
    schedule = {"j": appending(fleet.out / "log", seconds=0.1)}
    [minion] = fleet.join(fleet.add_minion("a", schedule=schedule, request_channel_timeout=0.1))
    fleet.master.kill()
    before = runs(fleet.out / "log")
    wait_for(lambda: runs(fleet.out / "log") > before + 3)
    assert minion.call("--local", "schedule.disable")["result"]
    fleet.master.start()
    fleet.wait_until_present(minion)
    wait_for(lambda: len(fleet.runner("jobs.list_jobs", "search_function=cmd.run")) >= runs(fleet.out / "log"))


def test_the_schedule_follows_a_sound_pillar(fleet):
    fleet.write("pillar/top.sls", "base: {'*': [p]}")
    fleet.write("pillar/p.sls", yaml.safe_dump({"schedule": {"j": appending(fleet.out / "log", hours=1)}}))
    [minion] = fleet.start("a")
    wait_for(lambda: runs(fleet.out / "log"))
    assert "in the pillar" in minion.call("schedule.delete", "j")["comment"]
    for text, names in [("{{ broken", ["j"]), ("{}", [])]:
        fleet.write("pillar/p.sls", text)
        fleet.brine("a", "saltutil.refresh_pillar")
        assert list(minion.call("schedule.list", "return_yaml=False")) == names
    assert runs(fleet.out / "log") == 1


def test_the_module_changes_a_running_daemon(fleet):
    a, b = fleet.start("a", "b", peer={"a": ["schedule.add"]})
    log = fleet.out / "log"
    job = {"function": "file.append", "job_args": [str(log), "run"], "once": "2099-01-01T00:00:00"}
    log.touch()
    assert state(a, "schedule.present", "j", **job)["changes"] == {"j": "added"}
    a.kill()
    fleet.join(a)
    assert state(a, "schedule.present", "j", **job)["changes"] == {}
    assert yaml.safe_load(a.call("schedule.list"))["schedule"]["j"]["saved"] is True
    wait_for(lambda: a.call("schedule.show_next_fire_time", "j")["next_fire_time"] == job["once"])

    assert a.call("schedule.disable_job", "j")["changes"] == {"j": "disabled"}
    assert a.call("schedule.run_job", "j")["comment"] == "Job j is disabled."
    assert a.call("schedule.enable_job", "j")["result"]
    assert a.call("schedule.run_job", "j")["result"]
    wait_for(lambda: runs(log) == 1)
    soon = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(time.time() + 1))
    assert a.call("schedule.postpone_job", "j", job["once"], soon)["result"]
    wait_for(lambda: runs(log) == 2)

    assert a.call("schedule.move", "j", "b")["minions"] == ["b"]
    assert a.call("schedule.list", "return_yaml=False") == {}
    assert b.call("schedule.is_enabled", "j")["args"] == job["job_args"]
    assert b.call("schedule.disable")["result"]
    assert b.call("schedule.purge")["changes"] == {"j": "removed"}
    assert b.call("schedule.is_enabled") is False


def test_the_states_work_before_the_daemon_has_started(site):
    site.configure(schedule={"old": {"function": "test.ping", "hours": 1}})
    preview, applied = site.converge("schedule.present", "j", function="test.ping", when=["Monday 5pm"], splay=10)
    assert (preview["result"], applied["comment"]) == (None, "Adding new job j to schedule")
    _, applied = site.converge("schedule.present", "j", function="test.ping", cron="0 5 * * *")
    assert applied["changes"]["j"]["old"]["splay"] == 10
    site.converge("schedule.disabled", "j")
    assert list(site.call("schedule.list", show_disabled=False, return_yaml=False)) == ["old"]
    site.converge("schedule.enabled", "j")
    site.converge("schedule.absent", "j")
    assert list(yaml.safe_load((site.root / "etc/minion.d/_schedule.conf").read_text())["schedule"]) == ["old"]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"when": "teatime"}, "Invalid 'when'"),
        ({"when": "5pm", "seconds": 1}, "more than one of"),
        ({"job_args": "text"}, "not a list"),
        ({"range": {"start": "2030-02-01", "end": "2030-01-01"}}, "must come after"),
    ],
)
def test_a_job_that_could_not_run_is_not_added(site, keys, complaint):
    result = site.state("schedule.present", "j", function="test.ping", **keys)
    assert (result["result"], complaint in result["comment"]) == (False, True)


def test_the_master_runs_runners(fleet):
    schedule = {
        "tick": {"function": "test.arg", "args": [1], "kwargs": {"b": 2}, "seconds": 0.1},
        "slow": {"function": "test.sleep", "args": [30], "seconds": 0.1},
        "absent": {"function": "no.such", "days": 1},
    }
    fleet.start(schedule=schedule)
    event = fleet.listen().first("__schedule_return")
    assert (event["schedule"], event["return"], event["success"]) == ("tick", {"args": [1], "kwargs": {"b": 2}}, True)
    assert "The scheduled job absent failed: 'no.such' is not available" in fleet.master.log()


@pytest.mark.parametrize(
    "startup", [{"startup_states": "highstate"}, {"startup_states": "sls", "sls_list": ["first"]}], ids=str
)
def test_startup_states_run_once(fleet, startup):
    fleet.write("salt/top.sls", "base: {'*': [first]}")
    fleet.write("salt/first.sls", f"echo run >> {fleet.out}/log: cmd.run")
    fleet.start()
    events = fleet.listen()
    [minion] = fleet.join(fleet.add_minion("a", **startup))
    assert events.first("salt/job/*/ret/a")["success"]
    fleet.master.kill()
    fleet.master.start()
    fleet.wait_until_present(minion)
    assert fleet.returns("a", "saltutil.running") == {"a": []}
    assert runs(fleet.out / "log") == 1


def test_a_daemon_without_a_master(fleet):
    fleet.write("salt/first.sls", f"echo run >> {fleet.out}/startup: cmd.run")
    fleet.write("pillar/top.sls", "base: {'*': [p]}")
    fleet.write("pillar/p.sls", yaml.safe_dump({"schedule": {"j": appending(fleet.out / "log", seconds=0.1)}}))
    roots = {"file_roots": {"base": [f"{fleet.root}/salt"]}, "pillar_roots": {"base": [f"{fleet.root}/pillar"]}}
    fleet.add_minion("a", master_type="disable", startup_states="sls", sls_list=["first"], **roots).start()
    wait_for(lambda: runs(fleet.out / "log") > 2 and runs(fleet.out / "startup") == 1)


def test_beacons_are_managed_while_they_run(fleet):
    fleet.start()
    events = fleet.listen()
    [minion] = fleet.join(fleet.add_minion("a", loop_interval=0.05))
    assert "cert_info" in minion.call("beacons.list_available", "return_yaml=False")
    assert "must include percent" in state(minion, "beacon.present", "memusage", interval=1)["comment"]
    assert state(minion, "beacon.present", "memusage", percent=101, test=True)["result"] is None
    assert state(minion, "beacon.present", "memusage", percent=101)["changes"] == {"memusage": "added"}
    assert "+percent:0" in state(minion, "beacon.present", "memusage", percent=0, save=True)["changes"]["diff"]
    assert state(minion, "beacon.present", "memusage", percent=0)["changes"] == {}
    assert events.first("salt/beacon/a/memusage/")
    assert state(minion, "beacon.disabled", "memusage")["changes"] == {"memusage": "disabled"}
    assert minion.call("beacons.list", "return_yaml=False") == {"memusage": [{"percent": 0}, {"enabled": False}]}
    minion.kill()
    fleet.join(minion)
    assert minion.call("beacons.list") == "beacons:\n  memusage:\n  - percent: 0\n"
    assert state(minion, "beacon.absent", "memusage")["changes"] == {"memusage": "removed"}


def test_the_beacon_of_certificates(fleet):
    for name, days in [("soon", 10), ("later", 100), ("watched", 100)]:
        command = f"openssl req -x509 -subj /O=Shop/CN={name} -days {days} -addext subjectAltName=DNS:{name}.test"
        subprocess.run([*command.split(), "-key", fleet.spare_keys[0], "-out", fleet.out / name], check=True)
    files = [f"{fleet.out}/{name}" for name in ("absent", "soon", "later")]
    files.append({f"{fleet.out}/watched": {"notify_days": -1}})
    fleet.start()
    events = fleet.listen()
    fleet.join(fleet.add_minion("a", beacons={"cert_info": [{"files": files}]}))
    soon, watched = events.first("salt/beacon/a/cert_info/")["certificates"]
    assert (soon["subject"], watched["issuer_dict"]) == ('O="Shop",CN="soon"', {"O": "Shop", "CN": "watched"})
    assert {"ext_name": "subjectAltName", "ext_data": "DNS:soon.test"} in soon["extensions"]
    assert time.strftime("%Y-%m-%d %H:%M:%SZ", time.strptime(soon["notAfter_raw"], "%Y%m%d%H%M%SZ")) == soon["notAfter"]
    assert (soon["has_expired"], soon["signature_algorithm"]) == (False, "sha256WithRSAEncryption")
