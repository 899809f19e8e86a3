"""Kernel parameters. Only net.* is written: the rest is shared with the machine outside the tests' namespaces."""

from pathlib import Path

import pytest

NAME = "net.ipv4.ip_default_ttl"
TTL = Path("/proc/sys/net/ipv4/ip_default_ttl")
PORTS = Path("/proc/sys/net/ipv4/ip_local_port_range")


@pytest.fixture(autouse=True)
def restored_kernel():
    values = {path: path.read_text() for path in (TTL, PORTS)}
    yield
    for path, value in values.items():
        path.write_text(value)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, f"#\n# Kernel sysctl configuration\n#\n{NAME} = 77\n"),
        (f"# {NAME} = 1\n\n{NAME}=5\nnet.other=1\n", f"# {NAME} = 1\n\n{NAME} = 77\nnet.other=1\n"),
        (f"{NAME}=77\n", f"{NAME}=77\n"),
        ("net.other=1", f"net.other=1\n{NAME} = 77\n"),
        (f"{NAME}=77\n{NAME}=5\n", f"{NAME}=77\n{NAME} = 77\n"),
    ],
)
def test_present(site, before, after):
    config = site.out / "sysctl.d/site.conf"
    if before:
        site.write(config, before)
    preview, applied = site.converge("sysctl.present", NAME, value=77, config=config)
    assert (preview["result"], applied["changes"]) == (None, {NAME: 77})
    assert (config.read_text(), TTL.read_text()) == (after, "77\n")
    assert site.state("sysctl.present", NAME, value=77, config=config, test=True)["result"] is True


def test_dry_run_sees_a_stale_file_and_leaves_the_kernel(site):
    running = TTL.read_text()
    config = site.write("out/site.conf", f"{NAME} = 5\n")
    for value in (int(running), 5):
        assert site.state("sysctl.present", NAME, value=value, config=config, test=True)["result"] is None
    assert TTL.read_text() == running


def test_several_words(site):
    name, config = "net.ipv4.ip_local_port_range", site.out / "site.conf"
    site.converge("sysctl.present", name, value="20000  60000", config=config)
    assert site.call("sysctl.get", name) == "20000\t60000"
    assert site.call("sysctl.show", config) == {name: "20000  60000"}


def test_assign(site):
    assert site.call("sysctl.assign", NAME, 99) == {NAME: "99"}
    assert site.call("sysctl.show")[NAME] == "99"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("net.ipv4.nothing", 1, "sysctl net.ipv4.nothing does not exist"),
        (NAME, "many", "Invalid argument"),
        (NAME, "70\nnet.other = 1", "single line"),
        ("net/ipv4/../ipv4/ip_default_ttl", 70, "not the name of a kernel parameter"),
    ],
)
def test_failures(site, name, value, message):
    result = site.state("sysctl.present", name, value=value, config=site.out / "site.conf")
    assert result["result"] is False
    assert message in result["comment"]
