"""The service functions and states, on a real init script and on a real systemd."""

import ctypes
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BRINE_CALL, CHECKOUT, wait_for

SCRIPT = """#!/bin/sh
### BEGIN INIT INFO
# Provides: demo
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
[ "$1" = status ] || echo "$1" >> /run/demo.log
case $1 in
  start|restart) [ ! -e /run/demo.broken ] && touch /run/demo.up ;;
  stop) rm -f /run/demo.up ;;
  status) test -e /run/demo.up ;;
esac
"""

UNIT = """[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -c '[ ! -e /run/demo.broken ] && touch /run/demo.up && echo start >> /run/demo.log'
ExecReload=/bin/sh -c 'echo reload >> /run/demo.log'
ExecStop=/bin/sh -c 'rm /run/demo.up; echo stop >> /run/demo.log'
[Install]
WantedBy=multi-user.target
"""

# systemd gets none of the machine's units, devices or kernel settings, and only a control group of its own.
BOOT = """
mount --bind -o ro /proc/sys /proc/sys
mount -t cgroup2 none /sys/fs/cgroup
mkdir -p /run/boot/dev /run/boot/units
for device in null zero urandom; do touch /run/boot/dev/$device; mount --bind /dev/$device /run/boot/dev/$device; done
mount --rbind /run/boot/dev /dev
for target in sysinit basic shutdown idle; do
  printf '[Unit]\\nDefaultDependencies=no\\n' > /run/boot/units/$target.target
done
mount --bind /run/boot/units /lib/systemd/system
exec env -i container=test setpriv --bounding-set -sys_module,-sys_time,-sys_boot,-sys_rawio,-mknod \\
  /lib/systemd/systemd --system --unit=idle.target --log-target=null
"""


def systemctl(*words):
    return subprocess.run(["systemctl", *words], capture_output=True, text=True, check=False).stdout.strip()


def start_children_in(namespace):
    with open(namespace) as handle:
        assert ctypes.CDLL(None).setns(handle.fileno(), 0) == 0


def install_script():
    script = Path("/etc/init.d/demo")
    script.write_text(SCRIPT)
    script.chmod(0o755)


def has_start_link():
    return any(Path("/etc/rc2.d").glob("S??demo"))


@pytest.fixture(autouse=True)
def without_demo_service():
    yield
    for pattern in ("run/demo.*", "etc/init.d/demo", "etc/rc?.d/???demo", "etc/systemd/system/**/demo*"):
        for path in list(Path("/").glob(pattern)):
            path.unlink()


def actions():
    return Path("/run/demo.log").read_text().split()


@pytest.fixture
def init_script():
    """A machine with init scripts and no systemd."""
    program = shutil.which("systemctl")
    if program:
        os.rename(program, program + ".hidden")
    install_script()
    yield has_start_link
    if program:
        os.rename(program + ".hidden", program)


@pytest.fixture
def control_group(tmp_path_factory):
    hierarchy = tmp_path_factory.mktemp("cgroup")
    subprocess.run(["mount", "-t", "cgroup2", "none", hierarchy], check=True)
    own = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    group = hierarchy / own / f"brine-test-{os.urandom(4).hex()}"
    group.mkdir()
    yield group
    wait_for(lambda: "populated 0" in (group / "cgroup.events").read_text())
    for folder, _, _ in os.walk(group, topdown=False):
        os.rmdir(folder)
    subprocess.run(["umount", hierarchy], check=True)


@pytest.fixture
def systemd(control_group):
    """systemd as process 1 of a namespace that shares /run and /etc with the test."""
    Path("/etc/systemd/system/demo.service").write_text(UNIT)
    enter = f'echo $$ > {control_group}/cgroup.procs; exec unshare -pfmniuC --mount-proc --kill-child sh -ec "$0"'
    with subprocess.Popen(["sh", "-ec", enter, BOOT], stdin=subprocess.DEVNULL) as boot:
        try:
            wait_for(Path("/run/systemd/private").exists)
            # systemd answers only processes that it can see.
            start_children_in(f"/proc/{boot.pid}/ns/pid_for_children")
            wait_for(lambda: systemctl("is-active", "idle.target") == "active")
            yield lambda: systemctl("is-enabled", "demo") == "enabled"
        finally:
            start_children_in("/proc/self/ns/pid")
            boot.kill()
    for folder in ("/run/systemd", "/run/boot"):
        shutil.rmtree(folder)


@pytest.fixture(params=["init_script", "systemd"])
def starts_at_boot(request):
    return request.getfixturevalue(request.param)


def test_running_and_dead(site, starts_at_boot):
    preview, started = site.converge("service.running", "demo", enable=True)
    assert (preview["result"], preview["comment"]) == (None, "Service demo is set to start")
    assert (started["changes"], started["comment"]) == ({"demo": True}, "Service demo has been enabled, and is running")
    assert starts_at_boot()
    assert "demo" in site.call("service.get_enabled")
    _, stopped = site.converge("service.dead", "demo")
    assert (stopped["changes"], stopped["comment"]) == ({"demo": False}, "Service demo was killed")
    site.converge("service.disabled", "demo")
    assert not starts_at_boot()
    site.converge("service.enabled", "demo")
    assert starts_at_boot()
    assert actions() == ["start", "stop"]


