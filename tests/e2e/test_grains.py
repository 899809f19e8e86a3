"""Grains: what the machine says, and what the configuration overrides."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

RELEASES = [
    (
        'NAME="Debian GNU/Linux"\nID=debian\nVERSION_ID="12"\nVERSION_CODENAME=bookworm',
        ["Debian", "Debian", "12", "bookworm", "Debian-12", 12],
    ),
    (
        'NAME="Ubuntu"\nID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"\nVERSION_CODENAME=noble',
        ["Ubuntu", "Debian", "24.04", "noble", "Ubuntu-24.04", 24],
    ),
    (
        'NAME="Rocky Linux"\nID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.3"\n'
        'PRETTY_NAME="Rocky Linux 9.3 (Blue Onyx)"',
        ["Rocky", "RedHat", "9.3", "Blue Onyx", "Rocky Linux-9", 9],
    ),
    (
        'NAME="Red Hat Enterprise Linux"\nID="rhel"\nVERSION="9.4 (Plow)"\nVERSION_ID="9.4"\n'
        'PRETTY_NAME="Red Hat Enterprise Linux 9.4 (Plow)"',
        ["RedHat", "RedHat", "9.4", "Plow", "Red Hat Enterprise Linux-9", 9],
    ),
    (
        'NAME="Amazon Linux"\nID="amzn"\nID_LIKE="fedora"\nVERSION_ID="2023"\nPRETTY_NAME="Amazon Linux 2023"',
        ["Amazon", "RedHat", "2023", "Amazon Linux 2023", "Amazon Linux-2023", 2023],
    ),
    (
        'NAME="openSUSE Leap"\nID="opensuse-leap"\nID_LIKE="suse opensuse"\nVERSION_ID="15.6"\n'
        'PRETTY_NAME="openSUSE Leap 15.6"\nCPE_NAME="cpe:/o:opensuse:leap:15.6"',
        ["SUSE", "Suse", "15.6", "openSUSE Leap 15.6", "Leap-15", 15],
    ),
    (
        'NAME="Alpine Linux"\nID=alpine\nVERSION_ID=3.20.1\nPRETTY_NAME="Alpine Linux v3.20"',
        ["Alpine", "Alpine", "3.20.1", "Alpine Linux v3.20", "Alpine Linux-3", 3],
    ),
]


@pytest.fixture
def replace_file():
    saved = {}

    def replace(name, text):
        path = Path(name)
        saved.setdefault(path, path.read_bytes() if path.exists() else None)
        path.write_text(text + "\n")

    yield replace
    for path, contents in saved.items():
        path.unlink() if contents is None else path.write_bytes(contents)


@pytest.fixture
def host_name():
    before = socket.gethostname()
    socket.sethostname("web1")
    yield
    socket.sethostname(before)


@pytest.mark.parametrize(("release", "expected"), RELEASES)
def test_distributions(site, replace_file, release, expected):
    replace_file("/etc/os-release", release)
    keys = ["os", "os_family", "osrelease", "oscodename", "osfinger", "osmajorrelease"]
    assert site.call("grains.item", *keys) == dict(zip(keys, expected, strict=True))


def test_every_grain_can_be_looked_up_alone(site):
    grains = site.call("grains.items")
    del grains["pid"]
    assert site.call("grains.item", *grains) == grains
    assert (grains["saltversion"], grains["kernelrelease"]) == ("3008.4", os.uname().release)
    assert grains["osarch"] == subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()


def test_only_grains_that_are_asked_for_are_computed(site, monkeypatch):
    site.write("bin/lspci", f"#!/bin/sh\ntouch {site.out}/asked\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{site.root}/bin:{os.environ['PATH']}")
    site.call("grains.item", "os", "num_cpus", "no-such-grain")
    assert not (site.out / "asked").exists()
    site.call("grains.get", "num_gpus")
    assert (site.out / "asked").exists()


def test_overrides(site):
    site.write("etc/grains", "role: db\nrole: web\nrack: 1\nos: Mine\nlocale_info: {keyboard: no-latin1}\n")
    site.configure(grains={"rack": 2}, grains_blacklist=["cpu_*", "kernel(release|version)"], grains_deep_merge=True)
    grains = site.call("grains.items")
    assert (grains["role"], grains["rack"], grains["os"], grains["os_family"]) == ("web", 2, "Mine", "Debian")
    assert {"keyboard", "timezone"} <= grains["locale_info"].keys()
    assert not {"cpu_model", "kernelrelease"} & grains.keys()


def test_a_broken_grains_file_stops_the_run(site):
    site.write("etc/grains", "roles: [web\n")
    done = site.run("grains.get", "roles")
    assert done.returncode != 0
    assert "etc/grains:" in done.stderr


@pytest.mark.usefixtures("host_name")
def test_names(site, replace_file):
    replace_file("/etc/hosts", "127.0.0.1 localhost\n127.0.1.1 web1.example.test web1")
    site.configure(id=None, minion_id_caching=False)
    assert site.call("grains.item", "id", "host", "domain", "fqdn_ip4") == {
        "id": "web1.example.test",
        "host": "web1",
        "domain": "example.test",
        "fqdn_ip4": ["127.0.1.1"],
    }


@pytest.mark.usefixtures("host_name")
def test_a_silent_name_server_does_not_stall_a_run(site, replace_file):
    replace_file("/etc/hosts", "127.0.0.1 localhost")
    replace_file("/etc/resolv.conf", "nameserver 127.0.0.53\noptions timeout:30")
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.53", 53))
        started = time.monotonic()
        done = site.run("--out=json", "grains.items")
    assert time.monotonic() - started < 10
    assert json.loads(done.stdout)["local"]["fqdn"] == "web1"
    assert "did not answer in time" in done.stderr
