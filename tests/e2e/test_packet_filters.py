"""iptables and nftables, in the tests' own network namespace."""

import pytest
from machine import output_of, stand_in


@pytest.fixture(autouse=True)
def no_rules_afterwards():
    yield
    output_of("nft", "flush", "ruleset")


def rules(chain="INPUT", table="filter", program="iptables"):
    return [line.removeprefix(f"-A {chain} ") for line in output_of(program, "-t", table, "-S", chain).splitlines()[1:]]


@pytest.mark.parametrize(
    ("arguments", "listed"),
    [
        (
            {"jump": "ACCEPT", "dport": 80, "proto": "tcp", "match": "state", "connstate": "NEW"},
            "-p tcp -m state --state NEW -m tcp --dport 80 -j ACCEPT",
        ),
        ({"target": "DROP", "source": "! 10.0.0.0/8", "if": "not lo"}, "! -s 10.0.0.0/8 ! -i lo -j DROP"),
        ({"jump": "DROP", "i": "notebook0"}, "-i notebook0 -j DROP"),
        ({"jump": "DROP", "protocol": "udp", "dports": ["!53", 123]}, "-p udp -m multiport ! --dports 53,123 -j DROP"),
        ({"log-prefix": "in: ", "jump": "LOG", "log-uid": ""}, '-j LOG --log-prefix "in: " --log-uid'),
        ({"jump": "DROP", "comment": 'the "bad" ones'}, r'-m comment --comment "the \"bad\" ones" -j DROP'),
        ({"jump": "DROP", "proto": "tcp", "tcp-flags": "SYN,ACK SYN"}, "-p tcp -m tcp --tcp-flags SYN,ACK SYN -j DROP"),
        (
            {"match": "recent", "name_": "ssh", "set": None},
            "-m recent --set --name ssh --mask 255.255.255.255 --rsource",
        ),
    ],
)
def test_iptables_rules(site, arguments, listed):
    preview, applied = site.converge("iptables.append", "rule", chain="INPUT", **arguments)
    assert (preview["result"], applied["changes"], rules()) == (None, {"locale": "rule"}, [listed])
    site.converge("iptables.delete", "rule", chain="INPUT", position=1, **arguments)
    assert rules() == []


def test_iptables_comments(site):
    preview, applied = site.converge(
        "iptables.insert", "web", chain="INPUT", position=1, jump="DROP", family="ipv6", source="::2"
    )
    command = "/usr/sbin/ip6tables --wait -t filter -I INPUT 1 --source ::2 --jump DROP"
    assert preview["comment"] == f"iptables rule for web needs to be set for ipv6 ({command})"
    assert applied["comment"] == f"Set iptables rule for web to: {command} for ipv6"
    assert (rules(), rules(program="ip6tables")) == ([], ["-s ::2/128 -j DROP"])


def test_iptables_order(site):
    def rule(number, **more):
        return {"name": f"r{number}", "chain": "INPUT", "source": f"10.0.0.{number}", "jump": "DROP"} | more

    _, applied = site.converge("iptables.append", "all", rules=[rule(1), rule(2), rule(1)])
    assert applied["changes"] == {"locale": ["r1", "r2"]}
    site.converge("iptables.insert", "all", rules=[rule(3, position=1), rule(4, position=-1)])
    site.state("iptables.delete", "second", chain="INPUT", position=2)
    assert [line.split()[1] for line in rules()] == ["10.0.0.3/32", "10.0.0.4/32", "10.0.0.2/32"]
    site.converge("iptables.flush", "all", chain="INPUT")
    assert rules() == []


def test_iptables_saving(site):
    saved = site.out / "iptables/rules.v4"
    site.configure(**{"iptables.save_filters": ["DOCKER"]})
    output_of("iptables", "-N", "DOCKER")
    arguments = {
        "chain": "INPUT",
        "proto": "tcp",
        "dport": "not 22",
        "source": "10.0.0.1",
        "comment": "-x y",
        "jump": "DROP",
    }
    site.state("iptables.append", "ssh", **arguments)
    assert "Saved" in site.converge("iptables.append", "ssh", save=saved, **arguments)[1]["comment"]
    assert "Saved" not in site.state("iptables.append", "ssh", save=saved, **arguments)["comment"]
    site.converge("iptables.set_policy", "closed", chain="FORWARD", policy="DROP", save=saved)
    assert site.call("iptables.get_saved_policy", "filter", "FORWARD", saved) == "DROP"
    chains = site.call("iptables.get_saved_rules", saved)["filter"]
    assert list(chains) == ["INPUT", "FORWARD", "OUTPUT"]
    assert chains["INPUT"]["rules_comment"]["-x y"] == {
        "source": ["10.0.0.1/32"],
        "protocol": ["tcp"],
        "match": ["tcp", "comment"],
        "destination_port": ["! 22"],
        "comment": ["-x y"],
        "jump": ["DROP"],
    }


def test_iptables_chains(site):
    site.converge("iptables.chain_present", "WEB", table="nat")
    site.converge("iptables.append", "x", table="nat", chain="WEB", proto="tcp", jump="REDIRECT", **{"to-ports": 81})
    assert rules("WEB", "nat") == ["-p tcp -j REDIRECT --to-ports 81"]
    site.converge("iptables.chain_absent", "WEB", table="nat")
    assert site.call("iptables.check_chain", "nat", "WEB") is False


