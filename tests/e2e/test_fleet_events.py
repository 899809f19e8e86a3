"""Events on the master and on a minion, and the beacons that fire them."""

import os

import pytest
from conftest import wait_for

from fleet import Listener, RawMinion

COUNTER = """
    import salt.utils.beacons

    def validate(config):
        return "step" in salt.utils.beacons.list_to_dict(config), "it needs a step"

    def beacon(config):
        settings = salt.utils.beacons.list_to_dict(config)
        __context__["count"] = __context__.get("count", 0) + settings["step"]
        return [{"tag": "VERSION", "count": __context__["count"], "echo": __salt__["test.echo"]("hi"), "id": "forged"}]

    def close(config):
        open(config[0]["closed"], "w").close()
"""


def watch(fleet, beacons):
    """Starts a minion with these beacons, and returns the master's events from before that."""
    fleet.start()
    events = fleet.listen()
    fleet.minion = fleet.add_minion("a", beacons=beacons, loop_interval=0.05)
    fleet.join(fleet.minion)
    return events


def test_jobs_and_minions_fire_events(fleet):
    [minion] = fleet.start("a")
    events = fleet.listen()
    fleet.brine("--start-event", "a", "test.echo", "hi")
    assert events.first("salt/job/*/ret/a")["return"] == "hi"
    assert events.first("salt/job/*/start/a")["data"]["fun"] == "test.echo"
    minion.call("event.send", "deploy/done", "build=7", "preload={id: b, note: x}")
    event = events.first("deploy/done")
    assert (event["id"], event["data"], event["note"]) == ("a", {"build": 7}, "x")


def test_states_fire_events_when_asked(fleet):
    fleet.start("a")
    fleet.write("salt/main.sls", "one: {test.nop: [fire_event: ready]}\ntwo: test.nop")
    events = fleet.listen()
    fleet.brine("a", "state.apply", "main")
    assert events.first("salt/state_result/*/a/ready")["data"]["ret"]["name"] == "one"
    assert not events.tagged("*/prog/*")
    fleet.brine("a", "state.apply", "main", "state_events=True")
    assert events.first("salt/job/*/prog/a/1")["data"]["len"] == 2


def test_a_minion_cannot_fire_the_state_events_of_another(fleet):
    fleet.start()
    rogue = RawMinion(fleet, "rogue")
    for tag in ("salt/state_result/1/a/x", "salt/job/1/prog/a/0", "salt/job/1/ret/rogue"):
        assert "Permission denied" in rogue.ask("event", tag=tag)
    assert "cannot be the tag" in rogue.ask("beacon", tag="x\nsalt/key")


def test_presence_and_the_grains_of_a_start(fleet):
    fleet.start(presence_events=True, loop_interval=1)
    events = fleet.listen()
    fleet.join(fleet.add_minion("a", start_event_grains=["kernel"]))
    assert events.first("salt/minion/a/start")["grains"] == {"kernel": "Linux"}
    assert events.first("salt/presence/change")["new"] == ["a"]


def test_a_minion_has_a_bus_of_its_own(fleet):
    [minion] = fleet.start("a")
    events = Listener(minion.command("brine-call", "state.event"), lambda: minion.call("event.fire", "{}", "poke"))
    fleet.brine("a", "event.fire", "{n: 1}", "local/news")
    assert events.first("local/news")["n"] == 1
    minion.kill()
    assert minion.call("event.fire", "{}", "poke") is False


def test_a_custom_beacon_needs_no_sync_and_reloads(fleet):
    fleet.write("salt/_beacons/counter.py", COUNTER.replace("VERSION", "old"))
    closed = fleet.out / "closed"
    events = watch(fleet, {"twos": [{"closed": str(closed)}, {"beacon_module": "counter"}, {"step": 2}], "counter": []})
    wait_for(lambda: len(events.tagged("salt/beacon/a/twos/old")) >= 2)
    first, second = events.tagged("salt/beacon/a/twos/old")[:2]
    assert (first["count"], second["count"], first["echo"], first["id"]) == (2, 4, "hi", "a")
    assert "The beacon counter cannot run: it needs a step" in fleet.minion.log()

    fleet.write("salt/_beacons/counter.py", COUNTER.replace("VERSION", "new"))
    fleet.brine("a", "saltutil.refresh_beacons")
    assert events.first("salt/beacon/a/twos/new")["count"] == 2
    wait_for(closed.exists)


