"""Mounts, in the tests' own mount namespace. Swap is shared with the machine outside, so swapon is a stand-in."""

import subprocess
from pathlib import Path

import pytest
from machine import loop_device, output_of, proc_files, stand_in


@pytest.fixture
def fstab(site):
    return site.write("out/fstab", "# Kept\n/dev/root / ext4 defaults 0 1 # and this")


@pytest.fixture
def point(site):
    path = site.root / "mount point"
    yield path
    subprocess.run(["umount", "--quiet", path], check=False)


def field(path):
    return str(path).replace(" ", "\\040")


def options_at(path):
    return output_of("findmnt", "--noheadings", "--output=OPTIONS", "--mountpoint", path).split(",")


def test_mounted_and_unmounted(site, fstab, point):
    before = fstab.read_text()
    arguments = {"device": "scratch", "fstype": "tmpfs", "config": fstab, "opts": "size=1m,noexec", "mkmnt": True}
    preview, applied = site.converge("mount.mounted", point, **arguments)
    assert preview["comment"] == f"{point} would be created and mounted"
    assert applied["comment"] == "Target was successfully mounted. Added new entry to the fstab."
    assert applied["changes"] == {"mount": True, "persist": "new"}
    assert fstab.read_text() == f"{before}\nscratch\t\t{field(point)}\ttmpfs\tsize=1m,noexec\t0 0\n"
    assert {"noexec", "size=1024k"} <= set(site.call("mount.active")[field(point)]["opts"])
    assert site.call("mount.get_device_from_path", point / "a/b") == "scratch"

    preview, applied = site.converge("mount.unmounted", f"{point}/", config=fstab, persist=True)
    assert (preview["result"], applied["changes"]) == (None, {"umount": True, "persist": "purged"})
    assert (point.is_mount(), fstab.read_text()) == (False, before + "\n")


@pytest.mark.parametrize(
    ("old", "new", "changed", "has", "lacks"),
    [
        ("size=1m", "size=2M", "size=2048k", "size=2048k", "size=1024k"),
        ("defaults", "noexec,ro", "noexec,ro", "ro", "rw"),
        ("noexec,nosuid", "nosuid", "noexec", "nosuid", "noexec"),
        ("noexec", "exec", "exec", "rw", "noexec"),
    ],
)
def test_changed_options_remount(site, fstab, point, old, new, changed, has, lacks):
    arguments = {"device": "tmpfs", "fstype": "tmpfs", "config": fstab, "mkmnt": True}
    site.state("mount.mounted", point, opts=old, **arguments)
    (point / "data").touch()
    preview, applied = site.converge("mount.mounted", point, opts=new, **arguments)
    assert preview["comment"] == f"Remount would be forced because options ({changed}) changed"
    assert applied["changes"] == {"umount": f"Forced remount because options ({changed}) changed", "persist": "update"}
    assert has in options_at(point)
    assert lacks not in options_at(point)
    assert (point / "data").exists()


def test_options_that_the_kernel_respells_settle_and_drift_is_seen(site, point):
    options = "size=10%,mode=1777,uid=root,noauto,x-systemd.automount,noexec"
    arguments = {"device": "tmpfs", "fstype": "tmpfs", "persist": False, "mkmnt": True, "opts": options}
    site.converge("mount.mounted", point, **arguments)
    output_of("mount", "-o", "remount,exec", point)
    assert site.state("mount.mounted", point, **arguments)["changes"]
    assert "noexec" in options_at(point)


def test_another_device_is_replaced_unless_tolerated(site, point):
    arguments = {"fstype": "tmpfs", "persist": False, "mkmnt": True}
    site.state("mount.mounted", point, device="old", **arguments)
    assert site.state("mount.mounted", point, device="new", device_name_regex=["ol."], **arguments)["changes"] == {}
    assert site.state("mount.unmounted", point, device="new")["result"] is False
    _, applied = site.converge("mount.mounted", point, device="new", **arguments)
    assert applied["changes"]["umount"] == "Forced unmount because devices don't match. Wanted: new, current: old"


def test_bind(site, fstab, point):
    arguments = {"fstype": "none", "opts": "bind,ro", "config": fstab, "mkmnt": True}
    for name in ("first", "second"):
        site.converge("mount.mounted", point, device=site.write(f"{name}/{name}", "").parent, **arguments)
        assert ([path.name for path in point.iterdir()], options_at(point)[0]) == ([name], "ro")


