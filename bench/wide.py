"""Many features, each at one size and at ten times that, to find what is slow or grows too fast."""

import base64
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import PATIENCE, Figures, Programs, duration, measure, print_heading, print_row, run_once, times
from work import salt_commands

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


def expression(text: str) -> Case:
    """Evaluated for each `i`."""
    return one("{test.nop: []}\n{% for i in range(SIZE) %}{% set x = TEXT %}{% endfor %}".replace("TEXT", text))


def on_list(text: str) -> Case:
    """Evaluated once, on the list `all`."""
    items = "{% set all = [] %}{% for i in range(SIZE) %}{% do all.append({'n': i, 's': 'v' ~ i % 100}) %}{% endfor %}"
    return one(f"{{test.nop: []}}\n{items}{{% set x = {text} %}}")


def outputter(name: str) -> Case:
    def case(root: Path, size: int) -> tuple[dict[str, str], list[str]]:
        rows = json.dumps({"rows": [{"name": f"row{i}", "port": i, "up": True} for i in range(size)]})
        files = {"pillar/top.sls": "base: {'*': [p]}", "pillar/p.sls": f"#!json\n{rows}"}
        return files, [f"--out={name}", "pillar.get", "rows", "unmask=True"]

    return case


def large_file(root: Path, megabytes: int) -> tuple[dict[str, str], list[str]]:
    (root / "salt").mkdir()
    with (root / "salt/large").open("wb") as file:
        for _ in range(megabytes):
            file.write(bytes(range(256)) * 4096)
    return {"salt/main.sls": f"{root}/large: {{file.managed: [source: 'salt://large']}}"}, APPLY


def packages(root: Path, size: int) -> tuple[dict[str, str], list[str]]:
    """They are only entries in dpkg's list, which is put back when the isolation ends."""
    status = Path("/var/lib/dpkg/status")
    real = [entry for entry in status.read_text().split("\n\n") if entry and not entry.startswith("Package: bench")]
    entry = (
        "Package: bench{}\nStatus: install ok installed\nMaintainer: a\nArchitecture: all\nVersion: 1\nDescription: a"
    )
    status.write_text("\n\n".join(real + [entry.format(i) for i in range(size)]) + "\n")
    return each("{pkg.installed: [name: 'bench{{ i }}', refresh: false]}")(root, size)


def users(root: Path, size: int) -> tuple[dict[str, str], list[str]]:
    forms = {"passwd": "many{0}:x:{1}:{1}::/none:/bin/sh", "group": "many{0}:x:{1}:", "shadow": "many{0}:!:20000::::::"}
    for name, form in forms.items():
        real = [line for line in Path("/etc", name).read_text().splitlines() if not line.startswith("many")]
        Path("/etc", name).write_text("\n".join(real + [form.format(i, 20000 + i) for i in range(size)]) + "\n")
    return each("{user.present: [name: 'many{{ i }}', shell: /bin/sh, home: /none, createhome: false]}")(root, size)


def ssh_key(number: int) -> str:
    return base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0 " + number.to_bytes(32)).decode()


def ssh_keys(root: Path, size: int) -> tuple[dict[str, str], list[str]]:
    arguments = f"user: root, enc: ssh-ed25519, config: {root}/keys"
    sls = "".join(f"k{i}: {{ssh_auth.present: [name: {ssh_key(i)}, {arguments}]}}\n" for i in range(size))
    return {"salt/main.sls": sls, "keys": "".join(f"ssh-ed25519 {ssh_key(i)}\n" for i in range(size))}, APPLY


def archive(root: Path, size: int) -> tuple[dict[str, str], list[str]]:
    (root / "salt/tree").mkdir(parents=True)
    for i in range(size):
        (root / f"salt/tree/{i}").write_text(f"{i}\n" * 100)
    subprocess.run(["tar", "czf", "a.tgz", "tree"], cwd=root / "salt", check=True)
    return one("{archive.extracted: [name: OUT, source: 'salt://a.tgz', user: root]}")(root, size)


def sls_files(root: Path, size: int) -> tuple[dict[str, str], list[str]]:
    files = {f"salt/f{i}.sls": f"s{i}: test.nop" for i in range(size)}
    targets = ["G@os:Debian and not L@a,b{}", "E@ben.*|x{}", "I@role:web{} or ben*", "S@127.0.0.0/8 or x{}"]
    top = {"base": {targets[i % 4].format(i): [f"f{i}"] for i in range(size)}}
    return files | {"salt/top.sls": json.dumps(top)}, ["state.apply"]


def setting(number: int) -> str:
    return f"key{number} = {number:088}"


