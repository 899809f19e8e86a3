"""Whether a master and a minion stay the same size over very many jobs, and the store within its bound."""

import os
import socket
import struct
import subprocess
import tempfile
import time
from pathlib import Path

from daemons import Daemon, running
from measure import Command, Programs, print_heading, print_row, write_files

STORE_BOUND = 8 << 20
MOST_GROWTH = 256 << 10  # A leak of two bytes a job would pass this in 200,000 jobs.
STAGES, BATCH, AT_ONCE = 10, 100, 4
FILES = {
    "master.d/soak.conf": f"job_store_max_bytes: {STORE_BOUND}",
    "pillar/top.sls": "base: {'*': [data]}",
    "pillar/data.sls": "name: {{ grains.id }}",
    "salt/main.sls": "{{ opts.root_dir }}/out: {file.managed: [source: 'salt://text', template: jinja]}",
    "salt/text": "{{ pillar.name }}",
}


def pack(value: object) -> bytes:
    """As much of MessagePack as a request needs."""
    match value:
        case str():
            return struct.pack(">BH", 0xDA, len(value)) + value.encode()
        case list():
            return bytes([0x90 + len(value)]) + b"".join(map(pack, value))
        case dict():
            return bytes([0x80 + len(value)]) + b"".join(pack(key) + pack(item) for key, item in value.items())
    return b"\xc3" if value else b"\xc2"


def batch_of_calls(number: int) -> list[list[str]]:
    """Pings, and one of each job that takes another way through the daemons."""
    others = [
        ["state.apply", "main"],
        ["event.send", f"soak/{number}"],
        ["mine.send", "test.ping"],
        ["saltutil.refresh_pillar"],
        ["test.echo", f"{number} " * 1000],
        [f"absent{number}.function"],
    ]
    return others + [["test.ping"]] * (BATCH - len(others))


def run_jobs(root: Path, calls: list[list[str]]) -> None:
    """On one connection, as starting a command for each job would take most of the time."""
    with socket.socket(socket.AF_UNIX) as master:
        master.settimeout(60)
        master.connect(f"{root}/var/run/salt/master/master.sock")
        with master.makefile("rb") as news:

            def await_return() -> None:
                head = b""
                while b"\xa2op\xa6return" not in head:
                    head, _ = map(news.read, struct.unpack(">II", news.read(8)))

            for sent, (function, *arguments) in enumerate(calls):
                if sent >= AT_ONCE:
                    await_return()
                job = {"tgt": "*", "tgt_type": "glob", "fun": function, "arg": arguments}
                request = pack({"op": "publish", "watch": True, "job": job})
                master.sendall(struct.pack(">II", len(request), 0) + request)
            for _ in range(AT_ONCE):
                await_return()


def own_bytes(daemon: Daemon) -> int:
    """Without the program's pages, which the kernel reads and drops as it likes."""
    statuses = [text for text in daemon.read_each("status") if "RssAnon:" in text]
    return sum(int(text.split("RssAnon:")[1].split()[0]) for text in statuses) << 10


def run(programs: Programs, count: int) -> None:
    print_heading("Jobs", "Master's memory", "Minion's memory", "Store", "Its log", "Open files", text_columns=0)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_files(root, FILES)
        store = root / "var/cache/salt/master/fleet.sqlite3"
        with running(programs, "Brine", "master", root) as master, running(programs, "Brine", "minion", root) as minion:
            ping: Command = [programs.of("Brine"), "-c", root, "*", "test.ping"]
            while b"True" not in subprocess.run(ping, capture_output=True, check=False).stdout:
                time.sleep(0.1)
            batches, samples = count // STAGES // BATCH, []
            for stage in range(STAGES):
                for number in range(batches):
                    run_jobs(root, batch_of_calls(stage * batches + number))
                time.sleep(3)  # For the last jobs and workers to end.
                sizes = [own_bytes(master), own_bytes(minion), store.stat().st_size, os.stat(f"{store}-wal").st_size]
                files = sum(len(os.listdir(f"/proc/{daemon.process.pid}/fd")) for daemon in (master, minion))
                print_row(f"{(stage + 1) * batches * BATCH:,}", *(f"{size >> 10:,} KiB" for size in sizes), str(files))
                samples.append(sizes)
    # The store, and with it SQLite's cache, fills during the first stages.
    warm, last = samples[2], samples[-1]
    assert last[0] - warm[0] < MOST_GROWTH, "The master has grown"
    assert last[1] - warm[1] < MOST_GROWTH, "The minion has grown"
    assert last[2] < 1.05 * STORE_BOUND, "The store has passed its bound"  # It is pruned after each flush.
