"""Salt's channel, against hand-made peers. tests/interop has the real ones."""

import contextlib
import hashlib
import json
import os
import signal
import socket
import struct
import time

import msgpack
import pytest
from conftest import wait_for
from salt_wire import ALGORITHMS, BAD_LOAD, Key, StockMaster, StockMinion, new_nonce, new_shared_key

from fleet import RawMinion

GREETING = b"\xff" + bytes(8) + b"\x7f\x03\x01NULL".ljust(55, b"\0") + b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03REQ"
ECHO = {"fun": "test.echo", "arg": ["hi"], "tgt": "*", "tgt_type": "glob", "ret": "", "tmo": 5}


@pytest.fixture
def stock(fleet):
    """Makes stock minions."""
    made = []

    def make(name, key=None):
        made.append(StockMinion(fleet, name, key))
        return made[-1]

    yield make
    for minion in made:
        minion.close()


@pytest.fixture
def attending(fleet, stock):
    """Starts a master, and gives stock minions that take its jobs."""

    def start(*names, **options):
        fleet.start(**options)
        minions = [stock(name) for name in names]
        for minion in minions:
            minion.attend(role=minion.name)
        return minions

    return start


def is_cut_off(data, port=4506):
    with socket.create_connection(("127.0.0.1", port), timeout=5) as peer:
        peer.sendall(data)
        try:
            while peer.recv(4096):
                pass
        except ConnectionResetError:
            pass
        except TimeoutError:
            return False
    return True


def long_frame(size):
    return GREETING + b"\x01\x00\x02" + struct.pack(">Q", size)


def test_without_a_session_only_signing_in_and_ping_are_served(fleet, stock):
    fleet.start()
    stranger = stock("stranger")
    assert stranger.clear({"cmd": "ping"}) == {"cmd": "ping"}
    for cmd in ("publish", "runner", "wheel", "mk_token", "_prep_auth_info", "_send_pub", "_file_envs", "_pillar"):
        assert stranger.clear({"cmd": cmd, "id": "stranger"}) == BAD_LOAD
    assert stranger.ask("_file_envs", key=new_shared_key()) == BAD_LOAD
    assert not os.listdir(fleet.master.pki / "minions")


def test_a_strangers_size_depth_and_rate_are_limited(fleet, stock):
    fleet.start()
    stranger = stock("stranger")
    clear = b"\x83\xa3enc\xa5clear\xa7version\x03\xa4load"
    deep = clear + b"\x82\xa3cmd\xa4ping\xa1x" + b"\x91" * 100 + b"\0"
    for message in (b"", b"\xc1", b"\x90", clear + b"\xdd\xff\xff\xff\xff", deep):
        assert stranger.exchange(message) == BAD_LOAD
    assert stranger.clear({"cmd": "ping", "filler": "x" * 9000}) == BAD_LOAD
    assert is_cut_off(long_frame(257 << 20))
    assert is_cut_off(long_frame(1000), port=4505)
    assert is_cut_off(GREETING + b"\x01\x00" * 3)
    assert is_cut_off(GREETING[:64] + b"\x00\x01x")
    with socket.create_connection(("127.0.0.1", 4506)) as one, socket.create_connection(("127.0.0.1", 4506)) as two:
        for peer in (one, two):
            peer.sendall(long_frame(64 << 20))
            assert peer.recv(1) == b"\xff"
        assert is_cut_off(long_frame(1 << 20))
        started = time.monotonic()
        assert all("session" in stranger.sign_in() for _ in range(3))
        assert time.monotonic() - started > 0.45


def test_signing_in(fleet, stock):
    fleet.start(auto_accept=False)
    minion = stock("web")
    assert minion.sign_in() == {"ret": True}
    fleet.key("-a", "web")
    assert stock("web").sign_in() == {"ret": False}
    assert stock("../web").sign_in() == {"ret": False}
    assert minion.sign_in(enc_algo="none")["load"] == {"ret": "bad enc algo"}
    assert stock("web", minion.key.path).sign_in(nonce="bytes of my choosing, to be signed") == BAD_LOAD
    assert minion.sign_in()["publish_port"] == 4505
    assert sorted(path.parent.name for path in fleet.master.pki.glob("*/web")) == ["minions", "minions_denied"]


