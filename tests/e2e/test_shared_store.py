"""Several masters on one PostgreSQL."""

import contextlib
import json
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import msgpack
import pytest
from conftest import CHECKOUT, wait_for
from salt_wire import StockMinion

from fleet import RawMinion

PASSWORD = "open-sesame"
ADDRESS = f"host=127.0.0.1 port=5433 user=brine dbname=brine password={PASSWORD}"


class Database:
    """A server of its own, as these tests kill it."""

    def __init__(self):
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.folder = Path(tempfile.mkdtemp())
        shutil.chown(self.folder, "postgres")
        self.run("initdb", "--no-sync", "--auth-host=scram-sha-256", "--auth-local=trust", "-E", "UTF8", "data")
        self.start()
        self.sql(f"CREATE USER brine PASSWORD '{PASSWORD}'", "postgres")
        self.sql("CREATE DATABASE brine OWNER brine", "postgres")

    def run(self, program, *words):
        return subprocess.check_output([self.programs / program, *words], user="postgres", cwd=self.folder, text=True)

    def sql(self, statement, database="brine"):
        return self.run("psql", "-h", self.folder, "-p", "5433", "-XAtqc", statement, database).strip()

    def start(self):
        self.run("pg_ctl", "-D", "data", "-l", "log", "-o", f"-h 127.0.0.1 -p 5433 -k {self.folder} -F", "start")

    def crash(self):
        self.run("pg_ctl", "-D", "data", "-m", "immediate", "stop")


@pytest.fixture(scope="module")
def server():
    database = Database()
    yield database
    database.crash()


@pytest.fixture
def database(server):
    server.sql("SET client_min_messages = error; DROP SCHEMA IF EXISTS brine CASCADE")
    return server


def port_of(number):
    return 4506 + 10 * number


def start_masters(fleet, count, **options):
    masters = [
        fleet.add_master(
            f"master{i}", ret_port=port_of(i), publish_port=port_of(i) - 1, shared_store=ADDRESS, **options
        )
        for i in range(count)
    ]
    for master in masters[1:]:
        shutil.copytree(masters[0].pki, master.pki, dirs_exist_ok=True)
    fleet.master = masters[0]
    return [master.start() for master in masters]


def add_minion(fleet, name, *masters, **options):
    addresses = [f"127.0.0.1:{port_of(number)}" for number in masters]
    return fleet.add_minion(name, **{"master": addresses, "master_type": "failover"} | options)


def held_job(fleet):
    """A command that says when it has begun, and ends when it is told to."""
    return f"echo >> {fleet.out}/begun; until test -e {fleet.out}/go; do sleep 0.02; done; echo finished"


def test_any_master_reaches_the_whole_fleet(fleet, database):
    fleet.write("pillar/top.sls", "base: {'*': [own]}")
    fleet.write("pillar/own.sls", "colour: shade-of-{{ grains.id }}")
    passwords = fleet.write("passwords", "ann:hers")
    rules = {"file": {"^filename": str(passwords), "ann": [".*"]}}
    first, second = start_masters(fleet, 2, pillar_opts=True, peer={".*": ["test.echo"]}, external_auth=rules)
    mine = {"mine_functions": {"test.ping": []}}
    a, _ = fleet.join(add_minion(fleet, "a", 0, **mine), add_minion(fleet, "b", 1, grains={"role": "db"}, **mine))
    events = fleet.listen()

    for master in (first, second):
        fleet.master = master
        assert fleet.returns("*", "test.ping") == {"a": True, "b": True}
        assert fleet.returns("-G", "role:db", "test.ping") == {"b": True}
        assert fleet.returns("-I", "colour:shade-of-a", "test.ping") == {"a": True}
        assert fleet.runner("mine.get", "*", "test.ping") == {"a": True, "b": True}
    job = fleet.send("b", "test.echo", "stored")
    assert events.first(f"salt/job/{job}/ret/b")["return"] == "stored"
    assert first.data("brine-run", "jobs.lookup_jid", job) == {"b": "stored"}
    assert a.call("publish.publish", "b", "test.echo", "across") == {"b": "across"}

    token = first.data("brine-run", "auth.mk_token", "eauth=file", "username=ann", "password=hers")["token"]
    assert [master.data("brine-run", "auth.del_token", token) for master in (second, first)] == [True, False]
    assert "does not support reactor.set_leader" in str(first.run("brine-run", "reactor.set_leader", "False"))

    shown = (
        fleet.brine("--out=json", "a", "pillar.items").stdout
        + first.run("brine-run", "config.get", "shared_store").stdout
    )
    assert '"shared_store": true' in shown
    assert PASSWORD not in shown + first.log()
    assert b"shade-of".hex() not in database.run(
        "pg_dump", "-h", database.folder, "-p", "5433", "-t", "brine.pillars", "brine"
    )


