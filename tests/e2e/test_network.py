"""The network functions and grains, on interfaces that the tests make."""

import subprocess

import pytest

SETUP = """
link add lan0 address 02:00:00:00:00:01 type veth peer name lan1
link set lan0 addrgenmode none up
link set lan1 addrgenmode none up
address add 10.1.0.5/16 broadcast + dev lan0
address add 10.1.0.6/16 dev lan0 label lan0:1
address add 100.64.0.1/24 dev lan1
address add fd00::5/64 dev lan0 nodad
route add default via 10.1.0.1
"""


@pytest.fixture(scope="module", autouse=True)
def interfaces():
    subprocess.run(["ip", "-batch", "-"], input=SETUP, text=True, check=True)
    yield
    subprocess.run(["ip", "link", "delete", "lan0"], check=True)


def test_interfaces(site):
    mask = "255.255.0.0"
    assert site.call("network.interfaces")["lan0"] == {
        "up": True,
        "parent": "lan1",
        "hwaddr": "02:00:00:00:00:01",
        "inet": [{"address": "10.1.0.5", "netmask": mask, "broadcast": "10.1.255.255", "label": "lan0"}],
        "inet6": [{"address": "fd00::5", "prefixlen": "64", "scope": "global"}],
        "secondary": [{"type": "inet", "address": "10.1.0.6", "netmask": mask, "broadcast": None, "label": "lan0:1"}],
    }


def test_grains(site):
    grains = site.call("grains.items")
    assert grains["ipv4"] == ["10.1.0.5", "10.1.0.6", "100.64.0.1", "127.0.0.1"]
    assert grains["ip_interfaces"]["lan0"] == ["10.1.0.5", "fd00::5", "10.1.0.6"]
    assert (grains["ip_gw"], grains["ip4_gw"], grains["ip6_gw"]) == (True, "10.1.0.1", False)


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        ("ip_addrs", {}, ["10.1.0.5", "10.1.0.6", "100.64.0.1"]),
        ("ip_addrs", {"interface": "l*1"}, ["100.64.0.1"]),
        ("ip_addrs", {"cidr": "10.1.0.6/32"}, ["10.1.0.6"]),
        ("ip_addrs", {"type": "public"}, ["100.64.0.1"]),
        ("ip_addrs6", {"include_loopback": True}, ["::1", "fd00::5"]),
        ("interface_ip", {"iface": "lan0"}, "10.1.0.5"),
        ("subnets", {}, ["10.1.0.0/16", "100.64.0.0/24"]),
        ("in_subnet", {"cidr": "fd00::/8"}, True),
        ("ip_in_subnet", {"ip_addr": "10.2.0.1", "cidr": "10.1.0.0/16"}, False),
        ("calc_net", {"ip_addr": "10.1.2.3", "netmask": "255.255.252.0"}, "10.1.0.0/22"),
        ("reverse_ip", {"ip_addr": "10.1.2.3"}, "3.2.1.10.in-addr.arpa"),
    ],
)
def test_functions(site, function, arguments, expected):
    assert site.call(f"network.{function}", **arguments) == expected


def test_routes(site):
    [route] = site.call("network.default_route", "inet")
    assert (route["gateway"], route["interface"], route["flags"]) == ("10.1.0.1", "lan0", "UG")
    assert site.call("network.get_route", "10.9.9.9")["source"] == "10.1.0.5"