def test_sign_ins_at_once_get_their_own_answers_though_others_hang_up(fleet, stock):
    fleet.start()
    minion = stock("web")
    with contextlib.ExitStack() as stack:
        peers = {
            new_nonce(): stack.enter_context(socket.create_connection(("127.0.0.1", 4506), timeout=10))
            for _ in range(60)
        }
        for nonce, peer in peers.items():
            load = {"cmd": "_auth", "id": "web", "nonce": nonce, "pub": minion.key.pem} | ALGORITHMS
            request = msgpack.packb({"enc": "clear", "version": 3, "load": load})
            peer.sendall(long_frame(len(request)) + request)
        for nonce in list(peers)[1::2]:
            peers.pop(nonce).close()
        for nonce, peer in peers.items():
            heard = b""
            while nonce.encode() not in heard:
                more = peer.recv(4096)
                assert more
                heard += more
    assert "session" in minion.sign_in()


def test_only_version_3_and_the_sessions_key_are_accepted(attending):
    [minion] = attending("web")
    assert minion.ask("_file_envs") == ["base"]
    for version in (2, 4, None, "3"):
        assert minion.exchange(minion.request("_file_envs") | {"version": version}) == BAD_LOAD
        assert minion.clear({"cmd": "ping"}, version) == BAD_LOAD
    assert minion.ask("_file_envs", key=minion.fleet_key) == BAD_LOAD


def test_a_request_must_prove_its_sender(attending):
    web, db = attending("web", "db")
    for outer in ("db", "../web", "nobody", None):
        assert web.exchange(web.request("_file_envs") | {"id": outer}) == BAD_LOAD
    request = web.request("_file_envs")
    assert web.exchange(request | {"load": request["load"][:-1] + bytes([request["load"][-1] ^ 1])}) == BAD_LOAD
    for changes in ({"id": "db"}, {"tok": db.token}, {"tok": ""}, {"nonce": None}):
        assert web.ask("_file_envs", **changes) == BAD_LOAD


def test_removing_a_key_drops_its_session_and_rotates_the_fleets(fleet, attending):
    web, db = attending("web", "db")
    fleet.key("-d", "db")
    assert db.ask("_file_envs") == BAD_LOAD
    fleet.send("*", "test.ping")
    assert web.next_job()["fun"] == "test.ping"
    assert web.fleet_key != db.fleet_key


def test_identity_comes_from_the_session(fleet, attending):
    fleet.write("pillar/top.sls", "base: {'*': [own]}")
    fleet.write("pillar/own.sls", "name: {{ grains.id }} {{ opts.id }}")
    classify = fleet.write("classify", '#!/bin/sh\necho "classes: [$1]"')
    classify.chmod(0o755)
    [web] = attending("web", master_tops={"ext_nodes": str(classify)})
    assert web.ask("_pillar", grains={"id": "db"}) == {"name": "web web"}
    assert web.ask("_master_tops", opts={"id": "db", "grains": {"id": "db"}}) == {"base": ["web"]}


def test_returns_are_taken_only_from_a_jobs_targets_and_once(fleet, attending):
    web, db = attending("web", "db")
    job_id = fleet.send("web", "test.ping")
    job = web.next_job()
    db.answer(job, "not a target")
    db.answer(job, "as a resource", resource_id="web")
    web.answer(job, "for a resource", resource_id="db")
    assert db.ask("_syndic_return", jid=job_id, load={}, **{"return": {"web": {"return": "as a syndic"}}}) == {}
    web.answer(job, msgpack.ExtType(78, b"20200102T03:04:05.000006"))
    web.answer(job, "again")
    assert fleet.runner("jobs.lookup_jid", job_id) == {"web": "2020-01-02 03:04:05.000006"}
    assert list(fleet.runner("jobs.list_jobs")) == [job_id]


def test_only_the_publisher_gets_a_peer_jobs_returns(attending):
    web, db = attending("web", "db", peer={"web": ["test.echo"]})
    published = web.ask("minion_pub", **ECHO | {"tgt": "db"})
    assert published["minions"] == ["db"]
    db.answer(db.next_job(), "hi")
    wait_for(lambda: web.ask("pub_ret", jid=published["jid"]) == {"db": {"ret": "hi"}})
    assert db.ask("pub_ret", jid=published["jid"]) == {}


