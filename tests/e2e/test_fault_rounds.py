"""BRINE_ROUNDS chooses the seeds, as in `0-999` or `417`. A seed fixes the jobs and faults, but not the races."""

import collections
import math
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults import Site, set_clock, with_own_clock

from fleet import Fleet

FLEETS_AT_ONCE = 6
ROUNDS_FOR_A_FLEET = 20


@pytest.fixture(autouse=True)
def _no_shared_memory():
    """libfaketime would keep a semaphore there, which a process that is killed may leave locked."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "ro", "closed", "/dev/shm"], check=True)
    yield
    subprocess.run(["umount", "/dev/shm"], check=True)


@pytest.mark.parametrize(("store", "usual_seeds"), [("sqlite", "0-17"), ("postgresql", "0-5")])
def test_nothing_is_lost_repeated_or_partial(tmp_path, spare_keys, store, usual_seeds):
    first, _, last = os.environ.get("BRINE_ROUNDS", usual_seeds).partition("-")
    seeds = range(int(first), int(last or first) + 1)
    fleets = max(min(FLEETS_AT_ONCE, math.ceil(len(seeds) / 3)), len(seeds) // ROUNDS_FOR_A_FLEET)

    def play_series(number):
        root = tmp_path / str(number)
        root.mkdir()
        address = f"127.1.{number // 250}.{number % 250 + 1}"
        with Site(Fleet(root, spare_keys), address, is_shared=store == "postgresql") as site:
            for seed in seeds[number::fleets]:
                site.play(seed)
        return site.tally

    with ThreadPoolExecutor(FLEETS_AT_ONCE) as pool:
        series = [pool.submit(play_series, number) for number in range(fleets)]
    if failures := [each.exception() for each in series if each.exception()]:
        raise ExceptionGroup("Some rounds failed", failures)
    tally = sum((each.result() for each in series), collections.Counter())
    print(dict(sorted(tally.items())))
    assert tally["rounds"] == len(seeds)


def test_jobs_outlast_a_jump_of_the_clock_past_their_age(fleet):
    fleet.master = with_own_clock(fleet.add_master(keep_jobs_seconds=3600, loop_interval=1)).start()
    fleet.join(fleet.add_minion("a"))
    job = fleet.send("a", "test.ping")
    set_clock(fleet.master, 365 * 86400)
    time.sleep(2)
    assert fleet.runner("jobs.lookup_jid", job) == {"a": True}
