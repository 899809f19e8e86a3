"""Keys, and what a peer cannot do."""

import contextlib
import http.server
import re
import resource
import socket
import ssl
import struct
import subprocess
import threading
from pathlib import Path

import msgpack
import pytest
from conftest import CHECKOUT, wait_for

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


def test_a_minions_words_reach_no_shell_on_the_master(fleet):
    fleet.start(ext_pillar=[{"cmd_yaml": f"cd {fleet.out}; echo 'for: %s'"}])
    plain = RawMinion(fleet, "plain")
    assert plain.ask("pillar", NO_GRAINS) == {"for": "plain"}
    for name in ("a';touch run;'", "a'$(touch run)'", "a'`touch run`'"):
        assert list(RawMinion(fleet, name).ask("pillar", NO_GRAINS)) == ["_errors"]
    for source in ({"cmd_yaml": f"touch {fleet.out}/run"}, {"git": [f"main {fleet.out}"]}):
        assert "does not list" in plain.ask("pillar", NO_GRAINS | {"on_demand": source})
    assert not list(fleet.out.iterdir())


def test_a_minions_data_is_not_run_on_the_master(fleet):
    fleet.write("pillar/top.sls", "base: {'*': [echo]}")
    fleet.write("pillar/echo.sls", "grain: {{ grains.word }}\ngiven: {{ pillar.word | json }}")
    fleet.start()
    rogue = RawMinion(fleet, "rogue")

    def pillar_with(word):
        return rogue.ask("pillar", {"grains": {"word": word}, "overrides": {"word": word}})

    template = f"x{{{{ salt.file.touch('{fleet.out}/run') }}}}"
    assert pillar_with(template) == dict.fromkeys(["grain", "given", "word"], template)
    assert "_errors" in pillar_with(f"!!python/object/apply:os.mkdir [{fleet.out}/run]")
    assert not list(fleet.out.iterdir())


def test_a_new_key_inherits_nothing_from_the_last_under_its_id(fleet):
    fleet.start()
    first = RawMinion(fleet, "web")
    first.ask("pillar", {"grains": {"role": "first"}})
    first.ask("mine_set", "old", name="x")
    assert fleet.runner("cache.grains", "web")["web"]["role"] == "first"
    fleet.key("-d", "web")
    assert first.receive() is None
    second = RawMinion(fleet, "web")
    assert second.ask("mine_get", tgt="*", tgt_type="glob", names=["x"]) in ({}, {"x": {}})
    assert not fleet.runner("cache.grains", "web").get("web")
    assert RawMinion(fleet, "web", first.key).verdict == "denied"


def test_a_minion_can_claim_a_grain_but_not_a_place_in_a_list(fleet):
    fleet.write("pillar/top.sls", "base: {'G@role:db': [claimed], databases: [match: nodegroup, listed]}")
    for name in ("claimed", "listed"):
        fleet.write(f"pillar/{name}.sls", f"{name}: true")
    fleet.start(nodegroups={"databases": "L@db1"})
    assert RawMinion(fleet, "rogue").ask("pillar", {"grains": {"role": "db", "id": "db1"}}) == {"claimed": True}


def test_the_master_checks_the_certificate_of_a_pillar_source(fleet):
    request = "-newkey ed25519 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", "req", "-x509", *request.split()], cwd=fleet.out, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(fleet.out / "cert", fleet.out / "key")
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        fleet.start(ext_pillar=[{"http_json": {"url": f"https://127.0.0.1:{server.server_port}/"}}])
        assert "_errors" in RawMinion(fleet, "a").ask("pillar", NO_GRAINS)
    assert "CERTIFICATE_VERIFY_FAILED" in fleet.master.log()


def test_what_the_daemons_keep_is_closed_to_other_users(fleet):
    fleet.write("pillar/top.sls", "base: {'*': [data]}")
    fleet.write("pillar/data.sls", "fruit: plum")
    fleet.write("salt/script", "#!/bin/sh\n# plum\nstat -c '%a %n' $0")
    fleet.write("salt/main.sls", f"{fleet.out}/f: {{file.managed: [contents_pillar: fruit, mode: 600]}}")
    fleet.write("out/f", "an older plum").chmod(0o600)
    careless = ["sh", "-c", 'umask 0; exec "$@"', "sh"]
    fleet.master = fleet.add_master()
    minion = fleet.add_minion("a", careless)
    fleet.master.launcher = careless
    for node in fleet.nodes:
        for key in node.pki.iterdir():
            key.unlink()
    fleet.master.start()
    fleet.join(minion)
    assert fleet.brine("a", "state.apply", "main").returncode == 0
    scripts = [fleet.returns("a", "cmd.script", "salt://script")["a"]["stdout"].split() for _ in range(2)]
    assert ([mode[1:] for mode, _ in scripts], scripts[0] == scripts[1]) == (["00", "00"], False)

    def is_open(path, bit):
        folders = [folder for folder in path.parents if fleet.root in folder.parents]
        return path.stat().st_mode & bit and all(folder.stat().st_mode & 0o001 for folder in folders)

    made = [path for node in fleet.nodes for path in (*node.root.glob("var/**/*"), *node.pki.rglob("*"))]
    private = [path for path in made if path.is_file() and re.search(b"plum|PRIVATE KEY", path.read_bytes())]
    assert len(private) >= 4
    assert [path for path in private if is_open(path, 0o004)] == []
    assert [str(path) for path in made if is_open(path, 0o002)] == []


def test_the_master_needs_no_privileges(fleet):
    for folder in (fleet.root, *fleet.root.parents[:-2]):
        folder.chmod(0o755)
    fleet.write("pillar/top.sls", "base: {'*': [data]}")
    fleet.write("pillar/data.sls", "user: {{ salt.cmd.run('id -un', cwd='/') }}")
    fleet.master = fleet.add_master(user="nobody")
    subprocess.run(["chown", "-R", "nobody", fleet.master.root], check=True)
    fleet.master.start()
    fleet.join(fleet.add_minion("a"))
    assert fleet.returns("a", "pillar.items") == {"a": {"user": "nobody"}}
    status = Path(f"/proc/{fleet.master.process.pid}/status").read_text()
    assert re.search(r"Uid:(\t65534){4}\n.*CapPrm:\t0+\n", status, re.DOTALL)


@pytest.mark.parametrize("program", ["bin/brine", "lib/brine/agent-*"])
def test_the_programs_are_hardened(program):
    [path] = (CHECKOUT / "build").glob(program)
    headers = subprocess.check_output(["readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", path], text=True)
    wanted = ["Flags: NOW PIE", "GNU_RELRO", r"GNU_STACK .* RW  "]
    if "INTERP" in headers:  # The agent is static and stripped, and is made of the same objects.
        wanted += ["__stack_chk_fail", "__memcpy_chk"]
    assert [mark for mark in wanted if not re.search(mark, headers)] == []
    assert not re.search("TEXTREL| RWE ", headers)
