"""The status, ps and system functions, and the states that wait or check."""

import datetime
import os
import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest
from conftest import wait_for
from machine import set_aside, stand_in


@pytest.fixture
def sleeper(site):
    """A process of the user games, with a name that is longer than the kernel keeps."""
    program = shutil.copy("/bin/sleep", "/tmp/a (very) sleepy program")
    with subprocess.Popen([program, "600"], user="games", cwd="/") as process:
        wait_for(lambda: site.call("ps.proc_info", process.pid, ["status"]) == {"status": "sleeping"})
        yield process
        process.kill()


def test_finding_a_process(site, sleeper):
    details = site.call("ps.proc_info", sleeper.pid)
    assert (details["name"], details["username"], details["ppid"]) == ("a (very) sleepy program", "games", os.getpid())
    assert abs(details["create_time"] - time.time()) < 60
    assert (
        site.call("ps.pgrep", "(very) sleepy pro")
        == site.call("ps.pgrep", "m 6.0$", full=True, pattern_is_regex=True)
        == [sleeper.pid]
    )
    assert site.call("ps.pgrep", "sleepy", user="root", full=True) is None
    assert site.call("status.procs")[str(sleeper.pid)] == {"user": "games", "cmd": "/tmp/a (very) sleepy program 600"}
    assert {"pid": sleeper.pid, "name": details["name"]} in site.call("ps.status", "sleeping")
    assert site.call("ps.psaux", "sleepy")[2] == "1 occurrence(s)."
    assert sleeper.pid in [row["pid"] for row in site.call("ps.top", 1000, 0)]
    assert site.state("status.process", "sleepy pro")["data"] == str(sleeper.pid)


def test_signalling(site, sleeper):
    assert "not the id of a process" in site.run("ps.kill_pid", "0", "0").stderr
    assert site.call("ps.kill_pid", sleeper.pid, 0) is True
    assert site.call("ps.pkill", "sleepy program", user="games") == {"killed": [sleeper.pid]}
    assert (sleeper.wait(), site.call("ps.kill_pid", sleeper.pid, 0)) == (-15, False)
    assert site.state("status.process", "sleepy pro")["result"] is False


def test_figures(site):
    everything = site.call("status.all_status")
    assert site.call("ps.total_physical_memory") == int(everything["meminfo"]["MemTotal"]["value"]) * 1024
    assert site.call("ps.boot_time") == everything["cpustats"]["btime"]
    assert site.call("ps.network_io_counters", "lo")["packets_sent"] >= everything["netdev"]["lo"]["tx_packets"]
    assert site.call("ps.disk_io_counters", "nonesuch") is False
    assert (
        site.call("ps.disk_usage", "/run")["total"]
        == everything["diskusage"]["/run"]["total"]
        == shutil.disk_usage("/run").total
    )
    assert "/run" in [row["mountpoint"] for row in site.call("ps.disk_partition_usage", all=True)]
    assert "/run" not in site.call("status.diskusage", "ext?", "/")
    assert (
        len(site.call("ps.cpu_percent", 0.01, per_cpu=True))
        == len(site.call("ps.cpu_times", True))
        == site.call("ps.num_cpus")
    )
    assert "InOctets" in everything["netstats"]["IpExt"]
    site.configure(**{"status.vmstats.default": ["pgfault", "nonesuch"]})
    assert site.call("status.custom") == {
        "pgfault": pytest.approx(everything["vmstats"]["pgfault"], rel=0.5),
        "nonesuch": "UNKNOWN",
    }


def test_logins(site, monkeypatch):
    table = "USER TTY FROM LOGIN@ IDLE JCPU PCPU WHAT\ngames pts/7 far 15:01 3.00s 0.10s 0.02s vi notes"
    stand_in(site, monkeypatch, "w", f"echo ' 15:04:00 up 1 day\n{table}'")
    with set_aside("/run/utmp"):
        record = struct.pack("hi32s4s32s256shhiii36x", 7, 42, b"pts/7", b"7", b"games", b"far", 0, 0, 0, 1000, 0)
        Path("/run/utmp").write_bytes(record)
        assert site.call("ps.get_users") == [
            {"name": "games", "terminal": "pts/7", "host": "far", "started": 1000, "pid": 42}
        ]
        times = {"login": "15:01", "idle": "3.00s", "jcpu": "0.10s", "pcpu": "0.02s"}
        assert site.call("status.w") == [{"user": "games", "tty": "pts/7", "what": "vi notes"} | times]


@pytest.mark.parametrize(
    ("function", "arguments", "command"),
    [
        ("reboot", [], "shutdown -r now"),
        ("shutdown", [5], "shutdown -h 5"),
        ("halt", [], "halt"),
        ("init", [3], "init 3"),
        ("set_system_date_time", [2030, 1, 2, 3, 4, 5, "-0330"], "date --set=2030-01-02 03:04:05 -0330"),
        ("set_system_date", ["12-31-30"], "date --set=2030-12-31 "),
        ("set_system_time", ["1:30 PM"], " 13:30:00"),
    ],
)
def test_power_and_clock(site, monkeypatch, function, arguments, command):
    """The machine outside shares both, so every program is a stand-in."""
    for program in ("shutdown", "halt", "init", "date", "hwclock"):
        calls = stand_in(site, monkeypatch, program)
        assert site.call("cmd.which", program) == str(site.root / "bin" / program)
    site.call(f"system.{function}", *arguments)
    assert command in calls()[0]


def test_reading_the_clock(site):
    there = datetime.datetime.fromisoformat(site.call("system.get_system_date_time", "-0330") + "-03:30")
    assert abs(there.timestamp() - time.time()) < 60


def test_description(site):
    with set_aside("/etc/machine-info"):
        assert site.call("system.get_computer_desc") is False
        site.call("system.set_computer_desc", 'Rack "7" #2\nleft')
        assert site.call("system.get_computer_desc") == 'Rack "7" #2\nleft'


@pytest.mark.parametrize(
    ("function", "arguments", "comment"),
    [
        (
            "until",
            {"condition": "len(m_ret) == 3 and m_ret is not None"},
            "Condition len(m_ret) == 3 and m_ret is not None was met",
        ),
        ("until", {"condition": "m_ret == ''", "timeout": 0.05}, "Timed out while waiting for condition m_ret == ''"),
        ("until_no_eval", {"expected": "xxx"}, "Call provided the expected results in 3 attempts"),
        (
            "until_no_eval",
            {"expected": "xx", "compare_operator": "contains"},
            "Call provided the expected results in 2 attempts",
        ),
        ("until_no_eval", {"expected": "y", "timeout": 0}, "Call did not produce the expected result after 1 attempts"),
    ],
)
def test_loop(site, function, arguments, comment):
    command = {"m_args" if function == "until" else "args": [f"printf x >> {site.out}/count; cat {site.out}/count"]}
    assert site.state(f"loop.{function}", "cmd.shell", test=True, **command, **arguments)["result"] is None
    result = site.state(f"loop.{function}", "cmd.shell", period=0.01, **command, **arguments)
    assert (result["result"], result["comment"]) == ("timeout" not in arguments, comment)


@pytest.mark.parametrize(("limits", "result"), [({"maximum": 10000}, True), ({"minimum": 10000}, False)])
def test_load(site, limits, result):
    assert site.state("status.loadavg", "5-min", **limits)["result"] is result
