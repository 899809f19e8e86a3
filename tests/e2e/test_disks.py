"""Partitions, file systems and LVM, on loop devices over the tests' own files."""

import pytest
from machine import loop_device, output_of, stand_in


@pytest.fixture
def disk(site):
    with loop_device(site.root / "disk.img", 64) as device:
        yield device


@pytest.fixture
def disks(site, disk, monkeypatch):
    """Two devices, which are all that LVM sees. It only writes its metadata: device-mapper has no namespaces."""
    with loop_device(site.root / "second.img", 64) as second:
        site.write(
            "lvm/lvm.conf",
            f"""
            devices {{ global_filter = ["a|^{disk}$|", "a|^{second}$|", "r|.*|"] use_devicesfile = 0 }}
            global {{ activation = 0 }}
            """,
        )
        monkeypatch.setenv("LVM_SYSTEM_DIR", str(site.root / "lvm"))
        yield disk, second


def test_physical_volumes_and_groups(site, disks):
    first, second = disks
    assert site.converge("lvm.pv_present", first, metadatasize="1m")[1]["changes"] == {"created": True}
    _, applied = site.converge("lvm.vg_present", "data", devices=first, physicalextentsize="2m")
    assert applied["changes"]["created"]["data"]["Physical Extent Size (kB)"] == "2048"
    assert site.call("grains.get", "lvm")["data"] == []
    assert f"pv {second} is not present" in site.state("lvm.vg_present", "data", devices=disks)["comment"]

    assert site.call("lvm.pvcreate", [first, second]) is True
    assert site.state("lvm.vg_present", "data", devices=disks, test=True)["result"] is None
    assert site.call("lvm.pvdisplay", second)[second]["Volume Group Name"] in ("", "#orphans_lvm2")
    assert site.converge("lvm.vg_present", "data", devices=disks)[1]["changes"] == {second: "added to data"}

    assert site.state("lvm.pv_absent", first)["result"] is False
    site.converge("lvm.vg_absent", "data")
    site.converge("lvm.pv_absent", first)
    assert list(site.call("lvm.pvdisplay")) == [second]


def test_logical_volumes(site, disks):
    def size():
        return output_of("lvs", "--noheadings", "--options=size", "--units=m", "data/logs")

    output_of("vgcreate", "data", *disks)
    site.converge("lvm.lv_present", "logs", vgname="data", size=10, zero=False)
    assert size() == "12.00m"
    _, applied = site.converge("lvm.lv_present", "logs", vgname="data", size="0.02G")
    assert (applied["comment"], size()) == ("Resized Logical Volume logs", "24.00m")
    refused = site.state("lvm.lv_present", "logs", vgname="data", extents=2)
    assert "'force' must be True" in refused["comment"]
    assert size() == "24.00m"
    site.converge("lvm.lv_present", "logs", vgname="data", extents=2, force=True)
    site.converge("lvm.lv_present", "striped", vgname="data", extents=3, stripes=2, zero=False)
    assert "insufficient free space" in site.state("lvm.lv_present", "big", vgname="data", size="1T")["comment"]
    site.converge("lvm.lv_absent", "logs", vgname="data")
    assert list(site.call("lvm.lvdisplay")) == ["/dev/data/striped"]


def test_partitions(site, disk):
    assert site.call("partition.list", disk)["info"]["partition table"] == "unknown"
    site.call("partition.mklabel", disk, "gpt")
    site.call("partition.mkpart", disk, "primary", "ext4", "1MiB", "20MiB")
    site.call("partition.mkpart", disk, "primary", start="30MiB", end="100%")
    site.call("partition.name", disk, 1, "my data")
    site.call("partition.set", disk, 1, "lvm", "on")
    site.call("partition.resize", disk, 1, "1MiB", "25MiB")
    site.call("partition.rm", disk, 2)
    first = {
        "number": "1",
        "start": "1.00MiB",
        "end": "25.0MiB",
        "size": "24.0MiB",
        "file system": "",
        "name": "my data",
    }
    assert site.call("partition.list", disk, "MiB")["partitions"] == {"1": first | {"flags": "lvm"}}
    assert site.call("partition.align_check", disk, "optimal", 1) == ["1 aligned"]
    assert site.call("partition.get_id", disk, 1) == ["E6D6D379-F507-44C2-A23C-238F2A3DF928"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["mkpart", "primary", "ext4", "1MiB", "9MiB rm 1"], "Invalid end"),
        (["mkpart", "primary", "ext4", "1MiB", "9TiB"], "outside of the device"),
        (["mklabel", "floppy"], "Invalid label_type"),
        (["rm", "7"], "doesn't exist"),
    ],
)
def test_partition_errors(site, disk, words, message):
    site.call("partition.mklabel", disk, "msdos")
    done = site.run(f"partition.{words[0]}", disk, *words[1:])
    assert done.returncode != 0
    assert message in done.stdout + done.stderr