def test_watch(site, starts_at_boot):
    sls = "change: test.succeed_with_changes\ndemo: {service.running: [watch: [change], reload: %s]}"
    assert site.apply(sls % False)["demo"]["comment"] == "Started service demo"
    assert site.apply(sls % False, test=True)["demo"]["comment"] == "Service is set to be restarted"
    assert site.apply(sls % True)["demo"]["comment"] == "Service reloaded"
    assert actions() == ["start", "reload"]
    assert site.apply(sls % False)["demo"]["comment"] == "Service restarted"
    assert actions()[2:] in (["restart"], ["stop", "start"])
    assert not starts_at_boot()


@pytest.mark.usefixtures("starts_at_boot")
def test_failures(site):
    Path("/run/demo.broken").touch()
    sls = "demo: service.running\nmissing: service.running\ngone: service.dead\n"
    assert [result["result"] for result in site.apply(sls).values()] == [False, False, True]
    assert [result["result"] for result in site.apply(sls, test=True).values()] == [None] * 3


@pytest.mark.usefixtures("init_script")
def test_signature(site):
    with subprocess.Popen(["sleep", "61.5"]) as process:
        result = site.apply("demo: {service.running: [sig: 'sleep 61.5']}")["demo"]
        process.kill()
    assert result["comment"] == "The service demo is already running"


@pytest.mark.usefixtures("systemd")
def test_a_changed_unit_is_reloaded_but_not_by_a_dry_run(site):
    site.state("service.running", "demo")
    Path("/etc/systemd/system/demo.service").write_text("[Unit]\nDescription=Changed\n" + UNIT)
    site.state("service.running", "demo", test=True)
    assert systemctl("show", "-P", "NeedDaemonReload", "demo") == "yes"
    site.state("service.running", "demo")
    assert site.call("service.show", "demo")["Description"] == "Changed"


@pytest.mark.usefixtures("systemd")
def test_instances_of_a_template(site):
    Path("/etc/systemd/system/demo@.service").write_text(UNIT)
    site.converge("service.running", "demo@one", enable=True)
    assert (site.call("service.enabled", "demo@one"), site.call("service.enabled", "demo@two")) == (True, False)


@pytest.mark.usefixtures("systemd")
def test_an_init_script_under_systemd(site):
    Path("/etc/systemd/system/demo.service").unlink()
    install_script()
    site.converge("service.running", "demo", enable=True)
    assert (actions(), has_start_link()) == (["start"], True)
    site.converge("service.disabled", "demo")
    assert not has_start_link()


@pytest.mark.usefixtures("systemd")
def test_called_from_a_service_it_acts_from_a_scope_of_its_own(site):
    call = f"{BRINE_CALL} -c {site.root}/etc -l info service.start demo"
    unit = f"[Service]\nType=oneshot\nStandardOutput=file:/run/demo.out\nExecStart={call}\n"
    Path("/etc/systemd/system/demo-caller.service").write_text(unit)
    systemctl("start", "demo-caller")
    assert "Executing command 'systemd-run'" in Path("/run/demo.out").read_text()
    assert actions() == ["start"]


@pytest.mark.usefixtures("systemd")
def test_masks(site):
    shutil.move("/etc/systemd/system/demo.service", "/run/boot/units")
    for runtime in (True, False):
        site.converge("service.masked", "demo", runtime=runtime)
        assert "masked" in site.state("service.running", "demo")["comment"]
        site.converge("service.unmasked", "demo", runtime=runtime)
    site.state("service.masked", "demo")
    site.converge("service.running", "demo", unmask=True)
    assert site.call("service.status", "dem*") == {"demo": True}


def test_systemd_that_is_not_running(site):
    assert site.state("service.running", "anything")["comment"] == "Running in OFFLINE mode. Nothing to do"


@pytest.mark.usefixtures("systemd")
def test_a_job_can_restart_the_service_of_its_own_minion(fleet):
    fleet.master, minion = fleet.add_master(), fleet.add_minion("a")
    for node in (fleet.master, minion):
        unit = (CHECKOUT / f"cmake/debian/brine-{node.role}.service").read_text()
        start = f"ExecStartPre=ip link set lo up\nExecStart={CHECKOUT}/build/bin/brine-{node.role} -c {node.root}"
        unit = unit.replace(f"ExecStart=/usr/bin/brine-{node.role}", start)
        Path(f"/etc/systemd/system/demo-{node.role}.service").write_text(unit)
        systemctl("start", f"demo-{node.role}")
    fleet.wait_until_present(minion)
    first = systemctl("show", "--property=MainPID", "demo-minion")
    assert fleet.returns("a", "service.restart", "demo-minion") == {"a": True}
    assert systemctl("show", "--property=MainPID", "demo-minion") != first
    systemctl("stop", "demo-minion", "demo-master")
    assert systemctl("show", "--value", "--property=Result", "demo-minion", "demo-master").split() == ["success"] * 2


@pytest.mark.usefixtures("init_script")
def test_a_service_that_could_not_start_is_owed_no_restart(site):
    Path("/run/demo.broken").touch()
    results = site.apply("conf: test.succeed_with_changes\ndemo: {service.running: [watch: [conf]]}")
    assert (results["demo"]["result"], site.call("state.pending")) == (False, [])
