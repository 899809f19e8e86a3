"""Many features, each at one size and at ten times that, to find what is slow or grows too fast."""

import contextlib
import dataclasses
import itertools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cases_text
from cases import STATES, Row
from measure import (
    PATIENCE,
    Command,
    FailureError,
    Figures,
    Programs,
    duration,
    measure,
    print_heading,
    print_row,
    run_once,
    times,
)
from servers import serving
from work import salt_commands

SETTLING = 0.1  # Seconds, after which a file no longer counts as just changed.
ROWS = STATES | {title: Row(case, size) for title, (case, size) in cases_text.CASES.items()}


@contextlib.contextmanager
def site_for(programs: Programs, row: Row, size: int) -> Iterator[tuple[Path, dict[str, Command]]]:
    """Gives its folder, and each product's command."""
    with tempfile.TemporaryDirectory() as folder:
        files, words = row.case(Path(folder), size)
        if row.needs_old_salt:
            programs = dataclasses.replace(programs, salt=programs.old_salt)
        commands = salt_commands(programs, Path(folder), files, *words)
        if row.needs_old_salt:
            commands["Salt"] = ["env", f"PYTHONPATH={programs.old_salts_libraries}", *commands["Salt"]]
        yield Path(folder), commands


def time_brine(command: Command) -> Figures:
    run_once(command)
    time.sleep(SETTLING)
    figures = measure(command, seconds=0.3)
    assert figures, f"{command} had to be stopped"
    return figures


def salts_cells(row: Row, root: Path, command: Command, own: Figures) -> list[str]:
    """A run takes Salt a second or more, so it gets only one, after another if it has files to cache."""
    if row.why_no_salt:
        return [row.why_no_salt, ""]
    try:
        if len(list(root.glob("salt/*"))) > 1:
            run_once(command)
        run = run_once(command)
    except FailureError:
        return ["fails", ""]
    if not run:
        return [f"over {PATIENCE} s", ""]
    return [duration(run[0]) + (" (3006)" if row.needs_old_salt else ""), times(run[0] / own.seconds)]


def time_row(programs: Programs, title: str, with_salt: bool) -> None:
    row = ROWS[title]
    with site_for(programs, row, row.size // 10) as (root, commands):
        small = time_brine(commands["Brine"])
        theirs = salts_cells(row, root, commands["Salt"], small) if with_salt else ["", ""]
    with site_for(programs, row, row.size) as (_, commands):
        large = time_brine(commands["Brine"])
    own = [duration(large.seconds), f"{large.megabytes:.0f} MB", duration(small.seconds)]
    print_row(title.format(f"{row.size:,}"), *own, *theirs)


def compare(programs: Programs, only: str, with_salt: bool) -> None:
    print_heading("Work", "Brine", "Memory", "Time at a tenth", "Salt at a tenth", "Brine's gain there")
    for server, titles in itertools.groupby((title for title in ROWS if only in title), lambda it: ROWS[it].server):
        with serving(server) if server else contextlib.nullcontext():
            for title in titles:
                time_row(programs, title, with_salt)