def test_beacons_follow_the_pillar(fleet):
    events = watch(fleet, {})
    fleet.write("pillar/top.sls", "base: {'*': [p]}")
    fleet.write("pillar/p.sls", "beacons: {memusage: [percent: 0%]}")
    fleet.brine("a", "saltutil.refresh_pillar")
    assert 0 < events.first("salt/beacon/a/memusage/")["memusage"] < 100


@pytest.mark.parametrize("fault", ["raise ValueError('no')", "import os; os._exit(3)"])
def test_a_faulty_beacon_harms_no_other(fleet, fault):
    fleet.write("salt/_beacons/faulty.py", f"def beacon(config):\n    {fault}")
    events = watch(fleet, {"faulty": [], "absent": [], "load": [{"averages": {"1m": [-2, -1]}}]})
    assert events.first("salt/beacon/a/faulty/")["error"]
    wait_for(lambda: len(events.tagged("salt/beacon/a/load/")) > 2)
    assert len(events.tagged("salt/beacon/a/faulty/")) == 1
    assert "'absent.beacon' is not available" in fleet.minion.log()
    assert fleet.returns("a", "test.ping") == {"a": True}


def test_the_beacons_of_a_machine(fleet):
    events = watch(
        fleet,
        {
            "diskusage": [{"/": "0%"}, {"run_once": True}],
            "status": [{"loadavg": ["1-min"]}],
            "service": [{"services": {"nothing": {"onchangeonly": True}}}],
            "memusage": [{"percent": 0}, {"enabled": False}],
        },
    )
    wait_for(lambda: len(events.tagged("salt/beacon/a/status/*")) > 3)
    assert list(events.first("salt/beacon/a/status/*")["data"]["loadavg"]) == ["1-min"]
    assert [event["mount"] for event in events.tagged("salt/beacon/a/diskusage/")] == ["/"]
    assert [event["nothing"] for event in events.tagged("salt/beacon/a/service/nothing")] == [{"running": False}]
    assert not events.tagged("*/memusage/*")


def test_the_beacons_of_files(fleet):
    log = fleet.write("app.log", "ERROR before\n")
    files = {str(fleet.out): {"mask": ["close_write"], "auto_add": True, "exclude": ["*.tmp"]}}
    events = watch(
        fleet,
        {
            "inotify": [{"files": files}],
            "log": [{"file": str(log)}, {"tags": {"errors": {"regex": "ERROR"}}}],
            "status": [{"time": ["all"]}],
        },
    )

    def let_it_poll():
        polls = len(events.tagged("*/status/*"))
        wait_for(lambda: len(events.tagged("*/status/*")) > polls + 1)

    let_it_poll()
    (fleet.out / "new").mkdir()
    with log.open("a") as stream:
        stream.write("fine\nERROR one\nERROR in two")
        stream.flush()
        let_it_poll()
        stream.write(" halves\n")
    fleet.write("out/new/skipped.tmp", "")
    fleet.write("out/new/file", "")
    let_it_poll()
    os.replace(fleet.write("rotated", "ERROR after\n"), log)
    let_it_poll()
    assert [(event["path"], event["change"]) for event in events.tagged("*/inotify/*")] == [
        (f"{fleet.out}/new/file", "IN_CLOSE_WRITE")
    ]
    assert [event["raw"] for event in events.tagged("*/log/errors")] == [
        "ERROR one",
        "ERROR in two halves",
        "ERROR after",
    ]
