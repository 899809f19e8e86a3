"""dig and dnsutil, against a real dnsmasq on loopback."""

import subprocess

import pytest
from conftest import wait_for
from machine import set_aside

SERVER = "127.0.0.53"
RECORDS = f"""
listen-address={SERVER}
bind-interfaces
no-resolv
no-hosts
local=/test/
host-record=web.example.test,192.0.2.1,2001:db8::1
host-record=mail.example.test,192.0.2.25
cname=www.example.test,web.example.test
mx-host=example.test,mail.example.test,10
dns-rr=example.test,2,03776562076578616d706c65047465737400
txt-record=example.test,"v=spf1 ip4:192.0.2.0/24 include:par","tner.test -ip4:10.0.0.1 ~all"
txt-record=example.test,"something else"
txt-record=partner.test,"v=spf1 ip6:2001:db8::/32 redirect=example.test"
txt-record=web.example.test,"hello"
"""


@pytest.fixture(scope="module", autouse=True)
def dnsmasq(tmp_path_factory):
    config = tmp_path_factory.mktemp("dns") / "config"
    config.write_text(RECORDS)
    with subprocess.Popen(["dnsmasq", "--no-daemon", f"--conf-file={config}"]) as server:
        try:
            wait_for(lambda: SERVER in subprocess.check_output(["ss", "-uln"], text=True))
            yield
        finally:
            server.terminate()


@pytest.mark.parametrize(
    ("function", "name", "arguments", "answer"),
    [
        ("dig.A", "www.example.test", {}, ["192.0.2.1"]),
        ("dig.a", "nowhere.test", {}, []),
        ("dig.AAAA", "web.example.test", {}, ["2001:db8::1"]),
        ("dig.CNAME", "www.example.test", {}, "web.example.test."),
        ("dig.CNAME", "web.example.test", {}, ""),
        ("dig.PTR", "192.0.2.1", {}, ["web.example.test."]),
        ("dig.TXT", "web.example.test", {}, ['"hello"']),
        ("dig.NS", "example.test", {}, ["192.0.2.1"]),
        ("dig.NS", "example.test", {"resolve": False}, ["web.example.test."]),
        ("dig.MX", "example.test", {}, [["10", "mail.example.test."]]),
        ("dnsutil.MX", "example.test", {"resolve": True}, [["10", "192.0.2.25"]]),
        ("dnsutil.A", "mail.example.test", {}, ["192.0.2.25"]),
        ("dnsutil.SPF", "example.test", {}, ["192.0.2.0/24", "2001:db8::/32"]),
    ],
)
def test_lookups(site, function, name, arguments, answer):
    assert site.call(function, name, nameserver=SERVER, **arguments) == answer


@pytest.mark.parametrize(("text", "answer"), [("192.0.2.0/24", True), ("::1", True), ("192.0.2.256", False)])
def test_check_ip(site, text, answer):
    assert site.call("dig.check_ip", text) is answer


def test_without_dig_the_resolver_answers(site):
    with set_aside("/usr/bin/dig"):
        assert site.call("dnsutil.A", "localhost") == ["127.0.0.1"]


def test_hosts_files(site):
    file = site.write("out/hosts", "# a\n10.0.0.1\ta b # both\n10.0.0.2   c")
    assert site.call("dnsutil.hosts_append", file, "10.0.0.1", "a,b").startswith("No additional hosts")
    site.call("dnsutil.hosts_append", file, "10.0.0.1", "a,b,d")
    assert site.call("dnsutil.parse_hosts", file) == {"10.0.0.1": ["a", "b", "d"], "10.0.0.2": ["c"]}
    site.call("dnsutil.hosts_remove", file, "a,d")
    assert file.read_text() == "# a\n10.0.0.1 b # both\n10.0.0.2   c\n"


def test_zone_file(site):
    zone = """
        $ORIGIN example.test.
        $TTL 1h
        @    IN SOA ns1 admin.example.test. ( 7 ; serial
                    1d 2h 4w 1h30m )
             IN NS  ns1
             MX 10 mail
             MX 20 spare
        web  60 IN A 192.0.2.1
             AAAA 2001:db8::1
        www  CNAME @
        note TXT "a; b"
    """
    assert site.call("dnsutil.parse_zone", site.write("out/zone", zone)) == {
        "ORIGIN": "example.test.",
        "TTL": "1h",
        "NETWORK": "IN",
        "SOURCE": "ns1",
        "CONTACT": "admin@example.test.",
        "SERIAL": "7",
        "REFRESH": 86400,
        "RETRY": 7200,
        "EXPIRE": 2419200,
        "MINTTL": 5400,
        "NS": ["ns1"],
        "MX": [{"priority": "10", "host": "mail"}, {"priority": "20", "host": "spare"}],
        "A": {"web.example.test.": {"TARGET": "192.0.2.1", "TTL": "60"}},
        "AAAA": {"web.example.test.": "2001:db8::1"},
        "CNAME": {"www.example.test.": "example.test."},
        "TXT": {"note.example.test.": '"a; b"'},
    }
