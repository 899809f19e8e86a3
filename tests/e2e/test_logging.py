"""Where the log can go."""

import json
import socket
import subprocess
import time
from pathlib import Path

import pytest
from conftest import wait_for

FORGERY = "one\n<2>[CRITICAL] two\rthree"


@pytest.fixture
def udp():
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(10)
        yield listener


def log_lines(site, count, size=10):
    template = f"{{% for n in range({count}) %}}{{% do salt.log.error(n ~ 'x' * {size}) %}}{{% endfor %}}"
    site.configure(log_level="quiet", log_fmt_logfile="%(message)s")
    site.apply(template)


def test_a_line_break_forges_no_record_in_the_file(site):
    site.configure(log_fmt_logfile="[%(levelname)s] %(message)s")
    site.call("log.error", FORGERY)
    assert (site.root / "var/log/salt/minion").read_text() == "[ERROR] one\n    <2>[CRITICAL] two\n    three\n"


def test_the_file_is_rotated(site):
    site.configure(log_rotate_max_bytes=30, log_rotate_backup_count=2)
    log_lines(site, 7)
    files = sorted((site.root / "var/log/salt").iterdir())
    assert [[line[0] for line in file.read_text().split()] for file in files] == [["6"], ["4", "5"], ["2", "3"]]


def test_rsyslog_takes_all_three_forms(site):
    log, local = site.root / "syslog", site.root / "socket"
    config = f"""
        module(load="imuxsock" SysSock.Name="{local}")
        module(load="imudp")
        module(load="imtcp")
        input(type="imudp" address="127.0.0.1" port="5514")
        input(type="imtcp" address="127.0.0.1" port="5514")
        template(name="line" type="string" string="%syslogfacility-text%.%syslogseverity-text% %msg%\\n")
        local3.*;user.* action(type="omfile" file="{log}" template="line")
    """
    urls = [f"file://{local}/LOG_LOCAL3", "udp://localhost:5514", "tcp://127.0.0.1:5514/LOG_LOCAL3"]
    with subprocess.Popen(["rsyslogd", "-n", "-iNONE", "-f", site.write("rsyslog.conf", config)]) as server:
        try:
            wait_for(lambda: local.exists() and Path("/proc/net/tcp").read_text().count(":158A"))
            for number, url in enumerate(urls, 1):
                site.configure(log_file=url, log_fmt_logfile="brine: %(message)s")
                site.call("log.error", FORGERY)
                wait_for(lambda count=number: log.exists() and log.read_text().count("three") == count)
        finally:
            server.kill()
    shown = "err  one#012<2>[CRITICAL] two#015three"
    assert log.read_text().splitlines() == [f"{facility}.{shown}" for facility in ("local3", "user", "local3")]


def test_the_journal(site):
    Path("/run/systemd/journal").mkdir(parents=True, exist_ok=True)
    Path("/etc/machine-id").write_text("1" * 32 + "\n")
    site.write("/etc/systemd/journald.conf", "[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\n")
    site.configure(log_file="journal://")

    def entries():
        command = ["journalctl", "-D", "/run/log/journal", "-t", "brine-call", "-o", "json"]
        return list(map(json.loads, subprocess.run(command, capture_output=True, check=False).stdout.splitlines()))

    # It will not start without a view of the control groups.
    script = "mount -rt cgroup2 none /sys/fs/cgroup && SYSTEMD_LOG_TARGET=console exec /lib/systemd/systemd-journald"
    with subprocess.Popen(["unshare", "--mount", "--cgroup", "sh", "-c", script]) as server:
        try:
            wait_for(Path("/run/systemd/journal/socket").exists)
            site.call("log.warning", "one\nPRIORITY=0")
            wait_for(entries)
        finally:
            server.kill()
            subprocess.run(["rm", "-r", "/run/systemd/journal"], check=True)
    assert [(entry["PRIORITY"], entry["MESSAGE"]) for entry in entries()] == [("4", "one\nPRIORITY=0")]


@pytest.mark.parametrize(("version", "key"), [(0, "@message"), (1, "message")])
def test_logstash_gets_json_without_secrets(site, udp, version, key):
    site.configure(logstash_udp_handler={"host": "127.0.0.1", "port": udp.getsockname()[1], "version": version})
    site.set_pillar({"password": "correct-horse"})
    site.apply("{% do salt.log.info('quiet') %}{% do salt.log.error('\"}\\n' ~ pillar.password) %}")
    record = json.loads(udp.recv(65536))
    assert (record[key], record.get("@fields", record)["levelname"]) == ('"}\n**********', "ERROR")
    assert time.strptime(record["@timestamp"], "%Y-%m-%dT%H:%M:%S.%fZ")


@pytest.mark.parametrize("state", ["down", "deaf over TCP", "deaf locally"])
def test_a_listener_holds_nothing_up(site, state):
    with socket.socket() as remote, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as local:
        remote.bind(("127.0.0.1", 0))
        local.bind(str(site.root / "socket"))
        if state != "down":
            remote.listen()
        url = f"file://{site.root}/socket" if "locally" in state else f"tcp://127.0.0.1:{remote.getsockname()[1]}"
        site.configure(log_file=url)
        started = time.monotonic()
        log_lines(site, 2000, 9000)
        assert time.monotonic() - started < 10


def test_a_daemon_counts_what_a_listener_has_missed(fleet):
    path = fleet.root / "socket"
    fleet.start(log_file=f"file://{path}", schedule={"bad": {"function": "test.ping", "when": "never"}})
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(path))
        listener.settimeout(10)
        fleet.add_minion("a").run("brine-call", "event.send", "salt/auth")
        assert listener.recv(4096).endswith(b"1 log messages were lost")
        assert b"Refused 'event' from a" in listener.recv(4096)


def test_granular_levels(site):
    site.configure(log_granular_levels={"salt": "error"})
    assert site.run("log.warning", "hello").stderr == ""
    site.configure(log_granular_levels={"salt": "error", "salt.modules": "info"})
    assert "hello" in site.run("log.warning", "hello").stderr


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"log_file": "udp://localhost/LOG_NOWHERE"}, "LOG_NOWHERE"),
        ({"log_file": "http://localhost"}, "log_file"),
        ({"logstash_udp_handler": {"host": "localhost"}}, "logstash_udp_handler"),
        ({"logstash_zmq_handler": {"address": "tcp://localhost:2021"}}, "logstash_zmq_handler"),
    ],
)
def test_a_faulty_setting_is_refused_by_name(site, options, named):
    site.configure(**options)
    done = site.run("test.ping")
    assert (done.returncode, named in done.stderr) == (1, True)