def test_keys_are_shared(fleet, database):
    first, second = start_masters(fleet, 2, auto_accept=False)
    events = fleet.listen()
    minion = add_minion(fleet, "a", 1).start()
    wait_for(lambda: first.data("brine-key", "-l", "un") == {"minions_pre": ["a"]})
    fleet.key("-a", "a")
    fleet.wait_until_present(minion)
    assert database.sql("SELECT minion FROM brine.channels") == "a"
    fleet.key("-r", "a", "--include-accepted")
    minion.process.wait(10)
    assert second.data("brine-key", "-l", "rej") == {"minions_rejected": ["a"]}
    assert database.sql("SELECT minion FROM brine.minions UNION SELECT minion FROM brine.seats") == ""
    wait_for(lambda: [event["act"] for event in events.tagged("salt/key")] == ["accept", "reject"])


def test_a_stock_minion_is_served_until_any_master_has_seen_it_on_tls(fleet, database):
    _, fleet.master = start_masters(fleet, 2)
    with contextlib.closing(StockMinion(fleet, "web", None)) as old:
        old.attend()
        fleet.wait_until_present(new := add_minion(fleet, "web", 1))
        fleet.send("web", "test.ping")
        assert old.next_job()["fun"] == "test.ping"
    (new.pki / "minion.pem").write_bytes(old.key.path.read_bytes())
    new.start()
    wait_for(lambda: database.sql("SELECT minion FROM brine.channels") == "web")
    fleet.wait_until_present(new)

    def sign_in():
        with contextlib.closing(StockMinion(fleet, "web", old.key.path)) as again:
            return again.sign_in()

    assert sign_in() == {"ret": True}
    wait_for(lambda: fleet.runner("manage.allow_salt") == {"web": True})
    assert "session" in sign_in()


def test_a_reactor_and_a_schedule_fire_once(fleet, database):
    note = f"note: {{runner.salt.cmd: [args: [fun: cmd.shell, cmd: 'echo {{{{ tag }}}} >> {fleet.out}/reactions']]}}"
    reactor = [{tag: [str(fleet.write("react.sls", note))]} for tag in ("salt/minion/*/start", "salt/key", "news")]
    tick = {"function": "salt.cmd", "args": ["cmd.shell", f"echo tick >> {fleet.out}/ticks"], "seconds": 1}
    began = time.monotonic()
    masters = start_masters(fleet, 3, reactor=reactor, schedule={"tick": tick})
    [minion] = fleet.join(add_minion(fleet, "a", 0, 1, 2, master_type="str"))
    wait_for(lambda: database.sql("SELECT count(*) FROM brine.seats") == "3")
    minion.call("event.send", "news")
    fleet.returns("a", "cmd.run", f"echo job >> {fleet.out}/reactions")

    def lines(name):
        return (fleet.out / name).read_text().split() if (fleet.out / name).exists() else []

    wait_for(lambda: len(lines("ticks")) >= 2 and len(lines("reactions")) >= 4)
    assert len(lines("ticks")) <= time.monotonic() - began + 1
    for master in masters[:2]:
        master.kill()
    ticks = len(lines("ticks"))
    wait_for(lambda: len(lines("ticks")) >= ticks + 2)
    assert sorted(lines("reactions")) == ["job", "news", "salt/key", "salt/minion/a/start"]


def test_a_return_arrives_when_its_master_is_killed(fleet, database):
    _, second = start_masters(fleet, 2)
    fleet.join(add_minion(fleet, "a", 1, 0))
    command = fleet.in_background("--out=json", "a", "cmd.run", held_job(fleet))
    wait_for((fleet.out / "begun").exists)
    second.kill()
    (fleet.out / "go").touch()
    assert json.loads(command.communicate(timeout=20)[0]) == {"a": "finished"}
    assert (fleet.out / "begun").read_text() == "\n"
    wait_for(lambda: database.sql("SELECT count(*) FROM brine.masters") == "1")


def test_a_command_does_not_wait_for_ever_on_a_dead_master(fleet, database):
    _, second = start_masters(fleet, 2)
    fleet.join(add_minion(fleet, "a", 1))
    command = fleet.in_background("-t", "1", "a", "cmd.run", held_job(fleet))
    wait_for((fleet.out / "begun").exists)
    time.sleep(1.2)
    assert command.poll() is None
    second.kill()
    command.communicate(timeout=10)
    assert command.returncode != 0
    assert fleet.runner("manage.present") == []


def test_a_job_goes_on_when_its_minion_has_moved_before_its_old_master_notices(fleet, database):
    start_masters(fleet, 2)
    before = RawMinion(fleet, "a")
    before.send({"op": "attend", "heartbeat": 10.0, "jobs": []})
    wait_for(lambda: fleet.runner("manage.present") == ["a"])
    command = fleet.in_background("--out=json", "-t", "1", "a", "test.ping")
    job = before.receive()[0]["job"]["jid"]
    before.send({"op": "started", "jid": job})
    before.ask("environments")
    after = RawMinion(fleet, "a", before.key, port=port_of(1))
    after.send({"op": "attend", "heartbeat": 10.0, "jobs": [job]})
    wait_for(lambda: database.sql("SELECT count(*) FROM brine.seats") == "2")
    time.sleep(0.2)
    before.socket.shutdown(socket.SHUT_RDWR)
    time.sleep(1.3)
    after.send({"op": "return", "jid": job, "fun": "test.ping", "retcode": 0, "out": "nested"}, msgpack.packb(True))
    assert json.loads(command.communicate(timeout=10)[0]) == {"a": True}


