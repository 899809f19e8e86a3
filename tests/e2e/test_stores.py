"""The master's store in each format that has been released. test_rollback.py has the journal's."""

import contextlib
import sqlite3

import pytest
from conftest import CHECKOUT, wait_for

STORES = sorted((CHECKOUT / "tests/e2e/stores").glob("format-*.sql"))


def restore(fleet, script):
    fleet.master = fleet.add_master()
    store = fleet.master.root / "var/cache/salt/master/fleet.sqlite3"
    store.parent.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(store)) as database:
        database.executescript(script)
    return store


def contents(store):
    with contextlib.closing(sqlite3.connect(store)) as database:
        [[version]] = database.execute("PRAGMA user_version")
        return version, {line for line in database.iterdump() if line.startswith("INSERT")}


@pytest.mark.parametrize("dump", STORES, ids=lambda path: path.stem)
def test_a_store_opens_whole(fleet, dump):
    store = restore(fleet, dump.read_text())
    _, rows = contents(store)
    [job] = fleet.runner("jobs.last_run").values()
    assert (job["Function"], job["Result"]["a"]["return"]) == ("test.echo", "kept")
    assert contents(store) == (len(STORES), rows), "a new format needs its sample in stores/"


@pytest.mark.parametrize("command", [["brine-master"], ["brine-run", "jobs.list_jobs"]])
def test_a_later_format_is_refused_by_name_and_left_alone(fleet, command):
    later = len(STORES) + 1
    store = restore(fleet, f"{STORES[-1].read_text()} PRAGMA user_version = {later};")
    before = store.read_bytes()
    done = fleet.master.run(*command)
    assert done.returncode != 0
    assert f"{store} has format {later}, from a later Brine" in done.stderr
    assert {path.name: path.read_bytes() for path in store.parent.glob("fleet*")} == {store.name: before}


def test_a_full_store_keeps_a_new_job_after_the_clock_is_set_back(fleet):
    from_the_future = "UPDATE jobs SET stored = 1 << 40; UPDATE returns SET data = zeroblob(900000);"
    restore(fleet, STORES[-1].read_text() + from_the_future)
    fleet.master.configure(job_store_max_bytes=1 << 20)
    fleet.master.start()
    fleet.join(fleet.add_minion("b"))
    job = fleet.send("b", "cmd.run", "yes | head -c 300000")
    wait_for(lambda: list(fleet.runner("jobs.list_jobs")) == [job])