def test_the_masters_tags_are_refused_in_every_form(fleet, attending):
    [web] = attending("web")
    events = fleet.listen()
    for tag in ("salt/auth", "salt/job/20300101000000000000/ret/db", "salt/minion/db/start", "salt/beacon/db/x/"):
        head, _, rest = tag.partition("/")
        web.ask("_minion_event", tag=tag, data={})
        web.ask("_minion_event", events=[{"tag": tag, "data": {}}])
        web.ask("_minion_event", events=[{"tag": rest, "data": {}}], pretag=head)
    web.ask("_minion_event", events=[{"tag": "salt/beacon/web/load/", "data": {"id": "db"}}])
    web.ask("_minion_event", tag="last", data={})
    assert not {"tok", "nonce"} & set(events.first("last"))
    assert [(tag, data["id"]) for tag, data in events.events if tag != "poke" and not tag.startswith("salt/run/")] == [
        ("salt/beacon/web/load/", "web"),
        ("last", "web"),
    ]


def test_a_replay_changes_nothing(fleet, attending):
    [web] = attending("web")
    old_mine = web.request("_mine", data={"ip": "old"})
    web.exchange(old_mine)
    web.ask("_mine", data={"ip": "new"})
    assert web.exchange(old_mine) == BAD_LOAD
    assert web.ask("_mine_get", tgt="*", fun="ip") == {"web": "new"}
    old_pillar, nonce = web.request("_pillar", grains={"role": "old"}), web.nonce
    web.exchange(old_pillar)
    web.ask("_pillar", grains={"role": "new"})
    web.nonce = nonce
    assert web.open(web.exchange(old_pillar)) == {}
    assert fleet.runner("cache.grains", "web")["web"]["role"] == "new"


def test_paths_stay_below_their_roots(fleet, attending):
    secret = fleet.write("secret", "hush")
    served = fleet.write("salt/sub/served", "x" * 600_000)
    [web] = attending("web", file_recv=True, file_roots={"__env__": [f"{fleet.root}/__env__"]})
    for path, saltenv in [("../secret", "salt"), (str(secret), "salt"), ("secret", ".."), ("x\0", "salt")]:
        assert web.ask("_serve_file", path=path, saltenv=saltenv, loc=0) == {"data": "", "dest": ""}
        assert web.ask("_file_hash", path=path, saltenv=saltenv) == ""
        assert web.ask("_file_find", path=path, saltenv=saltenv) == {"path": "", "rel": ""}
    assert web.ask("_file_list", saltenv="salt", prefix="../") == []
    assert web.ask("_file_list", saltenv="salt", prefix="sub/se") == ["sub/served"]
    assert (
        web.ask("_file_hash", path="sub/served?saltenv=salt")["hsum"] == hashlib.sha256(served.read_bytes()).hexdigest()
    )
    assert web.ask("_file_recv", path=["..", "..", "out"], size=1, loc=0, data="x") is False
    assert "_errors" in web.ask("_pillar", grains={}, pillarenv="../x")
    assert "could not" in web.answer({"jid": "../job", "fun": "test.ping"}, True)


def test_what_is_not_configured_is_denied(fleet, attending):
    [web] = attending("web")
    assert web.ask("minion_pub", **ECHO) == {}
    assert "denied" in web.ask("minion_runner", fun="test.arg", arg=[])
    assert web.ask("_file_recv", path=["file"], size=1, loc=0, data="x") is False
    assert (
        "on_demand_ext_pillar" in web.ask("_pillar", grains={}, ext={"cmd_yaml": f"touch {fleet.out}/x"})["_errors"][0]
    )
    assert (fleet.runner("jobs.list_jobs"), os.listdir(fleet.out)) == ({}, [])