def test_image_file_by_path_and_by_tag(site, point):
    image = site.root / "disk.img"
    arguments = {"fstype": "ext4", "persist": False, "mkmnt": True}
    with loop_device(image, 8) as device:
        output_of("mkfs.ext4", "-q", "-L", "my data", device)
        site.converge("mount.mounted", point, device=device, **arguments)
        uuid = site.call("mount.active", extended=True)[field(point)]["device_uuid"]
        for name in (image, "LABEL=my data", f"UUID={uuid.upper()}"):
            assert site.state("mount.mounted", point, device=name, test=True, **arguments)["result"] is True
        assert site.state("mount.mounted", point, device="LABEL=other", test=True, **arguments)["result"] is None
        fstab = site.write("out/fstab", "")
        site.converge(
            "mount.fstab_present", device, fs_file="/srv", fs_vfstype="ext4", mount_by="uuid", config=fstab, mount=False
        )
        assert fstab.read_text().startswith(f"UUID={uuid}\t")


@pytest.mark.parametrize(
    ("arguments", "comment"),
    [
        ({"mkmnt": False}, "Mount directory is not present"),
        ({"fstype": "ext4"}, "special device x does not exist"),
        ({"config": "/nowhere"}, 'Bad config file "/nowhere"'),
        ({"opts": "ro\n/dev/x /x ext4 rw"}, "must be a single line"),
        ({"match_on": "colour"}, "Unrecognized keys in match_on"),
    ],
)
def test_failures_leave_no_trace(site, fstab, point, arguments, comment):
    before = fstab.read_text()
    result = site.state(
        "mount.mounted", point, **{"device": "x", "fstype": "tmpfs", "config": fstab, "mkmnt": True} | arguments
    )
    assert (result["result"], point.is_mount(), fstab.read_text()) == (False, False, before)
    assert comment in result["comment"]


def test_watch_remounts(site, point):
    point.mkdir()
    output_of("mount", "-t", "tmpfs", "tmpfs", point)
    results = site.apply(f"""
        cause: test.succeed_with_changes
        {point}: {{mount.mounted: [device: tmpfs, fstype: tmpfs, persist: False, watch: [cause]]}}
    """)
    assert results[str(point)]["comment"] == f"{point} remounted"


def test_fstab_entries(site, fstab, point):
    point.mkdir()
    entry = {"fs_file": point, "config": fstab}
    _, applied = site.converge("mount.fstab_present", "tmpfs", fs_vfstype="tmpfs", fs_mntops="noexec,nodev", **entry)
    assert applied["comment"] == f"{point} entry added in {fstab}.\nMounted tmpfs on {point}"
    for arguments in ({"fs_mntops": ["nodev", "noexec"]}, {"not_change": True}):
        assert site.state("mount.fstab_present", "tmpfs", fs_vfstype="tmpfs", **entry, **arguments)["changes"] == {}
    assert site.state("mount.fstab_absent", "other", **entry)["changes"] == {}
    site.converge("mount.fstab_absent", "tmpfs", **entry)
    root = {"device": "/dev/root", "fstype": "ext4", "opts": ["defaults"], "dump": "0", "pass": "1"}
    assert site.call("mount.fstab", fstab) == {"/": root}


def test_swap(site, fstab, monkeypatch):
    stand_in(site, monkeypatch, "swapoff")
    calls = stand_in(site, monkeypatch, "swapon", '[ "$1" != /bad ] && echo "$1 file 1020 0 -2" >> /proc/swaps')
    fstab.write_text("/tuned none swap sw,pri=5 0 0\n")
    with proc_files(site.root, swaps="Filename Type Size Used Priority\n"):
        _, applied = site.converge("mount.swap", "/swapfile", config=fstab)
        site.converge("mount.swap", "/tuned", config=fstab)
        assert site.state("mount.swap", "/bad", config=fstab)["result"] is False
        assert (site.call("mount.swapoff", "/bad"), site.call("mount.swapoff", "/tuned")) == (None, True)
    assert applied["changes"] == {"type": "file", "size": "1020", "used": "0", "priority": "-2", "persist": "new"}
    assert fstab.read_text() == "/tuned none swap sw,pri=5 0 0\n/swapfile\t\tnone\tswap\tdefaults\t0 0\n"
    assert calls() == ["swapon /swapfile", "swapon /tuned", "swapon /bad", "swapoff /tuned"]


def test_cifs_password_stays_off_the_command_line(site, monkeypatch):
    calls = stand_in(site, monkeypatch, "mount", f'echo "$PASSWD" > {site.out}/password')
    assert site.call("mount.mount", "/srv", "//files/share", fstype="cifs", opts="user=me,password=secret") is True
    assert calls() == ["mount -o user=me -t cifs --source //files/share --target /srv"]
    assert Path(site.out, "password").read_text() == "secret\n"
