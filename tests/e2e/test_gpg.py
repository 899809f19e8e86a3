"""The gpg states and functions, with keys that are made here."""

import http.server
import subprocess
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="module")
def keys():
    home = Path(tempfile.mkdtemp())

    def gpg(*words):
        command = ["gpg", "--batch", "--homedir", home, "--passphrase", "", *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def make(address, *options, expiry="never"):
        gpg(*options, "--quick-generate-key", address, "future-default", "default", expiry)
        fingerprint = gpg("--with-colons", "-k", address).split("fpr:")[1].split("\n")[0].strip(":")
        return SimpleNamespace(fingerprint=fingerprint, id=fingerprint[-16:], text=gpg("--armor", "--export", address))

    old = make("old@example.test", "--faked-system-time", "20200101T000000", expiry="1y")
    gpg("--quick-set-expire", old.fingerprint, "never")
    old.renewed = gpg("--armor", "--export", old.id)
    return SimpleNamespace(home=home, ann=make("ann@example.test"), bob=make("bob@example.test"), old=old)


def test_present_and_absent(site, keys):
    where = {"gnupghome": site.root / "home", "keyring": site.out / "ring.gpg"}
    site.write("salt/both.asc", keys.ann.text + keys.bob.text)
    sources = ["salt://missing.asc", "salt://both.asc"]
    preview, applied = site.converge(
        "gpg.present", keys.ann.id, source=sources, skip_keyserver=True, trust="marginally", **where
    )
    assert preview["changes"] == applied["changes"] == {keys.ann.id: {"added": True, "trust": "marginally"}}
    [key] = site.call("gpg.list_keys", **where)
    assert (key["uids"], key["ownerTrust"]) == (["ann@example.test"], "Marginally Trusted")
    _, applied = site.converge("gpg.absent", keys.ann.fingerprint, keyring_absent_if_empty=True, **where)
    assert applied["changes"] == {"deleted": [keys.ann.fingerprint], "removed": str(where["keyring"])}


def test_an_expired_key_is_renewed(site, keys):
    home = site.root / "home"
    assert "is expired though" in site.state("gpg.present", keys.old.id, text=keys.old.text, gnupghome=home)["comment"]
    _, applied = site.converge("gpg.present", keys.old.id, text=keys.old.renewed, gnupghome=home)
    assert applied["changes"] == {keys.old.id: {"refresh": True}}
    assert "did not contain" in site.state("gpg.present", keys.bob.id, text=keys.ann.text, gnupghome=home)["comment"]


def test_a_key_server_and_another_user(site, keys):
    class Server(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            listing = f"info:1:1\npub:{keys.bob.id}:22:255:1700000000::\nuid:Bob%3A B:::\n"
            self.send_response(200)
            self.end_headers()
            self.wfile.write((listing if "op=index" in self.path else keys.bob.text).encode())

    home = Path(tempfile.mkdtemp())
    subprocess.run(["useradd", "-d", home, "keeper"], check=True)
    subprocess.run(["chown", "keeper", home], check=True)
    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        arguments = {"keyserver": f"hkp://127.0.0.1:{server.server_port}", "user": "keeper"}
        site.converge("gpg.present", keys.bob.id, **arguments)
        assert site.call("gpg.search_keys", "bob", **arguments)[0]["uids"] == ["Bob: B"]
        server.shutdown()
    assert (home / ".gnupg/pubring.kbx").owner() == "keeper"


def test_sign_and_verify(site, keys):
    signed = site.call("gpg.sign", keyid=keys.ann.id, text="hello", gnupghome=keys.home)
    assert site.call("gpg.verify", text=signed, gnupghome=keys.home)["username"] == "ann@example.test"
    assert site.call("gpg.verify", text=signed.replace("hello", "jello"), gnupghome=keys.home)["res"] is False
    both = [keys.ann.fingerprint, keys.bob.fingerprint]
    assert site.call("gpg.verify", text=signed, signed_by_any=both, gnupghome=keys.home)["res"] is True
    assert site.call("gpg.verify", text=signed, signed_by_all=both, gnupghome=keys.home)["res"] is False


def test_a_key_with_a_passphrase(site):
    site.set_pillar({"gpg_passphrase": "open sesame"})
    where = {"gnupghome": Path(tempfile.mkdtemp())}
    # gpg will not use a new key once the clock has been set back, and now and then finds one in the extended format
    # corrupt.
    (where["gnupghome"] / "gpg.conf").write_text("faked-system-time 20240101T000000!\n")
    (where["gnupghome"] / "gpg-agent.conf").write_text("s2k-count 65536\ndisable-extended-key-format\n")
    assert (key := site.call("gpg.create_key", use_passphrase=True, **where)["fingerprint"])
    assert (secret := site.call("gpg.encrypt", recipients=key, text="hello", bare=True, **where))
    assert site.call("gpg.decrypt", text=secret, **where)["res"] is False
    site.call("gpg.decrypt", text=secret, use_passphrase=True, output=site.out / "plain", **where)
    assert ((site.out / "plain").read_text(), (site.out / "plain").stat().st_mode & 0o777) == ("hello", 0o600)
    assert "PRIVATE KEY" in site.call("gpg.export_key", key, secret=True, use_passphrase=True, bare=True, **where)
    assert site.call("gpg.delete_key", fingerprint=key, **where)["res"] is False
    assert site.call("gpg.delete_key", fingerprint=key, delete_secret=True, **where)["res"] is True
    assert site.call("gpg.get_secret_key", fingerprint=key, **where) is False
