"""Keys, and what a peer cannot do."""

import contextlib
import resource
import socket
import struct
import subprocess

import msgpack
import pytest
from conftest import wait_for

from fleet import RawMinion

NO_GRAINS = {"grains": {}}


def keys(fleet):
    return {group: ids for group, ids in fleet.master.data("brine-key").items() if ids}


def test_the_life_of_a_key(fleet):
    fleet.start(auto_accept=False)
    a, b = fleet.add_minion("a").start(), fleet.add_minion("b").start()
    wait_for(lambda: keys(fleet) == {"minions_pre": ["a", "b"]})
    assert "waiting for it to be accepted" in a.run("brine-call", "test.ping").stderr
    assert "Key for minion a accepted." in fleet.key("-A")
    fleet.wait_until_present(a, b)

    job = fleet.in_background("b", "test.sleep", "0.3")
    fleet.key("-d", "a")
    assert fleet.runner("manage.present") == ["b"]
    assert job.wait() == 0
    assert "waiting for it to be accepted" in a.run("brine-call", "pillar.items").stderr
    fleet.key("-r", "a")
    assert a.process.wait(20) == 77
    assert "No connection" not in b.log()


def test_preseeding_and_the_masters_fingerprint(fleet):
    fleet.start(auto_accept=False)
    minion = fleet.add_minion("a", master_finger="00:11")
    (minion.pki / "minion.pem").unlink()
    fleet.key("--gen-keys=minion", f"--gen-keys-dir={minion.pki}")
    (fleet.master.pki / "minions/a").write_bytes((minion.pki / "minion.pub").read_bytes().replace(b"\n", b"\r\n"))
    assert "master_finger" in minion.run("brine-call", "test.ping").stderr
    public = subprocess.check_output(["openssl", "pkey", "-pubout", "-in", fleet.master.pki / "master.pem"])
    (fleet.master.pki / "master.pub").write_bytes(public)
    minion.configure(master_finger=fleet.master.data("brine-key", "-F")["local"]["master.pub"])
    assert minion.call("key.finger_master") == minion.config["master_finger"]
    assert minion.call("key.finger") == fleet.master.data("brine-key", "-f", "a")["minions"]["a"]


def test_a_minion_refuses_a_master_with_another_key(fleet):
    [minion] = fleet.start("a")
    fleet.master.kill()
    fleet.master = fleet.add_master("impostor").start()
    wait_for(lambda: "The master's key is not the one" in minion.log())
    assert fleet.runner("manage.present") == []


def test_signing_automatically(fleet):
    fleet.write("grains/serial", "# known\nX1\n")
    lists = {"autosign_file": fleet.write("sign", "web*"), "autoreject_file": fleet.write("reject", r"web\d")}
    lists["autosign_grains_dir"] = fleet.root / "grains"
    fleet.start(auto_accept=False, **{option: str(path) for option, path in lists.items()})
    (fleet.master.pki / "minions_autosign/ticket").touch()
    names = ["weba", "web1", "ticket", "db\nserial=X1", "other\nserial=X2"]
    assert [RawMinion(fleet, name).verdict for name in names] == ["accepted", "rejected", *["accepted"] * 2, "pending"]


def test_nobody_can_pose_as_another(fleet):
    fleet.write("pillar/top.sls", "base: {a: [secret], '*': [own]}")
    fleet.write("pillar/secret.sls", "secret: plum")
    fleet.write("pillar/own.sls", "for: {{ grains.id }}")
    fleet.start("a")
    assert RawMinion(fleet, "a").verdict == "denied"
    rogue = RawMinion(fleet, "rogue")
    assert rogue.ask("pillar", {"grains": {"id": "a"}}, id="a", minion="a") == {"for": "rogue"}
    rogue.ask("mine_set", "forged", name="x", id="a", minion="a")
    assert fleet.runner("mine.get", "*", "x") == {"rogue": "forged"}

    rogue.send({"op": "attend", "jobs": [], "heartbeat": 10.0})
    job = fleet.send("a", "test.sleep", "0.3")
    rogue.send({"op": "return", "jid": job, "id": "a", "retcode": 0, "out": "nested"}, msgpack.packb("forged"))
    assert rogue.receive()[0]["op"] == "stored", "the job must not have been sent to it"
    wait_for(lambda: fleet.runner("jobs.lookup_jid", job) == {"a": True})


def test_an_unreadable_return_spoils_no_other(fleet):
    [minion] = fleet.start("a")
    rogue = RawMinion(fleet, "rogue")
    rogue.send({"op": "attend", "jobs": [], "heartbeat": 10.0})
    rogue.send({"op": "mine_set", "name": "x"}, b"\xc1")
    rogue.receive()
    job = fleet.send("*", "test.ping")
    rogue.send({"op": "return", "jid": job, "retcode": 0, "out": "highstate"}, b"\xc1")
    wait_for(lambda: len(fleet.runner("jobs.lookup_jid", job)) == 2)
    assert fleet.runner("jobs.lookup_jid", job)["a"] is True
    assert minion.call("mine.get", "*", "x") == {}


