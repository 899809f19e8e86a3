"""The network states. ifupdown is the real one, on a veth pair in the tests' own network namespace."""

import socket
import textwrap
from pathlib import Path

import pytest
import yaml
from machine import output_of, set_aside, stand_in

INTERFACES = Path("/etc/network/interfaces")
SCRIPTS = Path("/etc/sysconfig/network-scripts")
STATIC = {"proto": "static", "ipaddr": "192.0.2.10", "netmask": "255.255.255.0"}
ROUTES = [
    {"name": "office", "ipaddr": "198.51.100.0", "netmask": "255.255.255.0", "gateway": "192.0.2.1", "metric": 5},
    {"ipaddr": "2001:db8::", "netmask": 32},
]


@pytest.fixture(autouse=True)
def blank_configuration(site):
    """The packages that some kinds of interface need are said to be there."""
    site.write("salt/_modules/pkg.py", "def version(name):\n    return '1'\n")
    site.write(
        "salt/_modules/service.py", f"def restart(name):\n    return open('{site.root}/restarted', 'w').write(name)\n"
    )
    folders = ("/etc/network", "/etc/sysconfig", "/etc/netplan", "/etc/NetworkManager", "/etc/modprobe.d", "/etc/ppp")
    with set_aside(*folders, "/etc/hostname", "/etc/resolv.conf", "/etc/default/networking"):
        yield


def configure(site, name, **settings):
    return site.converge("network.managed", name, noifupdown=True, **settings)


def text(lines):
    return textwrap.dedent(lines).removeprefix("\n")


@pytest.fixture
def veth():
    output_of("ip", "link", "add", "lan0", "type", "veth", "peer", "name", "lan1")
    output_of("ip", "link", "set", "lan1", "up")
    for hook in ("pre-up", "up", "down", "post-down"):
        Path(f"/etc/network/if-{hook}.d").mkdir(parents=True)
    yield
    output_of("ip", "link", "delete", "lan0")
    output_of("rm", "-rf", "/run/network")


@pytest.mark.usefixtures("veth")
def test_ifupdown_brings_an_interface_up_and_down(site):
    site.converge("network.routes", "lan0", routes=ROUTES[:1], require_reboot=True)
    preview, applied = site.converge("network.managed", "lan0", **STATIC)
    assert preview["comment"] == "Interface lan0 is set to be added."
    assert applied["changes"] == {"interface": "Added network interface.", "status": "Interface lan0 is up"}
    assert "198.51.100.0/24 via 192.0.2.1 dev lan0 metric 5" in output_of("ip", "route")

    _, applied = site.converge("network.managed", "lan0", mtu=1400, **STATIC)
    assert applied["changes"]["interface"].endswith("\n+    mtu 1400")
    assert "mtu 1400" in output_of("ip", "link", "show", "lan0")

    result = site.state("network.managed", "lan0", enabled=False, mtu=1400, **STATIC)
    assert result["changes"]["status"] == "Interface lan0 down"
    failed = site.state("network.managed", "lan9", **STATIC)
    assert (failed["result"], list(failed["changes"])) == (False, ["interface"])


def test_ifupdown_touches_only_its_own_lines(site):
    rest = "\n# The loopback\niface lo inet loopback\n\tunknown option\nsource /etc/network/interfaces.d/*"
    site.write(INTERFACES, f"auto lo eth0\n# Uplink\niface eth0 inet dhcp\n  mtu 9000\n{rest}".encode())
    other = site.write(
        "/etc/network/interfaces.d/other",
        "allow-hotplug eth1\niface eth1 inet static\n mtu 1400\n address 10.0.0.1/8\n",
    )
    before = other.read_text()
    configure(site, "eth0", **STATIC)
    stanza = "auto eth0\niface eth0 inet static\n    address 192.0.2.10\n    netmask 255.255.255.0\n"
    assert INTERFACES.read_text() == f"auto lo\n# Uplink\n{stanza}{rest}"
    same = {"enabled": False, "hotplug": True, "proto": "static", "ipaddr": "10.0.0.1/8", "mtu": 1400}
    assert (configure(site, "eth1", **same)[1]["changes"], other.read_text()) == ({}, before)
    configure(site, "eth1", proto="dhcp")
    assert other.read_text() == "auto eth1\niface eth1 inet dhcp\n"
    site.converge("network.managed", "more", type="source", source="/etc/more/*")
    assert INTERFACES.read_text().endswith("interfaces.d/*\nsource /etc/more/*\n")


