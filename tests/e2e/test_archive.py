"""archive.extracted and archive.list, on real archives."""

import functools
import hashlib
import http.server
import io
import os
import tarfile
import threading
import zipfile

import pytest

APP = [("app", tarfile.DIRTYPE, ""), ("app/run", tarfile.REGTYPE, "one"), ("app/é", tarfile.SYMTYPE, "run")]


def make_tar(site, entries=APP, compression="gz"):
    path = site.root / f"salt/app.tar.{compression}".rstrip(".")
    with tarfile.open(path, f"w:{compression}") as archive:
        for name, kind, text in entries:
            info = tarfile.TarInfo(name)
            info.type, info.mode, info.uid = kind, 0o775, 4321
            if kind == tarfile.REGTYPE:
                info.size = len(text)
            else:
                info.linkname = text
            archive.addfile(info, io.BytesIO(text.encode()))
    return path


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_tar(site, compression):
    source, target = make_tar(site, [*APP, ("app/same", tarfile.LNKTYPE, "app/run")], compression), site.out / "new"
    preview, applied = site.converge("archive.extracted", target, source=source)
    assert preview["result"] is None
    assert applied["comment"] == f"{source} extracted to {target}/, due to absence of one or more files/dirs"
    assert applied["changes"] == {
        "directories_created": [f"{target}/"],
        "extracted_files": ["app", "app/run", "app/é", "app/same"],
    }
    assert (target / "app/é").read_text() == "one"
    info = (target / "app/run").stat()
    assert (info.st_mode & 0o7777, info.st_uid, info.st_nlink) == (0o775, 4321, 2)


@pytest.mark.parametrize(("extract_perms", "mode"), [(True, 0o750), (False, 0o644)])
def test_zip(site, extract_perms, mode):
    with zipfile.ZipFile(site.root / "salt/app.zip", "w") as archive:
        info = zipfile.ZipInfo("app/é")
        info.external_attr = 0o100750 << 16
        archive.writestr(info, "text")
    _, applied = site.converge("archive.extracted", site.out, source="salt://app.zip", extract_perms=extract_perms)
    assert applied["changes"] == {"extracted_files": ["app/é"]}
    assert (site.out / "app/é").stat().st_mode & 0o777 == mode
    assert site.call("archive.list", "salt://app.zip") == ["app/", "app/é"]


@pytest.mark.parametrize(
    ("options", "names", "uid"),
    [
        ("xzf --strip-components=1", ["run", "é"], 4321),
        ("v --strip 1 --no-same-owner app/run", ["run"], 0),
        ("-zo --strip-components=1 --exclude=é", ["run"], 0),
    ],
)
def test_tar_options(site, options, names, uid):
    site.converge("archive.extracted", site.out, source=make_tar(site), options=options, enforce_toplevel=False)
    assert sorted(os.listdir(site.out)) == names
    info = (site.out / "run").stat()
    assert (info.st_mode & 0o777, info.st_uid) == (0o775, uid)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"options": "--to-command=cat"}, "tar option '--to-command=cat'"),
        ({"options": "zP"}, "tar option '-P'"),
        ({"options": "z absent"}, "Not found in archive: absent"),
        ({"options": "--strip-components=1"}, "single top-level directory"),
        ({"source_hash": "0" * 64}, "does not match the desired source_hash"),
        ({"archive_format": "zip"}, "Failed to read the archive"),
        ({"user": "no-such-user"}, "User no-such-user does not exist"),
    ],
)
def test_refusals(site, arguments, message):
    result = site.state("archive.extracted", site.out, source=make_tar(site), **arguments)
    assert result["result"] is False
    assert message in result["comment"]
    assert not site.snapshot()