def test_the_masters_events_cannot_be_forged(fleet):
    fleet.start()
    rogue = RawMinion(fleet, "rogue")
    for tag in ("salt/job/1/ret/a", "salt/auth", "salt/key", "salt/minion/a/start", "salt/beacon/a/x", "a\nsalt/key"):
        assert "Permission denied" in rogue.ask("event", tag=tag)
    assert rogue.ask("event", tag="salt/beacon/rogue/x") is True


def test_nothing_outside_the_file_roots_is_served(fleet):
    fleet.write("salt/base/inside", "public")
    secret = fleet.write("pillar/secret", "plum")
    roots = {"__env__": [f"{fleet.root}/salt/__env__"]}
    fleet.start(file_roots=roots)
    rogue = RawMinion(fleet, "rogue")
    assert rogue.ask("file", saltenv="base", path="inside", offset=0)["data"] == b"public"
    for saltenv, path in [("base", "../../pillar/secret"), ("base", str(secret)), ("../pillar", "secret")]:
        assert rogue.ask("file", saltenv=saltenv, path=path, offset=0) is None
        assert rogue.ask("list", saltenv=saltenv, path=path.removesuffix("secret"))["files"] == []
    assert "cannot be the name" in rogue.ask("pillar", NO_GRAINS, pillarenv="../salt")


def frame(head, body=b""):
    packed = head if isinstance(head, bytes) else msgpack.packb(head)
    return struct.pack(">II", len(packed), len(body)) + packed + body


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        (None, frame(b"", b"../../escape")),
        (None, frame(b"", b"")),
        (None, frame({"op": "pillar"})),
        (None, struct.pack(">II", 0, 5000)),
        ("pending", frame(b"", b"known")),
        ("pending", frame({"op": "environments"})),
        ("known", frame(b"\xc1\xc1")),
        ("known", frame(b"\x91" * 5000 + b"\x01")),
        ("known", frame(b"\xdd\xff\xff\xff\xff")),
        ("known", struct.pack(">II", 2 << 20, 0)),
        ("known", struct.pack(">II", 0, 1 << 30)),
        ("known", frame({"op": "nosuch"})),
        ("known", frame({"op": "file", "path": 7})),
        ("known", frame({"op": "pillar"}, b"junk")),
        ("known", frame({"op": "return", "jid": "../x", "retcode": 0, "out": "nested"})),
        ("known", frame({"op": "publish", "job": {"tgt": "*", "fun": "test.ping"}})),
        ("known", frame({"op": "subscribe"})),
        ("known", frame({"op": "cached", "kind": "pillar", "tgt": "*"})),
        ("known", frame({"op": "attend", "jobs": [], "heartbeat": 0.1}) + b"\0\0\0\x09"),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_a_bad_message_ends_that_one_connection(fleet, name, sent):
    [minion] = fleet.start("good", auto_accept=False, autosign_file=str(fleet.write("sign", "good\nknown")))
    rogue = RawMinion(fleet, name)
    rogue.socket.sendall(sent)
    assert rogue.receive() is None
    assert fleet.returns("good", "test.ping") == {"good": True}
    assert not minion.log()
    assert not list(fleet.root.rglob("escape"))


def test_strangers_are_dropped(fleet):
    fleet.start()
    with (
        socket.create_connection(("127.0.0.1", 4506), 20) as plain,
        socket.create_connection(("127.0.0.1", 4506), 20) as slow,
    ):
        plain.sendall(b"GET / HTTP/1.0\r\n\r\n")
        slow.sendall(b"\x16\x03\x01")
        fleet.join(fleet.add_minion("a"))
        assert len(slow.recv(100)) < 10
    old = ["openssl", "s_client", "-tls1_2", "-connect", "127.0.0.1:4506"]
    assert subprocess.run(old, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode != 0


def test_local_users_need_publisher_acl(fleet):
    for folder in (fleet.root, *fleet.root.parents[:-2]):
        folder.chmod(0o755)
    acl = {"nobody": ["test.ping", {"a": ["test.echo"]}]}
    fleet.start("a", "b", publisher_acl=acl, publisher_acl_blacklist={"modules": ["cmd.*"]})
    copy = fleet.out / "brine"
    copy.write_bytes(fleet.master.command("brine")[0].read_bytes())
    copy.chmod(0o755)

    def is_denied(user, *words):
        return "Permission denied: the master's" in fleet.brine(*words, user=user, executable=copy).stderr

    assert fleet.brine("*", "test.ping", user="nobody", executable=copy).returncode == 0
    assert not is_denied("nobody", "a", "test.echo", "hi")
    assert is_denied("nobody", "*", "test.echo", "hi")
    assert is_denied("nobody", "a", "test.ping,file.touch", f",{fleet.out}/f")
    assert is_denied("daemon", "a", "test.ping")
    assert is_denied("root", "a", "cmd.run", "true")


def test_a_crowd_does_not_push_out_a_handshake_that_has_just_begun(fleet):
    fleet.start()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    first = RawMinion(fleet, None)
    with contextlib.ExitStack() as crowd:
        for _ in range(1100):
            crowd.enter_context(socket.create_connection(("127.0.0.1", 4506))).send(b"\x16")
        first.send(None, b"web")
        assert first.receive()[0]["op"] == "accepted"
