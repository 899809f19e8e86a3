"""How the work of wide.py is written down."""

import subprocess
from collections.abc import Callable
from pathlib import Path

# From the site's folder and a size: its files, and the words of the call. It is timed with nothing to change.
Case = Callable[[Path, int], tuple[dict[str, str], list[str]]]
APPLY = ["state.apply", "main"]


def each(state: str, **files: Callable[[int], str]) -> Case:
    """One state for each `i`. OUT is a folder, and `files` are made there, a line for each `i`."""

    def case(root: Path, size: int) -> tuple[dict[str, str], list[str]]:
        made = {f"out/{name}": "".join(f"{line(i)}\n" for i in range(size)) for name, line in files.items()}
        sls = "{% for i in range(SIZE) %}\ns{{ i }}: STATE\n{% endfor %}".replace("STATE", state)
        return made | {"out/empty": "", "salt/main.sls": filled(sls, root, size)}, APPLY

    return case


def one(state: str, **files: Callable[[int], str]) -> Case:
    """A single state, whose files or arguments grow."""

    def case(root: Path, size: int) -> tuple[dict[str, str], list[str]]:
        made, words = each(state, **files)(root, size)
        return made | {"salt/main.sls": filled(f"s: {state}", root, size)}, words

    return case


def filled(text: str, root: Path, size: int) -> str:
    return text.replace("OUT", f"{root}/out").replace("SIZE", str(size))


def after(script: str, case: Case) -> Case:
    """The shell script runs first, in OUT."""

    def prepared(root: Path, size: int) -> tuple[dict[str, str], list[str]]:
        (root / "out").mkdir()
        subprocess.run(filled(script, root, size), shell=True, cwd=root / "out", check=True, stdout=subprocess.DEVNULL)
        return case(root, size)

    return prepared
