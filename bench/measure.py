"""Timing whole commands, and the programs that are compared."""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

PATIENCE = 120  # Seconds, after which a command is stopped.
SLOW = 2  # Seconds, from which one run is enough.
Command = Sequence[str | Path]
Files = Mapping[str, str]


class FailureError(Exception):
    """A command did not exit with 0."""


@dataclass(frozen=True)
class Programs:
    build: Path  # Brine's build folder.
    salt: Path  # The `bin` of Salt's virtual environment.
    peers: Path  # The `bin` of the one with MiniJinja, Ansible and pyinfra.
    old_salt: Path  # That of Salt 3006, which has the states that 3008 has left to extensions.
    old_salts_libraries: Path  # The Python packages that those states import.

    def of(self, product: str, suffix: str = "") -> Path:
        return self.salt / f"salt{suffix}" if product == "Salt" else self.build / f"bin/brine{suffix}"


@dataclass(frozen=True)
class Figures:
    seconds: float
    cpu: float
    megabytes: float


def write_files(root: Path, files: Files) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def site_config(root: Path, **more: object) -> str:
    roots = {"file_roots": {"base": [f"{root}/salt"]}, "pillar_roots": {"base": [f"{root}/pillar"]}}
    return json.dumps({"root_dir": str(root)} | roots | more)


def family_of(ancestor: int) -> list[int]:
    table = subprocess.check_output(["ps", "-eo", "pid=,ppid="], text=True).splitlines()
    found = [ancestor]
    for parent in found:
        found += [int(pid) for pid, ppid in map(str.split, table) if int(ppid) == parent]
    return found


def kill_family(ancestor: int) -> None:
    """Also those that have left its process group, as Ansible's workers do."""
    stopped: set[int] = set()
    while running := set(family_of(ancestor)) - stopped:  # Until none is left that could start another.
        send_signal(running, signal.SIGSTOP)
        stopped |= running
    send_signal(stopped, signal.SIGKILL)


def send_signal(pids: set[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def run_once(command: Command) -> tuple[float, float] | None:
    """Its wall time and CPU time, or None if it had to be stopped."""
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        process = subprocess.Popen(command, stderr=errors, start_new_session=True, **quiet)  # type: ignore[call-overload]
        signal.signal(signal.SIGALRM, lambda *_: kill_family(process.pid))
        signal.alarm(PATIENCE)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        signal.alarm(0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0 and seconds < PATIENCE:
            errors.seek(0)
            raise FailureError(f"{command} failed: {errors.read()[-2000:].decode()}")
    return (seconds, usage.ru_utime + usage.ru_stime) if process.returncode == 0 else None


def measure(command: Command, before_each: Callable[[], object] = lambda: None, seconds: float = 2) -> Figures | None:
    """The median of as many runs as fit into `seconds`, and at least three, after one that finds the peak memory."""
    with tempfile.NamedTemporaryFile() as memory:
        before_each()
        # What wait4 reports would include the memory of this process.
        first = run_once(["/usr/bin/time", "-f", "%M", "-o", memory.name, *command])
        if first is None:
            return None
        megabytes = int(memory.read().split()[-1]) / 1024
    if first[0] > SLOW:
        return Figures(*first, megabytes)
    runs: list[tuple[float, float]] = []
    while len(runs) < 3 or (len(runs) < 50 and sum(wall for wall, _ in runs) < seconds):
        before_each()
        runs.append(run_once(command) or first)
    return Figures(statistics.median(wall for wall, _ in runs), statistics.median(cpu for _, cpu in runs), megabytes)


def duration(seconds: float) -> str:
    if seconds < 0.001:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms" if seconds < 1 else f"{seconds:.2f} s"


def times(ratio: float) -> str:
    return f"{ratio:.{1 if ratio < 10 else 0}f} ×"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(*cells: str, text_columns: int = 1) -> None:
    print()
    print_row(*cells)
    print(f"|{'---|' * text_columns}{'--:|' * (len(cells) - text_columns)}")