def test_both_kinds_of_minion_share_jobs_and_the_mine(fleet, attending, stock):
    old, other = attending("old", "other")
    filtering = stock("filtering")
    filtering.attend(topic=b"broadcast", role="old")
    fleet.join(fleet.add_minion("new", grains={"role": "old"}, mine_functions={"test.true": []}))
    old.ask("_mine", data={"test.true": {"__saltmine_acl__": 1, "__data__": 1, "allow_tgt": "o*"}})
    assert other.ask("_mine_get", tgt="*", fun=["test.true"]) == {"test.true": {"new": True, "old": 1}}
    assert filtering.ask("_mine_get", tgt="*", fun="test.true") == {"new": True}
    with fleet.in_background("--static", "--out=json", "-G", "role:old", "test.echo", "hi") as command:
        for minion in (old, filtering):
            job = minion.next_job()
            assert (job["tgt"], job["tgt_type"]) == (["filtering", "old"], "list")
            minion.answer(job, "hi")
        assert json.load(command.stdout) == dict.fromkeys(["filtering", "new", "old"], "hi")
    assert not other.jobs.poll(0)
    other.jobs.close()
    wait_for(lambda: fleet.runner("manage.not_present") == ["other"])


def test_a_restarted_master_asks_for_grains_and_the_mine(fleet, attending):
    [web] = attending("web")
    fleet.master.swap(None)
    web.answer(web.next_job(), [])
    report = web.next_job()
    assert report["fun"] == ["pillar.ls", "mine.update"]
    web.answer(report, {})
    assert fleet.runner("manage.present") == ["web"]


def test_a_job_that_the_minion_no_longer_lists_is_given_up(fleet, attending):
    web, db = attending("web", "db")
    with fleet.in_background("--out=json", "-t", "0.1", "*", "test.sleep", "60") as command:
        job = web.next_job()
        assert db.next_job() == job
        web.answer(web.next_job(), [])
        db.answer(db.next_job(), [job])
        time.sleep(0.5)
        db.answer(job, True)
        shown = command.stdout.read()
    assert (shown.count("[No response]"), '"db": true' in shown) == (1, True)


def test_only_the_usual_pillar_is_matched(fleet, attending):
    fleet.write("pillar/top.sls", "{{ saltenv }}: {'*': [own]}")
    fleet.write("pillar/own.sls", "stage: {{ opts.pillarenv or 'none' }}")
    [web] = attending("web", pillar_roots={"__env__": [f"{fleet.root}/pillar"]})
    assert web.ask("_pillar", grains={}, pillarenv="dev") == {"stage": "dev"}
    assert fleet.runner("cache.pillar", "web")["web"] != {"stage": "dev"}
    web.jobs.close()
    wait_for(lambda: not fleet.runner("manage.present"))
    web.ask("_pillar", grains={}, pillarenv="dev")
    assert fleet.runner("cache.pillar", "web")["web"] == {"stage": "dev"}


def test_a_stock_minions_secrets_are_masked_by_the_master(fleet, attending):
    fleet.write("pillar/top.sls", "base: {'*': [own]}")
    fleet.write("pillar/own.sls", "db_password: correct-horse")
    [web] = attending("web")
    for options, shown in [((), "**********"), (("--unmask",), "correct-horse")]:
        with fleet.in_background("--out=json", *options, "web", "test.echo") as command:
            job = web.next_job()
            web.answer(job, "is correct-horse")
            assert json.load(command.stdout) == {"web": f"is {shown}"}
        assert fleet.runner("jobs.lookup_jid", job["jid"]) == {"web": "is **********"}


def test_a_minion_seen_on_tls_is_refused_until_it_is_allowed(fleet, attending, stock):
    [old] = attending("web")
    assert RawMinion(fleet, "web", old.key.path).verdict == "accepted"  # As brine-call is, beside salt-minion.
    assert old.ask("_file_envs") == ["base"]
    new = fleet.add_minion("web")
    (new.pki / "minion.pem").write_bytes(old.key.path.read_bytes())
    new.start()
    wait_for(lambda: old.ask("_file_envs") == BAD_LOAD)
    fleet.master.swap(None)
    fleet.wait_until_present(new)
    assert stock("web", old.key.path).sign_in() == {"ret": True}
    assert fleet.runner("manage.channels")["web"].endswith("over TLS")
    assert fleet.runner("manage.versions")["Channels"] == fleet.runner("manage.channels")
    assert fleet.runner("manage.allow_salt") == {"web": True}
    new.swap(None)  # A connection in the meantime does not take it back.
    fleet.wait_until_present(new)
    new.kill()
    assert not list(new.pki.glob("masters_tls/*"))
    back = stock("web", old.key.path)
    back.attend()
    back.close()
    fleet.join(new)
    wait_for(lambda: stock("web", old.key.path).sign_in() == {"ret": True})


