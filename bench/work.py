"""A piece of work that several programs can do, each in its own language."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measure import Command, Files, Programs, site_config, write_files


@dataclass
class Work:
    commands: dict[str, Command]  # By program.
    check: Callable[[str], None]  # Raises unless that program has done the work.
    reset: Callable[[], object] = lambda: None  # Undoes it.
    is_first_run: bool = False  # Otherwise it is timed with nothing to change.
    needs_warming: bool = True


Workload = Callable[[Programs, Path, float], Work]


def salt_commands(programs: Programs, root: Path, files: Files, *words: str) -> dict[str, Command]:
    write_files(root, {**files, "minion": site_config(root, id="bench", file_client="local")})
    return {product: [programs.of(product, "-call"), "-c", root, *words] for product in ("Brine", "Salt")}


def returning(commands: dict[str, Command], count: int) -> Work:
    """For work that changes nothing, and is done if the function succeeds with at least that many items."""

    def check(product: str) -> None:
        returned = json.loads(subprocess.check_output([*commands[product], "--out=json"]))["local"]
        assert len(returned) >= count, f"{product} returned {len(returned)} items"

    return Work(commands, check, needs_warming=False)
