"""The form of the work that wide.py times, and that which states.toml describes."""

import base64
import functools
import subprocess
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

# From the site's folder and a size: its files, and the words of the call. It is timed with nothing to change.
Case = Callable[[Path, int], tuple[dict[str, str], list[str]]]


def fake_packages(count: int) -> None:
    """They are only entries in dpkg's list, which is put back when the isolation ends."""
    status = Path("/var/lib/dpkg/status")
    real = [entry for entry in status.read_text().split("\n\n") if entry and not entry.startswith("Package: bench")]
    entry = (
        "Package: bench{}\nStatus: install ok installed\nMaintainer: a\nArchitecture: all\nVersion: 1\nDescription: a"
    )
    status.write_text("\n\n".join(real + [entry.format(i) for i in range(count)]) + "\n")


def fake_accounts(count: int) -> None:
    forms = {"passwd": "many{0}:x:{1}:{1}::/none:/bin/sh", "group": "many{0}:x:{1}:", "shadow": "many{0}:!:20000::::::"}
    for name, form in forms.items():
        real = [line for line in Path("/etc", name).read_text().splitlines() if not line.startswith("many")]
        Path("/etc", name).write_text("\n".join(real + [form.format(i, 20000 + i) for i in range(count)]) + "\n")


def ssh_key(number: int) -> str:
    return base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0 " + number.to_bytes(32)).decode()


def prepare(entry: dict[str, Any], root: Path, size: int) -> tuple[dict[str, str], list[str]]:
    def filled(text: str) -> str:
        return text.replace("OUT", f"{root}/out").replace("SIZE", str(size))

    (root / "out").mkdir()
    subprocess.run(filled(entry.get("before", "")), shell=True, cwd=root / "out", check=True, stdout=subprocess.DEVNULL)
    if "fakes" in entry:
        {"packages": fake_packages, "accounts": fake_accounts}[entry["fakes"]](size)
    files = {
        f"out/{name}": "".join(line.format(i, key=ssh_key(i)) + "\n" for i in range(entry.get("lines", size)))
        for name, line in entry.get("files", {}).items()
    }
    many = "{% for i in range(SIZE) %}\ns{{ i }}: " + entry.get("each", "") + "\n{% endfor %}"
    sls = entry.get("prelude", "") + (many if "each" in entry else "s: " + entry["one"])
    return files | {"out/empty": "", "salt/main.sls": filled(sls)}, ["state.apply", "main"]


def one(state: str) -> Case:
    return functools.partial(prepare, {"one": state})


# Each with its larger size.
STATES: dict[str, tuple[Case, int]] = {
    title: (functools.partial(prepare, entry), entry["size"])
    for title, entry in tomllib.loads(Path(__file__).with_name("states.toml").read_text()).items()
}