@pytest.mark.parametrize(
    ("name", "settings", "stanzas"),
    [
        (
            "eth0",
            STATIC
            | {
                "dns": ["192.0.2.53", "192.0.2.54"],
                "up_cmds": ["true"],
                "tso": False,
                "ipv6proto": "auto",
                "accept_ra": 0,
            },
            """
            iface eth0 inet static
                address 192.0.2.10
                netmask 255.255.255.0
                dns-nameservers 192.0.2.53 192.0.2.54
                up true
                offload-tso off
            iface eth0 inet6 auto
                dns-nameservers 192.0.2.53 192.0.2.54
                accept_ra 0
                up true
                offload-tso off
            """,
        ),
        ("eth0.10", {"type": "vlan", "proto": "dhcp"}, "iface eth0.10 inet dhcp\n    vlan-raw-device eth0\n"),
        ("eth1", {"type": "slave", "master": "bond0"}, "iface eth1 inet manual\n    bond-master bond0\n"),
        (
            "br0",
            {"type": "bridge", "proto": "dhcp", "ports": ["eth0", "eth1"], "stp": False, "fd": 0},
            "iface br0 inet dhcp\n    bridge_fd 0\n    bridge_ports eth0 eth1\n    bridge_stp off\n",
        ),
        (
            "bond0",
            {"type": "bond", "proto": "manual", "mode": "active-backup", "slaves": "eth0 eth1", "miimon": 50},
            """
            iface bond0 inet manual
                bond-downdelay 200
                bond-miimon 50
                bond-mode 1
                bond-slaves eth0 eth1
                bond-updelay 0
                bond-use_carrier on
            """,
        ),
        (
            "dsl",
            {"type": "pppoe", "proto": "ppp", "provider": "isp", "user": "me"},
            "iface dsl inet ppp\n    provider isp\n",
        ),
    ],
)
def test_ifupdown_stanzas(site, name, settings, stanzas):
    configure(site, name, **settings)
    assert INTERFACES.read_text() == f"auto {name}\n{text(stanzas)}"
    assert output_of("ifquery", "--list").split()[-1] == name


def test_a_key_stays_out_of_the_diff(site):
    configure(site, "wlan0", proto="dhcp")
    assert "sesame" not in str(configure(site, "wlan0", proto="dhcp", **{"wpa-psk": "sesame"}))


@pytest.mark.parametrize(
    ("name", "settings", "comment"),
    [
        ("eth0", STATIC | {"ipaddr": "192.0.2.300"}, "Option: ipaddr, Expected: [IPv4 address]"),
        ("eth0", STATIC | {"netmask": "255.0.255.0"}, "Option: netmask"),
        ("eth0", {"ipaddr": "192.0.2.10"}, "Option: proto"),
        ("eth0", STATIC | {"hostname": "a\n up reboot"}, "must be a single line"),
        ("eth0", {"type": "bond", "proto": "dhcp", "mode": "fast"}, "Option: mode"),
        ("eth0", {"type": "modem"}, "Option: type"),
        ("../eth0", STATIC, "is not the name of an interface"),
    ],
)
def test_bad_settings(site, name, settings, comment):
    result = site.state("network.managed", name, **settings)
    assert (result["result"], INTERFACES.exists()) == (False, False)
    assert comment in result["comment"]


def test_debian_system(site):
    old_name = socket.gethostname()
    resolver = site.write("/etc/resolv.conf", "# Kept\nsearch old.test\nnameserver 127.0.0.1\n")
    with set_aside("/etc/hosts"):
        hosts = site.write("/etc/hosts", f"# {old_name}\n127.0.0.1  localhost\n127.0.1.1  {old_name} alias\n")
        try:
            site.converge(
                "network.system",
                "x",
                enabled=True,
                hostname="web.example.test",
                search=["a.test", "b.test"],
                apply_hostname=True,
            )
            assert socket.gethostname() == "web.example.test"
        finally:
            socket.sethostname(old_name)
        assert old_name == "localhost" or hosts.read_text().endswith("localhost\n127.0.1.1  web.example.test alias\n")
    assert resolver.read_text() == "domain example.test\n# Kept\nsearch a.test b.test\nnameserver 127.0.0.1\n"
    assert (site.root / "restarted").read_text() == "networking"


