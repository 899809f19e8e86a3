"""The form of the work that wide.py times, and that which the TOML files describe."""

import base64
import functools
import json
import subprocess
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from servers import SERVERS

# From the site's folder and a size: its files, and the words of the call. It is timed with nothing to change.
Case = Callable[[Path, int], tuple[dict[str, str], list[str]]]


@dataclass(frozen=True)
class Row:
    case: Case
    size: int  # The larger of the two.
    server: str | None = None
    needs_old_salt: bool = False
    why_no_salt: str = ""


def fake_packages(count: int, wish: str = "install") -> None:
    """They are only entries in dpkg's list, which is put back when the isolation ends."""
    status = Path("/var/lib/dpkg/status")
    real = [entry for entry in status.read_text().split("\n\n") if entry and not entry.startswith("Package: bench")]
    entry = "Package: bench{}\nStatus: {} ok installed\nMaintainer: a\nArchitecture: all\nVersion: 1\nDescription: a"
    status.write_text("\n\n".join(real + [entry.format(i, wish) for i in range(count)]) + "\n")


def fake_accounts(count: int) -> None:
    forms = {"passwd": "many{0}:x:{1}:{1}::/none:/bin/sh", "group": "many{0}:x:{1}:", "shadow": "many{0}:!:20000::::::"}
    for name, form in forms.items():
        real = [line for line in Path("/etc", name).read_text().splitlines() if not line.startswith("many")]
        Path("/etc", name).write_text("\n".join(real + [form.format(i, 20000 + i) for i in range(count)]) + "\n")


FAKES: dict[str, Callable[[int], None]] = {
    "packages": fake_packages,
    "held packages": functools.partial(fake_packages, wish="hold"),
    "accounts": fake_accounts,
}


def ssh_key(number: int) -> str:
    return base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0 " + number.to_bytes(32)).decode()


def sls_of(entry: dict[str, Any]) -> str:
    def listed(key: str) -> list[str]:
        states = entry.get(key, [])
        return [states] if isinstance(states, str) else states

    # The first of each kind has the plain ID, for requisites to name.
    single = "".join(f"s{'_' * place}: {state}\n" for place, state in enumerate(listed("one")))
    many = "".join(f"s{{{{ i }}}}{'_' * place}: {state}\n" for place, state in enumerate(listed("each")))
    loop = "{% for i in range(SIZE) %}\n" + many + "{% endfor %}" if many else ""
    return f"{entry.get('prelude', '')}\n{single}{loop}"


def prepare(entry: dict[str, Any], root: Path, size: int) -> tuple[dict[str, str], list[str]]:
    def filled(text: str) -> str:
        return text.replace("OUT", f"{root}/out").replace("SIZE", str(size))

    (root / "out").mkdir()
    subprocess.run(filled(entry.get("before", "")), shell=True, cwd=root / "out", check=True, stdout=subprocess.DEVNULL)
    if "fakes" in entry:
        FAKES[entry["fakes"]](size)
    files = {
        f"out/{name}": "".join(line.format(i, key=ssh_key(i)) + "\n" for i in range(entry.get("lines", size)))
        for name, line in entry.get("files", {}).items()
    }
    if "server" in entry:
        files["minion.d/server.conf"] = json.dumps(SERVERS[entry["server"]].options)
    words = ["state.apply", "main", *entry.get("arguments", [])]
    return files | {"out/empty": "", "salt/main.sls": filled(sls_of(entry))}, words


def one(state: str) -> Case:
    return functools.partial(prepare, {"one": state})


ENTRIES: dict[str, dict[str, Any]] = {
    title: entry
    for name in ("states.toml", "server_states.toml")
    for title, entry in tomllib.loads(Path(__file__).with_name(name).read_text()).items()
}
STATES = {
    title: Row(
        functools.partial(prepare, entry),
        entry["size"],
        entry.get("server"),
        entry.get("old_salt", False),
        entry.get("no_salt", ""),
    )
    for title, entry in ENTRIES.items()
}
