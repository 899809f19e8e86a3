"""A highstate through a master that serves a large git repository, beside the same files in a folder."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from daemons import running
from measure import Command, Programs, duration, measure, print_heading, print_row, run_once, write_files

FORMULAS, FILES, USED, BRANCHES = 200, 100, 50, 20


def make_repository(root: Path) -> None:
    """Of its 20,000 files, the highstate takes ten templates from each of 50 formulas."""
    files = {"top.sls": json.dumps({"base": {"*": [f"f{number}" for number in range(USED)]}})}
    for formula in range(FORMULAS):
        files |= {f"f{formula}/files/{n}": f"{{{{ grains.id }}}} {formula} {n}\n" * 20 for n in range(FILES - 1)}
        states = {
            f"{root}/out/{formula}-{n}": {
                "file.managed": [{"source": f"salt://f{formula}/files/{n}"}, {"template": "jinja"}, {"makedirs": True}]
            }
            for n in range(10)
        }
        files[f"f{formula}/init.sls"] = json.dumps(states)
    write_files(root / "salt", files)
    git = ["git", "-C", str(root / "salt"), "-c", "user.name=bench", "-c", "user.email=bench@example.test"]
    steps = ["init -q -b master", "add .", "-c gc.auto=0 commit -qm all", "repack -adq"]
    for step in [*steps, *(f"branch b{number}" for number in range(BRANCHES))]:
        subprocess.run([*git, *step.split()], check=True)


def time_highstate(programs: Programs, product: str, root: Path, backend: str) -> tuple[float, float]:
    """The seconds for the first run, from an empty cache on the minion, and for one with nothing to change."""
    home = root / f"{product}-{backend}"
    roots = {"file_roots": {"base": [f"{root}/salt"]}, "gitfs_remotes": [f"file://{root}/salt"]}
    write_files(home, {"master.d/files.conf": json.dumps({"fileserver_backend": [backend]} | roots)})
    subprocess.run(["rm", "-rf", root / "out"], check=True)
    with running(programs, product, "master", home), running(programs, product, "minion", home):
        command: Command = [programs.of(product), "-c", home, "-t", "60", "*"]
        listing: Command = [*command, "cp.list_master"]
        apply: Command = [*command, "state.apply"]
        while b"top.sls" not in subprocess.run(listing, capture_output=True, check=False).stdout:
            time.sleep(0.5)
        first, later = run_once(apply), measure(apply)
    assert first
    assert later
    assert len(list((root / "out").iterdir())) == 10 * USED
    return first[0], later.seconds


def compare(programs: Programs) -> None:
    print_heading("A highstate of 500 templates, from 20,000 files", "First run", "Nothing to change")
    with tempfile.TemporaryDirectory() as folder:
        make_repository(Path(folder))
        for product in ("Brine", "Salt"):
            for backend in ("roots", "gitfs"):
                print_row(
                    f"{product}, {backend}", *map(duration, time_highstate(programs, product, Path(folder), backend))
                )
