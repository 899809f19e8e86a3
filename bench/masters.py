"""Three masters on one PostgreSQL: what sharing costs, and whether every return arrives when one is killed."""

import contextlib
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from daemons import PORT, Daemon, Load
from fleet import ASK_PILLAR, seconds_of, site
from measure import Command, Programs, duration, print_heading, print_row, site_config, write_files

MINIONS = 3000
PORTS = [PORT + 10, PORT + 20, PORT + 30]
ADDRESS = "host=127.0.0.1 port=15432 user=postgres dbname=postgres"
STORED = "SELECT count(data) FROM brine.returns WHERE jid = (SELECT max(jid) FROM brine.jobs)"


class Postgres(Daemon):
    """Debian's, with its default settings."""

    def __init__(self, folder: str) -> None:
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        shutil.chown(folder, "postgres")
        initdb: Command = [programs / "initdb", "--no-sync", "--auth=trust", "-E", "UTF8", folder]
        subprocess.check_output(initdb, user="postgres", cwd=folder)
        self.role = "postgres"
        self.command = [programs / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", "15432", "-k", folder]
        self.process = subprocess.Popen(self.command, user="postgres", cwd=folder, stderr=subprocess.DEVNULL)
        while subprocess.run([programs / "pg_isready", "-qd", ADDRESS], check=False).returncode != 0:
            time.sleep(0.05)

    @staticmethod
    def number(query: str) -> int:
        return int(subprocess.check_output(["psql", "-XAtc", query, ADDRESS]))


@contextlib.contextmanager
def three_masters(programs: Programs) -> Iterator[tuple[Postgres, list[Daemon], Load, Path]]:
    """The first master's keys are moved into the store, as a site's would be. Gives that master's config folder."""
    with contextlib.ExitStack() as stack:
        database = Postgres(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback(database.stop)
        roots = [stack.enter_context(site()) for _ in PORTS]
        pki = roots[0] / "etc/salt/pki/master"
        (pki / "minions").mkdir(parents=True)
        load = Load(
            [programs.build / "fleet-simulator", ",".join(map(str, PORTS)), str(MINIONS), pki / "minions", "TLS"]
        )
        stack.callback(load.close)
        load.wait()
        subprocess.check_call([programs.of("Brine", "-key"), "--gen-keys=master", f"--gen-keys-dir={pki}"])
        for root, port in zip(roots, PORTS, strict=True):
            own = {"interface": "127.0.0.1", "ret_port": port, "publish_port": port - 1, "shared_store": ADDRESS}
            write_files(root, {"master": site_config(root, log_level="error", **own)})
        for root in roots[1:]:
            shutil.copytree(pki, root / "etc/salt/pki/master", ignore=shutil.ignore_patterns("minions"))
        subprocess.check_output([programs.of("Brine", "-run"), "-c", roots[0], "manage.share_store"])
        masters = [Daemon(programs, "Brine", "master", root) for root in roots]
        for master in masters:
            stack.callback(master.stop)
        while database.number("SELECT count(*) FROM brine.masters") < len(masters):
            time.sleep(0.05)
        yield database, masters, load, roots[0]


def compare(programs: Programs) -> None:
    print_heading(f"{MINIONS:,} minions on three masters", "Measured")
    with three_masters(programs) as (database, masters, load, root):
        send: Command = [programs.of("Brine"), "-c", root]

        def print_cpu(title: str, count: int, work: Callable[[], object]) -> None:
            before = [daemon.cpu_seconds() for daemon in (database, *masters)]
            work()
            time.sleep(0.3)
            its, *theirs = (
                daemon.cpu_seconds() - earlier for daemon, earlier in zip((database, *masters), before, strict=True)
            )
            print_row(
                f"CPU for {title}: masters; PostgreSQL", f"{duration(sum(theirs) / count)}; {duration(its / count)}"
            )

        print_cpu(
            "a minion that connects, with its pillar",
            MINIONS,
            lambda: load.order(do="connect", requests=[ASK_PILLAR]) + load.order(do="settle"),
        )
        print_cpu("a pillar", MINIONS, lambda: load.order(do="ask", count=MINIONS, requests=[ASK_PILLAR]))
        pings = 5
        print_cpu(
            "a ping to a minion, with its return",
            pings * MINIONS,
            lambda: [subprocess.check_output([*send, "*", "test.ping"]) for _ in range(pings)],
        )
        size = database.number("SELECT pg_total_relation_size('brine.returns')")
        print_row("Disk for the return of a ping", f"{size / pings / MINIONS:.0f} bytes")
        tables = ("keys", "minions", "pillars", "seats")
        size = sum(database.number(f"SELECT pg_total_relation_size('brine.{table}')") for table in tables)
        print_row("Disk for a minion's key, grains and pillar", f"{size / MINIONS / 1024:.0f} KB")
        print_row("Memory of each master", f"{max(master.megabytes() for master in masters):.0f} MB")
        print_row("A ping to all", duration(seconds_of([*send, "*", "test.ping"])))
        print_row("A ping to one", duration(seconds_of([*send, "sim1", "test.ping"])))
        print_row(
            "Matching all by a grain", duration(seconds_of([*send, "--preview-target", "-C", "sim1 or G@os:RedHat"]))
        )

        def kill_one() -> int:
            """Once the returns have begun to come. Gives how many were not yet stored."""
            while database.number(STORED) == 0:
                pass
            masters[-1].process.kill()
            return MINIONS - database.number(STORED)

        load.order(do="serve", requests=[], hold=True, **{"return": "the last"})
        command = subprocess.Popen([*send, "-t", "60", "-s", "--out=json", "*", "test.echo"], stdout=subprocess.PIPE)
        time.sleep(2)
        with ThreadPoolExecutor() as pool:
            missing = pool.submit(kill_one)
            seconds = load.order(do="release")
        shown = list(json.loads(command.communicate()[0]).values()).count("the last")
        stored = database.number(STORED)
        print_row("Returns outstanding when one master is killed", f"{missing.result():,}")
        print_row("Returns that the command shows; that are stored", f"{shown:,}; {stored:,}")
        print_row("Until all are confirmed, and its minions are on the other two", duration(seconds))
        assert shown == stored == MINIONS
