"""The archive functions that pack and unpack, and the options that archive.extracted shares with tar and unzip."""

import shlex
import struct
import subprocess
import tempfile
import zipfile
import zlib
from pathlib import Path

import pytest


@pytest.fixture
def tree(site):
    site.write("data/app-1.2/bin/run", "run").chmod(0o755)
    site.write("data/app-1.2/é.txt", "text")
    (site.root / "data/app-1.2/link").symlink_to("../app-1.2/bin/run")
    return site.root / "data"


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_tar_and_gzip(site, tree):
    packed = site.root / "a.tar"
    assert "app-1.2/é.txt" in site.call("archive.tar", "cvf", packed, "app-*", cwd=tree)
    assert site.call("archive.gzip", packed, options="-9 -n") == []
    site.call("archive.gunzip", "{{ opts.root_dir }}/a.tar.gz", template="jinja")
    site.call("archive.tar", "xf", packed, dest=site.out)
    assert names_in(site.out) == names_in(tree)
    assert site.run("--retcode-passthrough", "archive.tar", "xf", "/nowhere").returncode != 0


@pytest.mark.parametrize(("pack", "unpack"), [("zip", "cmd_unzip"), ("cmd_zip", "unzip")])
def test_zip(site, tree, pack, unpack):
    site.call(f"archive.{pack}", site.root / "a.zip", "app-1.2", cwd=tree)
    with zipfile.ZipFile(site.root / "a.zip") as archive:
        assert archive.read("app-1.2/link") == b"run"
    assert site.call("archive.is_encrypted", site.root / "a.zip") is False
    shown = site.call(
        f"archive.{unpack}", site.root / "a.zip", site.out / "new", excludes="app-1.2/link", trim_output=1
    )
    assert shown[1:] == ["List trimmed after 1 files."]
    assert names_in(site.out / "new/app-1.2") == ["bin", "bin/run", "é.txt"]
    assert (site.out / "new/app-1.2/bin/run").stat().st_mode & 0o777 == 0o755


def test_a_failed_zip_leaves_the_old_one(site, tree):
    old = site.write("a.zip", "old")
    assert "does not exist" in site.run("archive.zip", old, f"{tree},/nowhere").stderr
    assert old.read_text() == "old"


def test_password_and_user(site, tree):
    subprocess.run(["zip", "-qr", "-P", "secret", site.root / "a.zip", "app-1.2"], cwd=tree, check=True)
    assert site.call("archive.is_encrypted", site.root / "a.zip") is True
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    arguments = {"source": site.root / "a.zip", "password": "secret", "runas": "nobody", "excludes": ["*.txt"]}
    site.converge("archive.extracted", folder / "new", **arguments)
    assert (folder / "new/app-1.2/bin/run").owner() == "nobody"
    assert not (folder / "new/app-1.2/é.txt").exists()
    assert "Permission denied" in site.run("archive.unzip", site.root / "a.zip", folder, "runas=nobody").stderr


@pytest.mark.parametrize(
    "options",
    [
        r"--transform 's,app-\([0-9]\)[.0-9]*,v\1,'",
        "--xform=s/[aeiou]/_&/gxS --owner=root",
        "--strip-components=1 --transform=s,^,top/,S",
        "--wildcards */bin/*",
    ],
)
def test_options_do_as_in_tar(site, tree, options):
    packed, by_tar = site.root / "a.tar", site.root / "by_tar"
    by_tar.mkdir()
    subprocess.run(["tar", "-cf", packed, "app-1.2"], cwd=tree, check=True)
    subprocess.run(["tar", "-xf", packed, *shlex.split(options)], cwd=by_tar, check=True)
    site.converge("archive.extracted", site.out, source=packed, options=options, enforce_toplevel=False)
    assert subprocess.run(["diff", "-r", "--no-dereference", by_tar, site.out], check=False).returncode == 0


def test_rar(site):
    def block(kind, flags, body=b""):
        header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    name, data = b"app/file", b"stored"
    fields = struct.pack(
        "<IIBIIBBHI", len(data), len(data), 3, zlib.crc32(data), 0x50210000, 20, 0x30, len(name), 0o100644
    )
    packed = site.write(
        "a.rar",
        b"Rar!\x1a\x07\0" + block(0x73, 0, bytes(6)) + block(0x74, 0x8000, fields + name) + data + block(0x7B, 0),
    )
    site.converge("archive.extracted", site.out, source=packed)
    assert (site.out / "app/file").read_text() == "stored"
    assert site.call("archive.unrar", packed, site.root / "other") == ["app/file"]


def test_the_command_for_rar(site, tree, monkeypatch):
    site.write("bin/rar", '#!/bin/sh\necho "$@"').chmod(0o755)
    monkeypatch.setenv("PATH", f"{site.root}/bin")
    assert site.call("archive.rar", "a.rar", "app*", cwd=tree) == ["a -idp -- a.rar app-1.2"]