def test_formatted(site, disk):
    _, applied = site.converge("blockdev.formatted", disk, fs_type="vfat", fat=16)
    assert applied["changes"] == {"new": "vfat", "old": ""}
    assert site.converge("blockdev.formatted", disk, force=True)[1]["changes"] == {"new": "ext4", "old": "vfat"}
    assert site.call("disk.blkid", disk)[disk]["TYPE"] == site.call("disk.fstype", disk) == "ext4"
    assert site.state("blockdev.formatted", disk, fs_type="nonesuch")["comment"].startswith("Invalid fs_type: nonesuch")
    assert (site.call("disk.wipe", disk), site.call("disk.fstype", disk)) == (True, "")


def test_a_device_with_two_signatures_is_not_formatted(site, disk):
    output_of("mkfs.ext4", "-q", disk)
    with open(disk, "r+b") as device:
        device.seek(0x10040)
        device.write(b"_BHRfS_M")
    assert "Cannot tell what is on" in site.state("blockdev.formatted", disk)["comment"]


def test_tuned(site, disk):
    before = site.call("disk.dump", disk)
    try:
        _, applied = site.converge("blockdev.tuned", disk, **{"read-ahead": 72, "read-only": True})
    finally:
        output_of("blockdev", "--setrw", "--setra", before["getra"], disk)
    assert applied["changes"] == {
        "read-ahead": f"Changed from {before['getra']} to 72",
        "read-only": "Changed from False to True",
    }
    assert site.state("blockdev.tuned", "/dev/null")["result"] is False


@pytest.fixture
def quarter_full(site):
    point = site.root / "quarter full"
    point.mkdir()
    output_of("mount", "-t", "tmpfs", "-o", "size=1m", "small one", point)
    (point / "folder").mkdir()
    (point / "file").write_bytes(b"x" * (256 << 10))
    yield point
    output_of("umount", point)


def test_usage(site, quarter_full):
    row = {"filesystem": "small one", "1K-blocks": "1024", "used": "256", "available": "768", "capacity": "25%"}
    assert site.call("disk.usage")[str(quarter_full)] == row
    assert site.call("disk.percent", quarter_full) == "25%"
    assert site.call("disk.inodeusage")[str(quarter_full)]["used"] == "3"
    assert site.call("disk.get_fstype_from_path", quarter_full / "file") == "tmpfs"


@pytest.mark.parametrize(
    ("below", "arguments", "comment"),
    [
        ("", {"maximum": "30%", "minimum": 20}, "Disk used space in acceptable range"),
        ("", {"maximum": 20}, "Disk used space is above maximum of 20 % at 25 %"),
        ("", {"minimum": 80, "free": True}, "Disk available space is below minimum of 80 % at 75 %"),
        ("folder", {"maximum": 20}, "Disk used space is above maximum of 20 % at 25.0 %"),
        ("folder", {"maximum": "200 KB", "absolute": True}, "Disk used space is above maximum of 200 KB at 256 KB"),
        ("", {"maximum": 101}, "maximum must be in the range [0, 100]"),
    ],
)
def test_status(site, quarter_full, below, arguments, comment):
    result = site.state("disk.status", quarter_full / below, **arguments)
    assert result["comment"].startswith(comment)
    assert result["result"] is ("acceptable" in comment)


def test_iostat(site):
    assert 0 <= site.call("disk.iostat", count=1)["sys"]["%idle"] <= 100


def test_hdparm_and_smartctl(site, monkeypatch):
    smart = "\nID# ATTRIBUTE_NAME VALUE RAW_VALUE\n  9 Power_On_Hours 099 512\n194 Temperature 064 36 (Min/Max 20/45)"
    stand_in(site, monkeypatch, "smartctl", f"echo '{smart}'")
    calls = stand_in(
        site, monkeypatch, "hdparm", "echo '/dev/sdz:\n readahead = 256 (on)\n max sectors = 900/1000, HPA is enabled'"
    )
    assert site.call("disk.hdparms", "sdz", "aN")["/dev/sdz"]["readahead"] == [256, "on"]
    assert site.call("disk.hpa", "sdz") == {"/dev/sdz": {"total": 1000, "visible": 900, "hidden": 100}}
    site.call("disk.hpa", "sdz", "5%")
    assert calls()[-1] == "hdparm --yes-i-know-what-i-am-doing -Np950 /dev/sdz"
    assert site.call("disk.smart_attributes", "sdz", values=["value", "raw_value"]) == {
        "9": {"value": 99, "raw_value": 512},
        "194": {"value": 64, "raw_value": "36 (Min/Max 20/45)"},
    }