def test_masters_outlive_a_crash_of_postgresql(fleet, database):
    first, _ = start_masters(fleet, 2)
    fleet.join(add_minion(fleet, "a", 1))
    command = fleet.in_background("--out=json", "-t", "30", "a", "cmd.run", held_job(fleet))
    wait_for((fleet.out / "begun").exists)
    raw = RawMinion(fleet, "raw")
    assert raw.verdict == "accepted"
    database.crash()
    try:
        assert raw.receive() is None
        with socket.create_connection(("127.0.0.1", 4506), timeout=5) as latecomer:
            assert latecomer.recv(1) == b""
        (fleet.out / "go").touch()
        assert "lost its 'shared_store'" in fleet.brine("a", "test.ping").stderr
    finally:
        database.start()
    assert json.loads(command.communicate(timeout=30)[0]) == {"a": "finished"}
    assert fleet.returns("a", "test.ping") == {"a": True}
    assert PASSWORD not in first.log()


def test_a_return_that_was_confirmed_survives_a_crash(fleet, database):
    start_masters(fleet, 1)
    raw, job = RawMinion(fleet, "raw"), "2" * 20
    raw.send({"op": "return", "jid": job, "fun": "test.ping", "retcode": 0, "out": "nested"}, msgpack.packb("kept"))
    assert raw.receive()[0] == {"op": "stored", "jid": job}
    database.crash()
    database.start()
    assert fleet.runner("jobs.lookup_jid", job) == {"raw": "kept"}


def test_the_oldest_jobs_make_way(fleet, database):
    start_masters(fleet, 1, job_store_max_bytes=1000, loop_interval=1)
    fleet.join(add_minion(fleet, "a", 0))
    jobs = [fleet.send("a", "test.ping")]
    database.sql("UPDATE brine.jobs SET stored = stored + 3600")  # As if the clock had been set back since.
    jobs += [fleet.send("a", "test.ping") for _ in range(9)]
    wait_for(lambda: jobs[0] not in fleet.runner("jobs.list_jobs"))
    assert jobs[-1] in fleet.runner("jobs.list_jobs")


def test_one_command_moves_a_store(fleet, database):
    fleet.master = master = fleet.add_master()
    store = master.root / "var/cache/salt/master/fleet.sqlite3"
    store.parent.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(store)) as old:
        old.executescript((CHECKOUT / "tests/e2e/stores/format-1.sql").read_text())
    master.configure(keep_jobs_seconds=0)
    master.start()
    [minion] = fleet.join(fleet.add_minion("web", mine_functions={"test.ping": []}))
    job = fleet.send("web", "test.echo", "before")
    wait_for(lambda: fleet.runner("jobs.lookup_jid", job))
    minion.kill()
    questions = [("jobs.list_jobs",), ("jobs.lookup_jid", job), ("cache.grains", "*"), ("cache.mine", "*")]
    answers = [fleet.runner(*question) for question in questions]

    master.configure(shared_store=ADDRESS, auto_accept=False)
    assert "Stop the master first" in str(master.run("brine-run", "manage.share_store"))
    master.kill()
    assert master.start().process.wait(10) != 0
    assert "First run: brine-run manage.share_store" in master.log()
    assert fleet.runner("manage.share_store")["keys"] == 1
    assert "Nothing was copied" in str(master.run("brine-run", "manage.share_store"))
    master.start()
    assert [fleet.runner(*question) for question in questions] == answers
    assert database.sql("SELECT minion FROM brine.channels") == "web"
    fleet.join(minion)


def test_a_master_refuses_a_store_that_is_not_for_it(fleet, database):
    [first] = start_masters(fleet, 1)
    first.kill()

    def refusal(master):
        assert master.start().process.wait(10) != 0
        return master.log()

    other = fleet.add_master("other", shared_store=ADDRESS)
    assert "have another key" in refusal(other)
    for address in (
        f"password=x {PASSWORD}",
        f"postgres://u:x@{PASSWORD}@127.0.0.1/d",
        f"postgres://127.0.0.1:{PASSWORD}/x@h/d",
    ):
        (other.root / "stderr").unlink()
        other.configure(shared_store=address)
        assert "no libpq connection string" in refusal(other)
        assert PASSWORD not in other.log()
    database.sql("UPDATE brine.format SET version = 99")
    assert "format 99, from a later Brine" in refusal(first)
    assert database.sql("SELECT version FROM brine.format") == "99"


def test_a_single_master_does_not_load_libpq(fleet):
    fleet.start("a")
    assert fleet.returns("a", "test.ping") == {"a": True}
    assert "libpq" not in Path(f"/proc/{fleet.master.process.pid}/maps").read_text()