# Each with its larger size.
CASES: dict[str, tuple[Case, int]] = {
    "`file.managed` of {} MB": (large_file, 1000),
    "`file.replace` in {} lines of 100 bytes": (
        one("{file.replace: [name: OUT/a, pattern: '^none$', repl: x, ignore_if_missing: true]}", a=setting),
        1_000_000,
    ),
    "`file.line` in {} lines": (
        one("{file.line: [name: OUT/a, content: x, mode: ensure, before: '^key1 ']}", a=setting),
        100_000,
    ),
    "`file.blockreplace` in {} lines": (
        one("{file.blockreplace: [name: OUT/a, content: x, append_if_not_found: true]}", a=setting),
        100_000,
    ),
    "{} `file.append`s to one file": (
        each("{file.append: [name: OUT/a, text: 'line {{ i }}']}", a="line {}".format),
        1000,
    ),
    "{} `file.keyvalue`s in one file": (
        each("{file.keyvalue: [name: OUT/a, key: 'k{{ i }}', value: v]}", a="k{}=v".format),
        1000,
    ),
    "{} `ini.options_present`s in one file": (
        each("{ini.options_present: [name: OUT/a, sections: {'s{{ i }}': {k: v}}]}", a="[s{}]\nk = v".format),
        500,
    ),
    "`file.serialize` of {} values": (
        one("{file.serialize: [name: OUT/a, dataset: {{ range(SIZE) | list }}]}"),
        50_000,
    ),
    "{} folders and links": (each("{file.symlink: [name: 'OUT/d{{ i }}/l', target: a, makedirs: true]}"), 5000),
    "`archive.extracted` of {} files": (archive, 10_000),
    "{} guarded commands": (each("{cmd.run: [name: 'false', unless: 'true']}"), 500),
    "{} packages": (packages, 2000),
    "{} users": (users, 1000),
    "{} `ssh_auth` keys": (ssh_keys, 5000),
    "{} `host.present`s": (
        each("{host.present: [name: 'host{{ i }}', ip: '10.0.{{ i // 250 }}.{{ i % 250 }}']}"),
        1000,
    ),
    "{} cron jobs": (each("{cron.present: [name: 'echo {{ i }}', user: nobody]}"), 200),
    "{} `grains.present`s": (each("{grains.present: [name: 'g{{ i }}', value: v]}"), 200),
    "A top file of {} compound targets": (sls_files, 2000),
    "{} text filters": (expression("('a-b ' ~ i) | title | replace('-', '_') | indent(2) | truncate(9)"), 100_000),
    "{} regular expressions": (expression(r"('host' ~ i) | regex_replace('(\\d+)', '<\\1>')"), 100_000),
    "{} network filters": (expression("('10.0.0.' ~ i % 250 ~ '/24') | ipaddr"), 20_000),
    "{} hashes": (expression("i | string | sha256 | base64_encode"), 50_000),
    "{} `config.get`s": (expression("salt['config.get']('a:b', i)"), 20_000),
    "`sort`, `groupby` and `unique` of {}": (
        on_list("all | sort(attribute='s') | groupby('s') ~ all | map(attribute='n') | list | unique"),
        100_000,
    ),
    "`yaml` and `json` of {}, and back": (on_list("((all | yaml) ~ '') | load_yaml + all | json | load_json"), 10_000),
    **{
        f"`--out={name}` of {{}} rows": (outputter(name), 20_000)
        for name in ("nested", "json", "yaml", "pprint", "table", "txt")
    },
}


def time_case(programs: Programs, case: Case, size: int, products: list[str]) -> list[Figures | None]:
    with tempfile.TemporaryDirectory() as folder:
        files, words = case(Path(folder), size)
        commands = salt_commands(programs, Path(folder), files, *words)
        run_once(commands["Brine"])
        return [measure(commands[product], seconds=0.3) for product in products]


def compare(programs: Programs, only: str, with_salt: bool) -> None:
    print_heading("Work", "Brine", "Memory", "Time at a tenth", "Salt at a tenth", "Brine's gain there")
    for title, (case, size) in CASES.items():
        if only not in title:
            continue
        small, *salt = time_case(programs, case, size // 10, ["Brine", "Salt"] if with_salt else ["Brine"])
        [large] = time_case(programs, case, size, ["Brine"])
        assert small, title
        assert large, title
        theirs = [f"over {PATIENCE} s" if salt else "", ""]
        if salt and salt[0]:
            theirs = [duration(salt[0].seconds), times(salt[0].seconds / small.seconds)]
        own = [duration(large.seconds), f"{large.megabytes:.0f} MB", duration(small.seconds)]
        print_row(title.format(f"{size:,}"), *own, *theirs)
