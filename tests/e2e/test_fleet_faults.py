"""Crashes, restarts, partitions, full disks and several masters."""

import os
import signal
import subprocess

import pytest
from conftest import wait_for


class GatedJob:
    """A command that notes each start, and then waits to be let go."""

    def __init__(self, fleet):
        self.starts, self.gate = fleet.out / "starts", fleet.out / "gate"
        self.words = ["cmd.run", f"echo $PPID >>{self.starts}; until [ -e {self.gate} ]; do sleep 0.1; done; echo done"]

    def pids(self):
        return self.starts.read_text().split() if self.starts.exists() else []


def has_return_waiting(minion):
    return any(minion.root.glob("var/cache/salt/minion/outbox/*.return"))


@pytest.mark.parametrize("victims", [["master"], ["minion"], ["master", "minion"]])
@pytest.mark.parametrize("ends_meanwhile", [True, False])
def test_a_return_survives_kill_9(fleet, victims, ends_meanwhile):
    [minion] = fleet.start("a")
    job = GatedJob(fleet)
    waiting = fleet.in_background("a", *job.words)
    wait_for(job.pids)
    nodes = [node for node in (fleet.master, minion) if node.role in victims]
    for node in nodes:
        node.kill()
    if ends_meanwhile:
        job.gate.touch()
        wait_for(lambda: has_return_waiting(minion))
    for node in nodes:
        node.start()
    fleet.wait_until_present(minion)
    job.gate.touch()
    assert (waiting.communicate()[0], waiting.returncode) == ("a:\n    done\n", 0)
    wait_for(lambda: not has_return_waiting(minion))
    [stored] = fleet.runner("jobs.last_run").values()
    assert (stored["Result"]["a"]["return"], len(job.pids())) == ("done", 1)


def test_a_job_that_died_with_its_minion_is_reported_and_not_run_again(fleet):
    [minion] = fleet.start("a")
    job = GatedJob(fleet)
    waiting = fleet.in_background("a", *job.words)
    wait_for(job.pids)
    minion.kill()
    os.kill(int(job.pids()[0]), signal.SIGKILL)
    job.gate.touch()
    minion.start()
    assert "interrupted" in waiting.communicate()[0]
    assert (waiting.returncode, len(job.pids())) == (1, 1)


def test_a_state_run_waits_for_a_master_that_restarts(fleet):
    fleet.start("a")
    job = GatedJob(fleet)
    fleet.write("salt/late", "fetched")
    sls = f"a: {{cmd.run: [name: '{job.words[1]}']}}\n{fleet.out}/late: {{file.managed: [source: 'salt://late']}}"
    fleet.write("salt/main.sls", sls)
    waiting = fleet.in_background("a", "state.apply", "main")
    wait_for(job.pids)
    fleet.master.kill()
    job.gate.touch()
    fleet.master.start()
    assert (waiting.wait(), (fleet.out / "late").read_text()) == (0, "fetched")


def test_a_minion_with_a_full_disk_still_takes_jobs(fleet):
    [minion] = fleet.start("a")
    cache = minion.root / "var/cache/salt/minion"
    cache.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "full", cache], check=True)
    (cache / "filler").write_bytes(bytes(4096))
    assert fleet.returns("a", "test.echo", "hi") == {"a": "hi"}


def test_a_job_that_dies_while_no_disk_has_room_is_still_reported(fleet):
    [minion] = fleet.start("a")
    job = GatedJob(fleet)
    outbox = minion.root / "var/cache/salt/minion/outbox"
    for folder in (outbox, minion.root / "var/run/salt/minion/outbox"):
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "full", folder], check=True)
    (folder / "filler").write_bytes(bytes(4096))
    job_id = fleet.send("a", *job.words)
    wait_for(job.pids)
    os.kill(int(job.pids()[0]), signal.SIGKILL)
    job.gate.touch()
    wait_for(lambda: "interrupted" in fleet.runner("jobs.lookup_jid", job_id).get("a", ""))
    wait_for(lambda: not list(outbox.iterdir()))


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@pytest.fixture
def names():
    """Twenty network namespaces, each with a port of the same name on the bridge `hub`."""
    names = [f"m{number:02}" for number in range(20)]
    # Without an address of its own, the bridge takes one port's, and that port would still deliver when cut off.
    ip("link add hub address 02:00:00:00:00:01 type bridge", "address add 10.9.0.100/24 dev hub", "link set hub up")
    for number, name in enumerate(names, 1):
        ip(f"netns add {name}", f"link add {name} up master hub type veth peer name own netns {name}")
        ip(f"netns exec {name} sh -c 'ip address add 10.9.0.{number}/24 dev own; ip link set own up'")
    yield names
    ip(*(f"link delete {name}" for name in [*names, "hub"]), *(f"netns delete {name}" for name in names))


