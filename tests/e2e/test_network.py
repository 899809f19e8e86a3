"""The network functions and grains, on interfaces that the tests make."""

import os
import socket
import subprocess

import pytest
from machine import stand_in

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


def test_connections(site):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        port = server.getsockname()[1]
        answer = {"result": True, "comment": f"Successfully connected to 127.0.0.1 (127.0.0.1) on tcp port {port}"}
        assert site.call("network.connect", "127.0.0.1", port) == answer
        ends = {"local_addr": "127.0.0.1", "local_port": client.getsockname()[1], "remote_addr": "127.0.0.1"}
        assert ends | {"remote_port": port} in site.call("network.active_tcp").values()
        [listener] = [
            row
            for row in site.call("network.netstat")
            if row["local-address"] == f"127.0.0.1:{port}" and row["state"] == "LISTEN"
        ]
        assert (listener["remote-address"], listener["program"].split("/")[0]) == ("0.0.0.0:*", str(os.getpid()))
        site.configure(master_port=port)
        assert site.call("status.master", "127.0.0.1") is site.call("status.ping_master", "127.0.0.1") is True
    assert site.call("network.connect", "127.0.0.1", port)["result"] is False


def test_udp(site):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        port = server.getsockname()[1]
        site.call("network.wol", "08-00-27-13-69-77", "127.0.0.1", port)
        assert server.recv(200) == b"\xff" * 6 + bytes.fromhex("080027136977") * 16
        assert site.call("network.connect", "127.0.0.1", port, proto="udp", timeout=0.05)["result"] is False


def test_neighbours_and_labels(site):
    subprocess.run(["ip", "neigh", "add", "10.1.0.9", "lladdr", "02:00:00:00:00:09", "dev", "lan0"], check=True)
    assert site.call("network.arp") == {"02:00:00:00:00:09": "10.1.0.9"}
    assert site.call("network.ifacestartswith", "10.1.") == ["lan0", "lan0:1"]


def test_wrapped_programs(site, monkeypatch):
    hops = " 1  gate (10.1.0.1)  0.5 ms * 0.7 ms\n 2  * * *"
    stand_in(site, monkeypatch, "traceroute", f"echo 'traceroute to far (10.9.9.9), 30 hops max\n{hops}'")
    stand_in(
        site,
        monkeypatch,
        "ethtool",
        "echo 'Pre-set maximums:\nRX:\t4096\nRX Mini:\tn/a\nCurrent hardware settings:\nRX:\t256'",
    )
    calls = stand_in(site, monkeypatch, "ping", "exit 1")
    first = {"count": 1, "hostname": "gate", "ip": "10.1.0.1", "ms1": 0.5, "ms2": 0.7}
    assert site.call("network.traceroute", "far") == [first, {"count": 2, "hostname": "*"}]
    assert site.call("network.get_bufsize", "lan0") == {"result": True, "rx-max": 4096, "rx": 256}
    assert site.call("network.mod_bufsize", "lan0", rx=512) == {"result": True, "comment": "rx 512"}
    assert site.call("network.ping", "far", timeout=1, return_boolean=True) is False
    assert calls()[-2:] == ["ethtool -G lan0 rx 512", "ping -W 1 -c 4 far"]
