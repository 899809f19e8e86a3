"""A real firewalld, on a message bus of its own, in the tests' own network namespace."""

import subprocess
from pathlib import Path

import pytest
from conftest import wait_for
from machine import output_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def firewalld():
    Path("/run/dbus").mkdir(exist_ok=True)
    with subprocess.Popen(["dbus-daemon", "--system", "--nofork", "--nopidfile"]) as bus:
        wait_for(Path("/run/dbus/system_bus_socket").exists)
        with subprocess.Popen(["firewalld", "--nofork", "--nopid"]) as daemon:
            try:
                wait_for(lambda: subprocess.run(["firewall-cmd", "-q", "--state"], check=False).returncode == 0, 60)
                yield
            finally:
                daemon.terminate()
                daemon.wait()
                bus.terminate()


def in_force(zone, what):
    return output_of("firewall-cmd", f"--zone={zone}", f"--list-{what}")


def test_zone(site):
    rule = "rule service name=ssh family=ipv4 source not address=10.0.0.0/8 log prefix='ssh in' accept"
    preview, applied = site.converge(
        "firewalld.present",
        "edge",
        default=True,
        masquerade=True,
        block_icmp=["echo-reply"],
        ports=["http/tcp", "8000-8010/tcp", "8005/tcp"],
        port_fwd=["22:2222:tcp", "53:53:udp:fd00::1"],
        services=["https"],
        interfaces=["eth7"],
        sources=["192.0.2.0/24"],
        rich_rules=[rule],
        prune_rich_rules=True,
    )
    assert (preview["result"], preview["changes"]) == (None, {})
    assert preview["comment"].startswith("Configuration for 'edge' will change:\ndefault:\n")
    assert applied["changes"]["services"] == {"old": [], "new": ["https"]}
    assert sorted(in_force("edge", "ports").split()) == ["80/tcp", "8000-8010/tcp"]
    assert 'prefix="ssh in"' in in_force("edge", "rich-rules")
    assert site.call("firewalld.list_port_fwd", "edge")[1]["Destination address"] == "fd00::1"
    assert (site.call("firewalld.default_zone"), site.call("firewalld.get_masquerade", "edge")) == ("edge", True)

    site.converge(
        "firewalld.present", "edge", ports=["8005/tcp"], prune_ports=True, prune_port_fwd=True, masquerade=False
    )
    assert [in_force("edge", what) for what in ("ports", "forward-ports", "services")] == ["8005/tcp", "", "https"]


def test_service(site):
    site.state("firewalld.service", "app", ports=["1/tcp"], test=True)
    assert "app" not in site.call("firewalld.get_services")
    site.converge("firewalld.service", "app", ports=["1/tcp", "2/tcp"], protocols=["igmp"])
    _, applied = site.converge("firewalld.service", "app", ports=["2/tcp"])
    assert applied["changes"] == {
        "ports": {"old": ["1/tcp", "2/tcp"], "new": ["2/tcp"]},
        "protocols": {"old": ["igmp"], "new": []},
    }


@pytest.mark.parametrize("arguments", [{"ports": ["99999/tcp"]}, {"services": ["nonesuch"]}, {"block_icmp": ["x"]}])
def test_bad_items_fail(site, arguments):
    result = site.state("firewalld.present", "work", **arguments)
    assert result["result"] is False
    assert result["comment"].startswith("Error: firewall-cmd failed: Error: INVALID_")


def test_many_ports_are_compared_without_reading_the_names_of_services(site):
    numbers = range(1000, 2000, 2)
    entries = "".join(f'<port port="{number}" protocol="tcp"/>' for number in numbers)
    Path("/etc/firewalld/zones/many.xml").write_text(f"<zone>{entries}</zone>")
    output_of("firewall-cmd", "--reload")
    result = site.state("firewalld.present", "many", ports=[f"{number}/tcp" for number in numbers])
    assert (result["result"], result["changes"]) == (True, {})
    assert result["duration"] < 5000
