"""The keys of other hosts, from a real SSH server and checked with ssh-keygen."""

import socket
import subprocess

import pytest
from conftest import wait_for

KEY = "AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
OTHER_KEY = KEY[:-4] + "AAAA"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sshd")
    options = []
    for kind in ("ed25519", "ecdsa"):
        subprocess.run(["dropbearkey", "-t", kind, "-f", folder / kind], check=True, capture_output=True)
        options += ["-r", folder / kind]
    with subprocess.Popen(["dropbear", "-F", "-p", "127.0.0.1:2222", "-P", folder / "pid", *options]) as process:

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", 2222)) == 0

        wait_for(listens)
        yield {"port": 2222}
        process.kill()


def found_by_ssh(path, host):
    lines = subprocess.run(["ssh-keygen", "-F", host, "-f", path], capture_output=True, text=True, check=False).stdout
    return sorted(line.split()[1] for line in lines.splitlines() if not line.startswith("#"))


@pytest.mark.parametrize("is_hashed", [True, False])
def test_keys_come_from_the_server(site, server, is_hashed):
    path = site.out / "known"
    site.converge("ssh_known_hosts.present", "127.0.0.1", config=path, hash_known_hosts=is_hashed, **server)
    assert found_by_ssh(path, "[127.0.0.1]:2222") == ["ecdsa-sha2-nistp256", "ssh-ed25519"]
    assert ("127.0.0.1" not in path.read_text()) == is_hashed
    site.converge("ssh_known_hosts.absent", "127.0.0.1", config=path, **server)
    assert path.read_text() == ""


def test_a_fingerprint_lets_in_only_its_own_key(site, server):
    path = site.out / "known"
    [offered] = site.call("ssh.recv_known_host_entries", "127.0.0.1", enc="ed25519", **server)
    wrong = site.state("ssh_known_hosts.present", "127.0.0.1", config=path, fingerprint="aa:bb", **server)
    assert (wrong["result"], path.exists()) == (False, False)
    site.converge("ssh_known_hosts.present", "127.0.0.1", config=path, fingerprint=offered["fingerprint"], **server)
    assert found_by_ssh(path, "[127.0.0.1]:2222") == ["ssh-ed25519"]


def test_a_new_key_replaces_only_that_hosts_old_one(site):
    kept = f"# note\n*.example ssh-ed25519 {KEY}\n@revoked a.example ssh-ed25519 {KEY}\n"
    path = site.write("out/known", kept + f"a.example,b.example ssh-ed25519 {KEY} why\r\n")
    wanted = {"config": path, "key": OTHER_KEY, "enc": "ssh-ed25519", "hash_known_hosts": False}
    preview, _ = site.converge("ssh_known_hosts.present", "a.example", **wanted)
    assert "is set to be updated" in preview["comment"]
    assert path.read_text() == kept + f"b.example ssh-ed25519 {KEY} why\na.example ssh-ed25519 {OTHER_KEY}\n"
    site.call("ssh.hash_known_hosts", config=path)
    assert "b.example" not in path.read_text()
    assert site.call("ssh.check_known_host", hostname="b.example", key=KEY, config=path) == "exists"
    assert site.state("ssh_known_hosts.present", "a.example\nevil", **wanted)["result"] is False


def test_a_machines_and_a_users_own_keys(site):
    for name, passphrase in {"ssh_host_ed25519_key": "", "locked": "passphrase"}.items():
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", site.out / name], check=True)
        assert site.call("ssh.key_is_encrypted", site.out / name) is bool(passphrase)
    assert list(site.call("ssh.host_keys", site.out, private=False)) == ["ed25519.pub"]
    assert list(site.call("ssh.user_keys", "root", pubfile=site.out / "locked.pub", prvfile=False)["root"]) == [
        "locked.pub"
    ]


def test_exactly_these_keys_are_authorized(site):
    path = site.write("out/keys", f"ssh-ed25519 {OTHER_KEY} old\n")
    where = {"user": "root", "config": path}
    assert site.state("ssh_auth.manage", "keys", ssh_keys=["not-base64!"], **where)["result"] is False
    assert list(site.call("ssh.auth_keys", **where)) == [OTHER_KEY]
    preview, applied = site.converge("ssh_auth.manage", "keys", ssh_keys=[f"ssh-ed25519 {KEY} new"], **where)
    assert (preview["result"], applied["changes"]) == (None, {KEY: "New", OTHER_KEY: "Key removed"})
    site.write("salt/more", f'from="10.0.0.1" ssh-ed25519 {OTHER_KEY}')
    assert site.call("ssh.check_key_file", source="salt://more", **where) == {OTHER_KEY: "add"}
    assert site.call("ssh.set_auth_key_from_file", source="salt://more", **where) == "new"
    assert site.call("ssh.auth_keys", **where)[OTHER_KEY]["options"] == ['from="10.0.0.1"']
    assert site.call("ssh.rm_auth_key_from_file", source="salt://more", **where) == "Key removed"


def test_a_key_wins_over_a_fingerprint(site):
    both = {"key": "AAAAB3NzaC1yc2E=", "enc": "ssh-rsa", "fingerprint": "16:27", "config": site.out / "known"}
    preview, _ = site.converge("ssh_known_hosts.present", "git.example.test", **both)
    assert "not both" in preview["comment"]
    assert "AAAAB3NzaC1yc2E=" in (site.out / "known").read_text()
