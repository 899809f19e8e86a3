"""Many features, each at one size and at ten times that, to find what is slow or grows too fast."""

import tempfile
import time
from pathlib import Path

import cases_text
from cases import STATES, Case
from measure import (
    PATIENCE,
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
from work import salt_commands

SETTLING = 0.1  # Seconds, after which a file no longer counts as just changed.


def time_case(programs: Programs, case: Case, size: int, product: str) -> Figures | None:
    with tempfile.TemporaryDirectory() as folder:
        files, words = case(Path(folder), size)
        commands = salt_commands(programs, Path(folder), files, *words)
        run_once(commands["Brine"])
        time.sleep(SETTLING)
        return measure(commands[product], seconds=0.3)


def salts_cells(programs: Programs, case: Case, size: int, own: Figures) -> list[str]:
    try:
        figures = time_case(programs, case, size, "Salt")
    except FailureError:
        return ["fails", ""]
    return [duration(figures.seconds), times(figures.seconds / own.seconds)] if figures else [f"over {PATIENCE} s", ""]


def compare(programs: Programs, only: str, with_salt: bool) -> None:
    print_heading("Work", "Brine", "Memory", "Time at a tenth", "Salt at a tenth", "Brine's gain there")
    for title, (case, size) in (STATES | cases_text.CASES).items():
        if only not in title:
            continue
        small, large = (time_case(programs, case, each, "Brine") for each in (size // 10, size))
        assert small, title
        assert large, title
        theirs = salts_cells(programs, case, size // 10, small) if with_salt else ["", ""]
        own = [duration(large.seconds), f"{large.megabytes:.0f} MB", duration(small.seconds)]
        print_row(title.format(f"{size:,}"), *own, *theirs)