@pytest.mark.parametrize(
    ("function", "arguments", "comment"),
    [
        ("iptables.append", {"chain": "INPUT", "jump": "NOWHERE"}, "NOWHERE' does not exist"),
        ("iptables.append", {"chain": "INPUT", "jump": "DROP", "dports": "1,2"}, "protocol must be specified"),
        ("iptables.append", {"jump": "DROP"}, "Chain needs to be specified"),
        ("iptables.append", {"chain": "INPUT", "jump": "DROP", "family": "IPv6"}, "neither ipv4 nor ipv6"),
        ("iptables.insert", {"chain": "INPUT", "jump": "DROP"}, "Position needs to be specified"),
        ("iptables.set_policy", {"chain": "INPUT", "policy": "MAYBE"}, "Failed to set iptables default policy"),
        ("nftables.append", {"chain": "nonesuch", "jump": "drop"}, "No such file or directory"),
        ("nftables.append", {"chain": "a b", "jump": "drop"}, "'a b' is not a valid chain"),
        ("nftables.append", {"chain": "input", "dport": 22, "jump": "drop"}, "'dport' needs 'proto'"),
        ("nftables.append", {"chain": "input", "jump": "drop; list ruleset"}, "would end the rule"),
        ("nftables.flush", {"table": "nonesuch"}, "table does not exist"),
    ],
)
def test_failures(site, function, arguments, comment):
    result = site.state(function, "x", **arguments)
    assert result["result"] is False
    assert comment in result["comment"]


@pytest.fixture
def inet(site):
    site.converge("nftables.table_present", "fw", family="inet")
    place = {"family": "inet", "table": "fw"}
    site.converge("nftables.chain_present", "in", table_type="filter", hook="forward", priority=0, **place)
    return place | {"chain": "in"}


def nft_rules():
    return [line.strip() for line in output_of("nft", "-s", "list", "chain", "inet", "fw", "in").splitlines()[3:-2]]


@pytest.mark.parametrize(
    ("arguments", "listed"),
    [
        ({"jump": "accept"}, "accept"),
        (
            {"jump": "ACCEPT", "connstate": "NEW,ESTABLISHED", "counter": True},
            "ct state { established, new } counter accept",
        ),
        ({"jump": "drop", "if": "lo", "source": "10.0.0.1/32"}, 'iifname "lo" ip saddr 10.0.0.1 drop'),
        (
            {"jump": "drop", "daddr": "fd00::/8", "proto": "tcp", "dports": "443,ssh"},
            "ip6 daddr fd00::/8 tcp dport { 22, 443 } drop",
        ),
        ({"jump": "drop", "proto": "udp", "sport": "1025:65535"}, "udp sport 1025-65535 drop"),
        ({"jump": "accept", "proto": "esp"}, "meta l4proto esp accept"),
        (
            {"jump": "reject", "proto": "tcp", "dport": 25, "reject-with": "tcp reset"},
            "tcp dport 25 reject with tcp reset",
        ),
    ],
)
def test_nftables_rules_are_known_however_they_are_listed(site, inet, arguments, listed):
    output_of("nft", "add rule inet fw in tcp dport { 22, 80 } accept comment other")
    other = nft_rules()
    site.converge("nftables.append", "rule", **inet, **arguments)
    assert nft_rules() == [*other, listed]
    site.converge("nftables.delete", "rule", **inet, **arguments)
    assert nft_rules() == other


def test_nftables_life_cycle(site, inet):
    site.converge("nftables.append", "last", jump="drop", **inet)
    site.converge("nftables.insert", "first", jump="log", **inet)
    handle = site.call("nftables.get_rule_handle", rule="drop", **inet)["handle"]
    site.converge("nftables.insert", "second", position=handle, counter=True, **inet)
    assert nft_rules() == ["log", "counter", "drop"]
    site.converge("nftables.set_policy", "closed", policy="DROP", save=True, save_filename=site.out, **inet)
    assert "policy drop" in "".join(site.call("nftables.get_saved_rules", site.out))
    output_of("nft", "--check", "--file", site.out / "salt-all-in-one.nft")
    site.converge("nftables.flush", "all", **inet)
    assert nft_rules() == []
    site.converge("nftables.chain_absent", "in", family="inet", table="fw")
    site.converge("nftables.table_absent", "fw", family="inet")
    assert site.call("nftables.list_tables", "inet") == []


def test_only_rules_that_follow_one_another_are_aggregated(site):
    site.configure(state_aggregate=["iptables"])
    results = site.apply(
        """
        one: {iptables.append: [chain: INPUT, jump: DROP, source: 10.0.0.1]}
        two: {iptables.append: [chain: INPUT, jump: DROP, source: 10.0.0.2]}
        own: iptables.chain_present
        three: {iptables.append: [chain: INPUT, jump: own]}
        """
    )
    assert [result["changes"].get("locale") for result in results.values()] == [["one", "two"], None, "own", "three"]
    assert rules() == ["-s 10.0.0.1/32 -j DROP", "-s 10.0.0.2/32 -j DROP", "-j own"]


def test_nftables_states_share_a_listing_until_one_changes_something(site, monkeypatch):
    output_of("nft", "add table ip filter; add chain ip filter input; add rule ip filter input tcp dport 1 accept")
    calls = stand_in(site, monkeypatch, "nft", 'exec /usr/sbin/nft "$@"')
    states = [f"nftables.chain_absent: [name: none{i}]" for i in range(5)]
    states += [f"nftables.delete: [chain: input, jump: drop, proto: udp, dport: {i + 1}]" for i in range(5)]
    states += ["nftables.chain_present: [name: none0]"] * 2
    results = site.apply("".join(f"s{i}: {{{state}}}\n" for i, state in enumerate(states)))
    assert [bool(result["changes"]) for result in results.values()] == [False] * 10 + [True, False]
    assert sum("list chains" in call for call in calls()) <= 3
    assert sum("--check" in call for call in calls()) == 5 + 1
