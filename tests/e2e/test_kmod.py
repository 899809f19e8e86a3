"""Kernel modules. The kernel is shared with the machine outside, so modprobe and rmmod are stand-ins."""

import os
from pathlib import Path

import pytest
from machine import proc_files, set_aside, stand_in

MODPROBE = """
case $2 in
  broken) echo 'modprobe: ERROR: No such device' >&2; exit 1 ;;
  squashfs) ;;
  br?netfilter) printf 'br_netfilter 32768 0 - Live 0x0\\nbridge 311296 1 br_netfilter, Live 0x0\\n' >> /proc/modules ;;
  *) grep -q "^$2 " /proc/modules || echo "$2 4096 0 - Live 0x0" >> /proc/modules ;;
esac
"""
BOOT_LIST = Path("/etc/modules-load.d/salt_managed.conf")


@pytest.fixture(autouse=True)
def calls(site, monkeypatch):
    site.configure(grains={"systemd": {"version": "252"}})
    folder = Path("/lib/modules", os.uname().release)
    with set_aside(BOOT_LIST), proc_files(site.root, modules="tun 61440 0 - Live 0x0\n"):
        folder.mkdir(parents=True, exist_ok=True)
        indexes = {
            "modules.dep": "tun.ko:\na/br-netfilter.ko.xz: a/bridge.ko.xz\na/bridge.ko.xz:\nbroken.ko:\nbonding.ko:\n",
            "modules.builtin": "kernel/fs/squashfs/squashfs.ko\n",
        }
        for name, text in indexes.items():
            (folder / name).write_text(text)
        stand_in(site, monkeypatch, "rmmod", 'sed -i "/^$2 /d" /proc/modules')
        yield stand_in(site, monkeypatch, "modprobe", MODPROBE)


def test_present_loads_what_is_missing(site, calls):
    preview, applied = site.converge("kmod.present", "x", mods=["tun", "br-netfilter", "bridge", "squashfs"])
    present = "Kernel modules tun, squashfs are already present\n"
    assert preview["comment"] == present + "Kernel modules br-netfilter, bridge are set to be loaded"
    assert applied["comment"] == present + "Loaded kernel modules br-netfilter, bridge"
    assert applied["changes"] == {"br_netfilter": "loaded", "bridge": "loaded"}
    assert calls() == ["modprobe -- br-netfilter", "modprobe -- bridge"]
    assert site.call("kmod.lsmod")[-1] == {
        "module": "bridge",
        "size": "311296",
        "depcount": "1",
        "deps": ["br_netfilter"],
    }


@pytest.mark.parametrize(
    ("before", "after"),
    [(None, "tun\n"), ("loop", "loop\ntun\n"), ("# tun\n# tunnel\n", "tun\n# tunnel\n")],
)
def test_persist(site, before, after):
    if before:
        site.write(BOOT_LIST, before)
    site.converge("kmod.present", "tun", persist=True)
    assert BOOT_LIST.read_text() == after


@pytest.mark.parametrize(("comment", "after"), [(True, "#tun\ntunnel\n#bonding mode=4\n"), (False, "tunnel\n")])
def test_absent(site, calls, comment, after):
    site.write(BOOT_LIST, "tun\ntunnel\nbonding mode=4\n")
    _, applied = site.converge("kmod.absent", "x", mods=["tun", "bonding", "bridge"], persist=True, comment=comment)
    assert applied["changes"] == {"tun": "removed", "bonding": "removed"}
    assert (BOOT_LIST.read_text(), calls()) == (after, ["rmmod -- tun"])


@pytest.mark.parametrize(
    ("name", "comment"),
    [
        ("unknown", "Kernel module unknown is unavailable"),
        ("broken", "Failed to load kernel module broken: Error loading module broken: modprobe: ERROR: No such device"),
        ("tun\nbonding", "must be a single line"),
        ("-r", "must not start with a dash"),
    ],
)
def test_failures(site, name, comment):
    result = site.state("kmod.present", name, persist=True)
    assert (result["result"], BOOT_LIST.exists()) == (False, False)
    assert comment in result["comment"]


def test_queries(site):
    assert site.call("kmod.available") == ["bonding", "br_netfilter", "bridge", "broken", "squashfs", "tun"]
    assert [site.call("kmod.is_loaded", name) for name in ("tun", "bridge")] == [True, False]
    assert [site.call("kmod.check_available", name) for name in ("br-netfilter", "x")] == [True, False]