def test_one_option_turns_the_channel_off(fleet):
    fleet.start("web", salt_channel=False)
    assert is_cut_off(GREETING)
    assert socket.socket().connect_ex(("127.0.0.1", 4505)) != 0


@pytest.fixture
def salt_master(fleet):
    master = StockMaster(fleet.spare_keys.pop())
    yield master
    master.close()


def test_a_minion_runs_only_the_masters_own_fresh_jobs(fleet, salt_master):
    master = salt_master
    minion = fleet.add_minion("web", grains={"role": "web"}).start()
    master.jobs.recv()
    first = master.job("first", jid="20300101000000000001")
    unsigned = master.job("unsigned")
    del unsigned["sig"]
    master.publish(first, unsigned, master.job("forged", signer=Key(minion.pki / "minion.pem")))
    master.publish(master.job("old serial", serial=1), master.job("same id", jid="20300101000000000001"))
    master.publish(master.job("other id", tgt="db"), master.job("other grain", tgt="role:db", tgt_type="grain"))
    master.publish(master.job("text=by grain", tgt="role:web", tgt_type="grain"))
    wait_for(lambda: len(master.returned()) == 2)
    master.fleet_key, master.serial = new_shared_key(), 0
    master.publish(master.job("rotated", jid="20300101000000000002"))
    wait_for(lambda: "rotated" in master.returned())
    assert sorted(master.returned()) == ["by grain", "first", "rotated"]


def test_a_job_that_is_slow_to_exit_returns_once(fleet, salt_master):
    master, jid = salt_master, "20300101000000000001"
    minion = fleet.add_minion("web").start()
    outbox = minion.root / "var/cache/salt/minion/outbox"
    master.jobs.recv()
    master.publish(master.job(60, fun="test.sleep", jid=jid))
    wait_for((outbox / f"{jid}.job").exists)
    pid = msgpack.unpackb((outbox / f"{jid}.job").read_bytes())["pid"]
    # As if it had written its return. The end of another job makes the daemon send that.
    (outbox / f"{jid}.return").touch()
    master.publish(master.job("before"))
    wait_for(lambda: len(master.returned()) == 2 and not any(outbox.iterdir()))
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not os.path.exists(f"/proc/{pid}"))
    master.publish(master.job("after"))
    wait_for(lambda: "after" in master.returned())
    assert len(master.returned()) == 3


@pytest.mark.parametrize(
    ("part", "forged"),
    [
        ("_auth signature", lambda _: bytes(256)),
        ("_auth", lambda body: body | {"nonce": new_nonce()}),
        ("_pillar signature", lambda _: bytes(256)),
        ("_pillar", lambda body: body | {"nonce": new_nonce()}),
        ("_minion_event", lambda _: new_nonce()),
    ],
)
def test_a_minion_checks_signatures_and_nonces(fleet, salt_master, part, forged):
    minion = fleet.add_minion("web", request_channel_timeout=0)
    words = ("event.send", "news") if part == "_minion_event" else ("pillar.items",)
    assert minion.run("brine-call", *words).stderr == ""
    salt_master.tamper = lambda cmd, answer: forged(answer) if cmd == part else answer
    assert minion.run("brine-call", *words).returncode != 0


def test_a_master_seen_on_tls_is_refused_until_it_is_allowed(fleet):
    [minion] = fleet.start("web")
    for node in fleet.nodes:
        node.kill()
    impostor = StockMaster(fleet.master.pki / "master.pem")
    try:
        assert "saltutil.allow_salt" in minion.run("brine-call", "pillar.items").stderr
        assert not impostor.loads
        minion.call("--local", "saltutil.allow_salt")
        assert minion.call("pillar.items") == {}
        minion.configure(salt_channel=False)
        assert minion.run("brine-call", "pillar.items").returncode != 0
    finally:
        impostor.close()
