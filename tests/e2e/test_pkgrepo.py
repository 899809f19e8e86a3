"""The pkgrepo states, with apt itself reading a signed repository that the tests build."""

import hashlib
import http.server
import shutil
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

APT = Path("/etc/apt")
PARTS = APT / "sources.list.d"
LIST = PARTS / "demo.list"
URI = "file:/srv/demo"
LINE = f"deb {URI} stable main"


def output(*command):
    return subprocess.run(command, check=True, capture_output=True).stdout


@pytest.fixture(autouse=True)
def no_sources(tmp_path):
    """Sets the machine's own sources and keys aside."""
    shutil.copytree(APT, tmp_path / "apt", symlinks=True)
    for path in [*PARTS.iterdir(), APT / "sources.list", APT / "trusted.gpg"]:
        path.unlink(missing_ok=True)
    (APT / "apt.conf.d/99test").write_text('APT::Sandbox::User "root";')
    yield
    shutil.rmtree(APT)
    shutil.copytree(tmp_path / "apt", APT, symlinks=True)


@pytest.fixture(scope="module")
def signed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signed")
    gpg = ["gpg", "--batch", "--homedir", tmp_path_factory.mktemp("gpg")]
    output(*gpg, "--passphrase", "", "--quick-generate-key", "demo@example.test", "ed25519")
    packages = b"Package: demo-signed\nVersion: 4.2\nArchitecture: all\nFilename: demo.deb\nSize: 1\n"
    (folder / "Packages").write_bytes(packages)
    digest = hashlib.sha256(packages).hexdigest()
    (folder / "Release").write_text(
        f"Date: Mon, 01 Jan 2024 00:00:00 UTC\nSHA256:\n {digest} {len(packages)} Packages\n"
    )
    output(*gpg, "--output", folder / "InRelease", "--clearsign", folder / "Release")
    key = output(*gpg, "--armor", "--export")
    (folder / "key.asc").write_bytes(key)
    fingerprint = output(*gpg, "--with-colons", "--list-keys").decode().split("fpr:")[1].split("\n")[0].strip(":")

    class KeyServer(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(key)

    with http.server.HTTPServer(("127.0.0.1", 0), KeyServer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(
            uri=f"file:{folder}",
            key_url={"key_url": str(folder / "key.asc")},
            key_text={"key_text": key.decode()},
            keyid={"keyid": fingerprint, "keyserver": f"hkp://127.0.0.1:{server.server_port}"},
        )
        server.shutdown()


def manage(site, name, file=LIST, **arguments):
    arguments = {"file": file, "refresh": False} | arguments
    before = {path: path.read_text() for path in PARTS.iterdir()}
    preview = site.state("pkgrepo.managed", name, test=True, **arguments)
    assert preview["result"] is None, preview["comment"]
    assert {path: path.read_text() for path in PARTS.iterdir()} == before
    _, applied = site.converge("pkgrepo.managed", name, **arguments)
    assert applied["changes"] == preview["changes"]
    assert site.state("pkgrepo.managed", name, test=True, **arguments)["result"] is True
    return applied["changes"]


@pytest.mark.parametrize(
    ("before", "arguments", "after", "changed"),
    [
        ("", {}, f"{LINE}\n", {"repo"}),
        ("# note", {"dist": "next"}, f"# note\ndeb {URI} next main\n", {"repo"}),
        (f"{LINE}\n", {"dist": "next"}, f"deb {URI} next main\n", {"dist", "suites", "line"}),
        (f"{LINE} # ours\n", {"comps": "main,extra"}, f"{LINE} extra # ours\n", {"comps", "line"}),
        (LINE, {"architectures": "i386"}, f"deb [arch=i386] {URI} stable main\n", {"architectures", "line"}),
        (LINE, {"disabled": True}, f"# {LINE}\n", {"disabled", "line"}),
        (f"#{LINE}\n{LINE}\n", {"enabled": False}, f"#{LINE}\n# {LINE}\n", {"disabled", "line"}),
        (f"# {LINE}\n", {}, f"{LINE}\n", {"disabled", "line"}),
        (LINE, {"comments": ["a", "b"]}, f"{LINE} #a b\n", {"line"}),
        (f"deb file:/old a b\n{LINE}\n", {"clean_file": True}, f"{LINE}\n", set()),
    ],
)
def test_managed(site, before, arguments, after, changed):
    LIST.write_text(before)
    assert set(manage(site, LINE, **arguments)) == changed
    assert LIST.read_text() == after


@pytest.mark.parametrize(
    ("how", "keyring", "file"),
    [
        ("key_url", "demo.gpg", "demo.list"),
        ("key_url", "demo.asc", "demo.sources"),
        ("key_text", "demo.gpg", "demo.sources"),
        ("keyid", "demo.gpg", "demo.list"),
        ("key_url", None, "demo.list"),
        ("keyid", None, "demo.list"),
    ],
)
def test_apt_accepts_the_signed_repository(site, signed, how, keyring, file):
    if not keyring and not shutil.which("apt-key"):
        pytest.skip("this apt has no apt-key")
    for path in Path("/var/lib/apt/lists").glob("*signed*"):
        path.unlink()
    options = f"[signed-by={APT}/keyrings/{keyring}]" if keyring else ""
    manage(
        site, f"deb {options} {signed.uri} ./", PARTS / file, aptkey=not keyring, refresh=True, **getattr(signed, how)
    )
    assert b"Candidate: 4.2" in output("apt-cache", "policy", "demo-signed")


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("nonsense", {}, "is not valid"),
        (f"{LINE}\ndeb file:/other a b", {}, "is not valid"),
        (LINE, {"dist": "a\nb"}, "is not valid"),
        (LINE, {"enabled": True, "disabled": True}, "Only one of"),
        (LINE, {"key_text": "<html>"}, "key"),
        (LINE, {"key_url": "salt://missing.gpg", "signedby": "/etc/apt/keyrings/a.gpg"}, "not found"),
        (LINE, {"ppa": "some/one"}, "ppa"),
    ],
)
def test_a_failure_leaves_the_list_alone(site, name, arguments, message):
    LIST.write_text("deb file:/old a b\n")
    result = site.state("pkgrepo.managed", name, file=LIST, clean_file=True, **arguments)
    assert result["result"] is False
    assert message in result["comment"]
    assert LIST.read_text() == "deb file:/old a b\n"


