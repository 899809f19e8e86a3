"""The hosts functions and the host states."""

import pytest

BEFORE = "# Ours\n127.0.0.1 localhost\n\n10.0.0.1  web www # front\n10.0.0.2 db\n"
TIDIED = "# Ours\n127.0.0.1\t\tlocalhost\n10.0.0.1\t\tweb www\t\t# front\n10.0.0.2\t\tdb\n"


@pytest.fixture
def hosts(site):
    path = site.write("out/hosts", BEFORE)
    site.configure(**{"hosts.file": str(path)})
    return path


@pytest.mark.parametrize(
    ("state", "name", "arguments", "after"),
    [
        ("present", "new", {"ip": "fd00::1"}, TIDIED + "fd00::1\t\tnew\n"),
        ("present", "new", {"ip": ["10.0.0.1", "10.0.0.2"]}, TIDIED.replace("www", "www new").replace("db", "db new")),
        ("present", "new", {"ip": "10.0.0.3", "comment": "why"}, TIDIED + "10.0.0.3\t\tnew\t\t# why\n"),
        ("present", "db", {"ip": "10.0.0.3", "clean": True}, TIDIED.replace("10.0.0.2", "10.0.0.3")),
        ("absent", "www", {"ip": "10.0.0.1"}, BEFORE.replace("  web www", "\t\tweb")),
        ("absent", "db", {"ip": "10.0.0.2"}, BEFORE.replace("10.0.0.2 db\n", "")),
        ("only", "10.0.0.1", {"hostnames": ["a", "b"]}, BEFORE.replace("  web www # front", "\t\ta b")),
        ("only", "10.0.0.2", {"hostnames": []}, BEFORE.replace("10.0.0.2 db\n", "")),
        ("only", "10.0.0.3", {"hostnames": "a"}, BEFORE + "10.0.0.3\t\ta\n"),
    ],
)
def test_states(site, hosts, state, name, arguments, after):
    preview, applied = site.converge(f"host.{state}", name, **arguments)
    assert preview["result"] is None
    assert applied["changes"]
    assert hosts.read_text() == after


def test_name_at_another_address_is_warned_of(site, hosts):
    result = site.state("host.present", "db", ip="10.0.0.3")
    assert result["changes"] == {"added": {"10.0.0.3": ["db"]}}
    assert "10.0.0.2" in result["warnings"][0]


def test_merged_lines_keep_their_comments(site, hosts):
    hosts.write_text("10.0.0.1 a # one\n10.0.0.1 b # two # more\n")
    site.converge("host.present", "b c", ip="10.0.0.1")
    assert hosts.read_text() == "# one\n10.0.0.1\t\ta b c\t\t# two # more\n"


def test_queries(site, hosts):
    listed = site.call("hosts.list_hosts")
    assert (listed["comment-0"], listed["10.0.0.1"]) == (["# Ours"], {"aliases": ["web", "www"], "comment": "front"})
    assert site.call("hosts.get_ip", "www") == "10.0.0.1"
    assert site.call("hosts.has_pair", "10.0.0.1", ["web", "db"]) is False


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("a", {"ip": "10.0.0"}), ("a\nb", {"ip": "10.0.0.3"}), ("a", {"ip": "10.0.0.3", "comment": "x\n10.0.0.4 b"})],
)
def test_bad_input_changes_nothing(site, hosts, name, arguments):
    assert site.state("host.present", name, **arguments)["result"] is False
    assert hosts.read_text() == BEFORE