def test_twenty_minions_through_a_partition(names, fleet):
    fleet.start(interface="10.9.0.100")
    settings = {"master": "10.9.0.100", "master_alive_interval": 1, "auth_timeout": 1}
    minions = fleet.join(
        *(fleet.add_minion(name, ["nsenter", f"--net=/run/netns/{name}"], **settings) for name in names)
    )
    job = GatedJob(fleet)
    job_id = fleet.send("*", *job.words)
    wait_for(lambda: len(job.pids()) == 20, 30)

    cut, kept = names[:10], names[10:]
    ip(*(f"link set {name} nomaster" for name in cut))
    job.gate.touch()
    wait_for(lambda: fleet.runner("manage.present") == kept, 30)
    assert fleet.runner("manage.status") == {"up": kept, "down": cut}
    assert list(fleet.runner("jobs.lookup_jid", job_id)) == kept

    ip(*(f"link set {name} master hub" for name in cut))
    fleet.wait_until_present(*minions)
    wait_for(lambda: fleet.runner("jobs.lookup_jid", job_id) == dict.fromkeys(names, "done"))
    assert len(job.pids()) == 20


@pytest.mark.parametrize("master_type", ["str", "failover"])
def test_two_masters(fleet, master_type):
    fleet.start()
    first, second = fleet.master, fleet.add_master("second", ret_port=4507)
    (second.pki / "master.pem").write_bytes((first.pki / "master.pem").read_bytes())
    second.start()
    [minion] = fleet.join(fleet.add_minion("a", master=["127.0.0.1", "127.0.0.1:4507"], master_type=master_type))
    fleet.master = second
    if master_type == "failover":
        assert fleet.runner("manage.present") == []
        first.kill()
    fleet.wait_until_present(minion)
    assert fleet.returns("a", "test.ping") == {"a": True}
    assert minion.call("pillar.items") == {}


def test_returns_go_to_the_next_master_in_a_failover(fleet):
    fleet.start()
    second = fleet.add_master("second", ret_port=4507)
    (second.pki / "master.pem").write_bytes((fleet.master.pki / "master.pem").read_bytes())
    fleet.join(
        *(fleet.add_minion(name, master=["127.0.0.1", "127.0.0.1:4507"], master_type="failover") for name in "ab")
    )
    job = GatedJob(fleet)
    job_id = fleet.send("*", *job.words)
    wait_for(lambda: len(job.pids()) == 2)
    fleet.master.kill()
    job.gate.touch()
    fleet.master = second.start()
    wait_for(lambda: fleet.runner("jobs.exit_success", job_id) == {"a": True, "b": True})


def test_daemons_stop_cleanly_and_run_only_once(fleet):
    [minion] = fleet.start("a")
    for node in (minion, fleet.master):
        assert node.run(f"brine-{node.role}", "-d").returncode == 1
        assert node.pid_written()
        node.process.terminate()
        assert node.process.wait(10) == 0
    assert not [*fleet.root.rglob("*.sock"), *fleet.root.rglob("*.pid")]
    assert "The master is not running" in fleet.brine("a", "test.ping").stderr


def test_a_guessed_id_outlasts_a_change_of_host_name(fleet):
    fleet.start()
    minion = fleet.add_minion("a", ["unshare", "--uts", "sh", "-c", 'hostname "$0"; exec "$@"', "first"], id=None)
    minion.start().kill()
    minion.launcher[-1] = "second"
    assert minion.call("grains.get", "id") == "first"


def test_an_option_that_a_daemon_lacks_is_refused(fleet):
    assert "'engines'" in fleet.add_master(engines=[{"thorium": {}}]).run("brine-master").stderr
    assert "'engines'" in fleet.add_minion("a", engines=[{"test": {}}]).run("brine-minion").stderr


def test_what_a_killed_job_half_wrote_is_cleared_away(fleet):
    fleet.start()
    minion = fleet.add_minion("a")
    outbox = minion.root / "var/cache/salt/minion/outbox"
    outbox.mkdir(parents=True)
    (outbox / f"{'2' * 20}.job~").touch()
    fleet.join(minion)
    fleet.brine("a", "cmd.run", f"cd {outbox}; touch $(ls *.job | cut -d. -f1).return~; kill -9 $PPID")
    fleet.brine("a", "cmd.run", f"cd {outbox}; touch $(ls *.job | tail -1)~")
    wait_for(lambda: not list(outbox.iterdir()))
