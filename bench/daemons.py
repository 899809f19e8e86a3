"""Real daemons on loopback, and the programs that put load on a master."""

import contextlib
import json
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import Command, Programs, family_of, kill_family, site_config, write_files

PORT = 14506


def is_listening() -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


class Daemon:
    def __init__(self, programs: Programs, product: str, role: str, root: Path) -> None:
        self.role = role
        self.command: Command = [programs.of(product, f"-{role}"), "-c", root]
        self.start()

    def start(self) -> None:
        # In a session of its own, its `nice` workers would get as much of the processors as the simulator does.
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL, process_group=0)

    def stop(self) -> None:
        kill_family(self.process.pid)
        self.process.wait()
        while self.role == "master" and is_listening():
            time.sleep(0.01)

    def read_each(self, name: str) -> Iterator[str]:
        for pid in family_of(self.process.pid):
            with contextlib.suppress(OSError):
                yield Path(f"/proc/{pid}/{name}").read_text()

    def megabytes(self) -> float:
        """The proportional set size of all its processes."""
        return sum(int(text.split("Pss:")[1].split()[0]) for text in self.read_each("smaps_rollup") if text) / 1024

    def cpu_seconds(self) -> float:
        """With that of the children that have ended."""
        ticks = sum(sum(map(int, text.rpartition(")")[2].split()[11:15])) for text in self.read_each("stat"))
        return ticks / os.sysconf("SC_CLK_TCK")

    def cpu_for(self, work: Callable[[], object]) -> float:
        before = self.cpu_seconds()
        work()
        time.sleep(0.3)
        return self.cpu_seconds() - before

    def least_cpu_for(self, work: Callable[[], object]) -> float:
        """A shared processor's speed comes and goes by a third, so this takes the best of five rounds."""
        return min(self.cpu_for(work) for _ in range(5))


@contextlib.contextmanager
def running(programs: Programs, product: str, role: str, root: Path) -> Iterator[Daemon]:
    master = {"interface": "127.0.0.1", "ret_port": PORT, "publish_port": PORT - 1, "auto_accept": True}
    minion = {"id": "bench", "master": "127.0.0.1", "master_port": PORT, "acceptance_wait_time": 1}
    configs = {"master": master, "minion": minion}
    write_files(root, {name: site_config(root, log_level="quiet", **own) for name, own in configs.items()})
    daemon = Daemon(programs, product, role, root)
    try:
        while not is_listening():
            assert daemon.process.poll() is None, f"{product}'s {role} has stopped"
            time.sleep(0.05)
        yield daemon
    finally:
        daemon.stop()


class Load:
    """A program that takes orders as JSON lines."""

    def __init__(self, command: Command) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def wait(self) -> None:
        assert self.process.stdout
        answer = self.process.stdout.readline()
        assert answer == "0 refusals\n", answer

    def order(self, **order: object) -> float:
        """Returns how many seconds it took."""
        started = time.perf_counter()
        print(json.dumps(order), file=self.process.stdin, flush=True)
        self.wait()
        return time.perf_counter() - started

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def simulator(programs: Programs, root: Path, count: int, channel: str) -> contextlib.closing[Load]:
    """Its keys are accepted by the time that it returns."""
    keys = root / "etc/salt/pki/master/minions"
    keys.mkdir(parents=True, exist_ok=True)
    load = Load([programs.build / "fleet-simulator", str(PORT), str(count), keys, channel])
    load.wait()
    return contextlib.closing(load)