def test_one_suite_of_a_stanza_changes_alone(site):
    path = PARTS / "demo.sources"
    other = "# kept\nTypes:  deb\nURIs: file:/other\nSuites: ./\n\n"
    path.write_text(f"{other}Types: deb\nURIs: {URI}\nSuites: stable next\nComponents: main\nLanguages: de fr\n")
    manage(site, LINE, path, disabled=True)
    assert path.read_text().startswith(other)
    assert path.read_text().count("Languages: de fr\n") == 2
    assert [(repo["dist"], repo["enabled"]) for repo in site.call("pkg.list_repos")[URI]] == [
        ("stable", False),
        ("next", True),
    ]
    targets = output("apt-get", "update", "--print-uris")
    assert b"dists/next" in targets
    assert b"dists/stable" not in targets


@pytest.mark.parametrize(("before", "after"), [(LINE, None), (f"# {LINE} extra\n", f"# deb {URI} stable extra\n")])
def test_absent(site, before, after):
    LIST.write_text(before)
    assert site.call("pkg.get_repo", LINE)["file"] == str(LIST)
    assert site.state("pkgrepo.absent", f"deb [arch=s390x] {URI} stable main")["changes"] == {}
    preview, applied = site.converge("pkgrepo.absent", LINE)
    assert (preview["result"], applied["changes"]) == (None, {"repo": LINE})
    assert (LIST.read_text() if LIST.exists() else None) == after


def test_add_repo_key(site, signed):
    where = {"aptkey": False, "keydir": site.out, "keyfile": "demo.gpg"}
    assert site.call("pkg.add_repo_key", text=signed.key_text["key_text"], **where) is True
    assert site.call("pkg.add_repo_key", text="not a key", **where) is False
    assert b"demo@example.test" in output("gpg", "--show-keys", site.out / "demo.gpg")


def test_several_uris_suites_and_types(site):
    arguments = {"uris": [URI, "file:/srv/other"], "suites": ["stable", "next"], "types": ["deb", "deb-src"]}
    site.converge(
        "pkgrepo.managed", LINE, file=PARTS / "demo.sources", trusted=True, refresh=False, clean_file=True, **arguments
    )
    assert [len(entries) for entries in site.call("pkg.list_repos").values()] == [4, 4]


def test_consolidate(site):
    LIST.write_text(f"deb [trusted=yes] {URI} stable contrib\n# Ours\ndeb [trusted=yes] {URI} stable extra\n")
    site.converge("pkgrepo.managed", LINE, file=LIST, trusted=True, consolidate=True, refresh=False)
    assert LIST.read_text() == f"deb [trusted=yes] {URI} stable contrib extra main\n# Ours\n"


@pytest.mark.parametrize("aptkey", [True, False])
def test_a_key_goes_with_its_repository(site, signed, aptkey):
    line = f"deb [signed-by=/etc/apt/keyrings/demo.gpg] {URI} stable main"
    site.state("pkgrepo.managed", line, file=LIST, **signed.key_text, aptkey=aptkey, refresh=False)
    keyid = signed.keyid["keyid"][-16:]
    assert site.call("pkg.get_repo_keys", aptkey=aptkey)[keyid]["uid"] == "demo@example.test"
    assert site.converge("pkgrepo.absent", line, keyid=keyid, aptkey=aptkey)[1]["changes"]["keyid"] == keyid
    assert keyid not in site.call("pkg.get_repo_keys", aptkey=aptkey)


def test_ppas(site, signed, monkeypatch):
    assert "cannot parse" in site.state("pkgrepo.managed", "x", ppa="ann/tools")["comment"]
    site.configure(grains={"os": "Ubuntu", "oscodename": "noble"})
    stanza = "Types: deb\nURIs: https://ppa.launchpadcontent.net/ann/tools/ubuntu/\nSuites: noble\nComponents: main\n"
    site.write("bin/add-apt-repository", f"#!/bin/sh\nprintf '{stanza}' > {PARTS}/ann.sources\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{site.root}/bin:/usr/bin:/bin")
    assert site.converge("pkgrepo.managed", "x", ppa="ann/tools", refresh=False)[1]["changes"] == {
        "repo": "ppa:ann/tools"
    }
    assert [file.name for file in PARTS.iterdir()] == ["ann.sources"]
    site.converge("pkgrepo.absent", "x", ppa="ann/tools")
    site.converge("pkgrepo.managed", "ppa:ann/own", ppa_auth="me:pw", **signed.key_text, aptkey=False, refresh=False)
    assert (PARTS / "ann-own-noble.list").read_text() == (
        "deb [signed-by=/etc/apt/keyrings/ann-own.gpg] "
        "https://me:pw@private-ppa.launchpadcontent.net/ann/own/ubuntu noble main\n"
    )


def test_a_name_that_is_no_entry_is_absent(site):
    assert site.state("pkgrepo.absent", "epel")["comment"] == "Package repo epel is absent"