def test_ifcfg(site):
    site.configure(grains={"os_family": "RedHat", "osmajorrelease": 7})
    SCRIPTS.mkdir(parents=True)
    bond = {"type": "bond", "mode": "802.3ad", "miimon": 100, "lacp_rate": "fast", "dns": ["192.0.2.53"], "zone": "$x"}
    configure(site, "bond0", ipaddrs=["10.0.0.1/8"], **STATIC | {"proto": "none"}, **bond)
    assert (SCRIPTS / "ifcfg-bond0").read_text() == text(r"""
        DEVICE="bond0"
        USERCTL="no"
        TYPE="Bond"
        BOOTPROTO="none"
        ONBOOT="yes"
        IPADDR="192.0.2.10"
        NETMASK="255.255.255.0"
        IPADDR1="10.0.0.1"
        PREFIX1="8"
        PEERDNS="yes"
        ZONE="\$x"
        BONDING_OPTS="mode=4 miimon=100 downdelay=200 use_carrier=0 lacp_rate=1 ad_select=0"
        NM_CONTROLLED="no"
        DNS1="192.0.2.53"
        """)
    site.converge("network.routes", "bond0", routes=ROUTES)
    assert (SCRIPTS / "route-bond0").read_text() == "# office\n198.51.100.0/255.255.255.0 via 192.0.2.1 metric 5\n"
    assert (SCRIPTS / "route6-bond0").read_text() == "2001:db8::/32 dev bond0\n"
    assert (site.root / "restarted").read_text() == "network"

    system = site.write("/etc/sysconfig/network", '# Kept\nNETWORKING="yes"\nNISDOMAIN=old\nOTHER=1\n')
    site.converge("network.system", "x", enabled=True, hostname="web", nozeroconf=True)
    assert system.read_text() == '# Kept\nNETWORKING="yes"\nOTHER=1\nHOSTNAME=web\nNOZEROCONF=yes\n'


def test_netplan(site, monkeypatch):
    calls = stand_in(site, monkeypatch, "netplan")
    site.write("/etc/netplan/50-cloud.yaml", "network: {renderer: NetworkManager, bonds: {bond0: {}}}")
    configure(site, "bond0.5", type="vlan", gateway="192.0.2.1", dns="192.0.2.53", **STATIC)
    site.converge("network.routes", "bond0.5", routes=ROUTES)
    files = sorted(Path("/etc/netplan").glob("9*"))
    assert [file.stat().st_mode & 0o777 for file in files] == [0o600, 0o600]
    device, routes = (yaml.safe_load(file.read_text())["network"] for file in files)
    vlan = {
        "id": 5,
        "link": "bond0",
        "dhcp4": False,
        "addresses": ["192.0.2.10/24"],
        "nameservers": {"addresses": ["192.0.2.53"]},
    }
    vlan["routes"] = [{"to": "default", "via": "192.0.2.1"}]
    assert device == {"version": 2, "renderer": "NetworkManager", "vlans": {"bond0.5": vlan}, "bonds": {"bond0": {}}}
    assert routes["vlans"]["bond0.5"]["routes"] == [
        {"to": "198.51.100.0/24", "via": "192.0.2.1", "metric": 5},
        {"to": "2001:db8::/32", "scope": "link"},
    ]
    assert calls() == ["netplan apply"]
    assert "needs ifupdown" in site.state("network.managed", "eth0", up_cmds=["true"])["comment"]


def test_network_manager(site, monkeypatch):
    site.configure(grains={"os_family": "RedHat", "osmajorrelease": 9})
    calls = stand_in(site, monkeypatch, "nmcli")
    folder = Path("/etc/NetworkManager/system-connections")
    bond = STATIC | {"type": "bond", "mode": "active-backup", "miimon": 100, "slaves": ["eth1"], "gateway": "192.0.2.1"}
    assert site.state("network.routes", "bond0", routes=ROUTES)["result"] is False
    configure(site, "bond0", **bond)
    site.converge("network.routes", "bond0", routes=ROUTES)
    assert configure(site, "bond0", **bond)[1]["changes"] == {}
    assert (folder / "bond0.nmconnection").read_text() == text("""
        [connection]
        id=bond0
        uuid=007a55cb-3b83-5a76-986e-ce48894a7f36
        type=bond
        interface-name=bond0
        autoconnect=true

        [bond]
        miimon=100
        mode=active-backup

        [ipv4]
        method=manual
        address1=192.0.2.10/24,192.0.2.1
        route1=198.51.100.0/24,192.0.2.1,5

        [ipv6]
        method=auto
        route1=2001:db8::/32

        """)
    assert (folder / "eth1.nmconnection").read_text().endswith("master=bond0\nslave-type=bond\n\n")
    assert calls() == ["nmcli connection reload"]