@pytest.mark.parametrize(
    "entries",
    [
        [("../kept/file", tarfile.REGTYPE, "new")],
        [("link", tarfile.SYMTYPE, "../kept"), ("link/file", tarfile.REGTYPE, "new")],
        [("link", tarfile.SYMTYPE, "../kept"), ("link", tarfile.DIRTYPE, "")],
        [("hard", tarfile.LNKTYPE, "../kept/file")],
        [("link", tarfile.SYMTYPE, "../kept"), ("hard", tarfile.LNKTYPE, "link/file")],
    ],
)
def test_entries_that_would_escape_fail(site, entries):
    kept = site.write("kept/file", "old")
    result = site.state("archive.extracted", site.out, source=make_tar(site, entries), enforce_toplevel=False)
    assert result["result"] is False
    assert (kept.read_text(), kept.stat().st_nlink, kept.parent.stat().st_mode & 0o777) == ("old", 1, 0o755)


def test_absolute_names_and_replaced_links_stay_inside(site):
    kept = site.write("kept/file", "old")
    entries = [(str(kept), tarfile.REGTYPE, "new"), ("a", tarfile.SYMTYPE, str(kept)), ("a", tarfile.REGTYPE, "new")]
    site.converge("archive.extracted", site.out, source=make_tar(site, entries), enforce_toplevel=False)
    assert kept.read_text() == "old"
    assert (site.out / "a").read_text() == (site.out / kept.relative_to("/")).read_text() == "new"


def test_force_replaces_a_link_without_following_it(site):
    kept = site.write("kept/run/file", "old")
    (site.out / "app").symlink_to(site.root / "kept")
    source = make_tar(site)
    assert "incorrect type" in site.state("archive.extracted", site.out, source=source)["comment"]
    _, applied = site.converge("archive.extracted", site.out, source=source, force=True)
    assert applied["changes"]["removed"] == [f"{site.out}/app/"]
    assert kept.read_text() == "old"


def test_a_new_hash_extracts_again_and_cleans(site):
    arguments = {"source_hash_update": True, "clean": True, "trim_output": 1}
    source = make_tar(site)
    site.converge("archive.extracted", site.out, source=source, source_hash=sha256(source), **arguments)
    make_tar(site, [("app/run", tarfile.REGTYPE, "two")])
    _, applied = site.converge("archive.extracted", site.out, source=source, source_hash=sha256(source), **arguments)
    assert "due to source_hash update" in applied["comment"]
    assert [path.read_text() for path in (site.out / "app").iterdir()] == ["two"]


def test_ownership(site):
    source = make_tar(site)
    site.converge("archive.extracted", site.out, source=source)
    preview, applied = site.converge("archive.extracted", site.out, source=source, user="daemon")
    assert preview["changes"] == applied["changes"] == {"updated ownership": True}
    assert (site.out.owner(), (site.out / "app/run").owner()) == ("root", "daemon")
    site.converge("archive.extracted", site.out, source=source, user="daemon", enforce_ownership_on=site.out)
    assert site.out.owner() == "daemon"


def test_if_missing(site):
    result = site.state("archive.extracted", site.out, source="salt://absent.tar", if_missing=site.out)
    assert (result["result"], result["comment"]) == (True, f"Path {site.out} exists")


def test_list(site):
    source = make_tar(site)
    assert site.call("archive.list", source, strip_components=1) == ["run", "é"]
    assert site.call("archive.list", source, verbose=True) == {
        "dirs": ["app/"],
        "files": ["app/run"],
        "links": ["app/é"],
        "top_level_dirs": ["app/"],
        "top_level_files": [],
        "top_level_links": [],
    }


def test_a_damaged_zip_leaves_no_file(site):
    source = site.root / "app.zip"
    with zipfile.ZipFile(source, "w") as archive:
        archive.writestr("app/run", "intact")
    source.write_bytes(source.read_bytes().replace(b"intact", b"broken"))
    assert site.state("archive.extracted", site.out, source=source)["result"] is False
    assert os.listdir(site.out / "app") == []


@pytest.mark.parametrize("keep_source", [True, False])
def test_download(site, keep_source):
    path = make_tar(site)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=path.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        source = f"http://127.0.0.1:{server.server_port}/{path.name}"
        assert site.state("archive.extracted", site.out, source=source, source_hash="0" * 64)["result"] is False
        site.converge("archive.extracted", site.out, source=source, source_hash=sha256(path), keep_source=keep_source)
        server.shutdown()
    assert (site.out / "app/run").read_text() == "one"
    assert any((site.root / "var").rglob(path.name)) is keep_source
