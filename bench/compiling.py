"""The work that only Salt can do too."""

import json
import subprocess
from pathlib import Path

from measure import Command, Programs, site_config, write_files
from work import Work, returning, salt_commands

MODULE = {"salt/_modules/sample.py": "def twice(word):\n    return [word, word]\n"}


def states(programs: Programs, root: Path, scale: float) -> Work:
    requisite, count = "    - require:\n      - test: s{}\n", int(10000 * scale)
    sls = "".join(
        f"s{i}:\n  test.nop:\n    - name: n{i}\n" + (requisite.format(i - 1) if i % 2 else "") for i in range(count)
    )
    return returning(salt_commands(programs, root, {"salt/main.sls": sls}, "state.apply", "main"), count)


def pillar(programs: Programs, root: Path, scale: float) -> Work:
    names = [f"p{i}" for i in range(int(200 * scale))]
    body = "".join(f"    g{i}:\n" + "".join(f"      k{j}: value {j}\n" for j in range(10)) for i in range(50))
    files = {f"pillar/{name}.sls": f"site:\n  {name}:\n{body}" for name in names}
    files["pillar/top.sls"] = f"base: {{'*': {names}}}"
    return returning(salt_commands(programs, root, files, "pillar.keys", "site"), len(names))


def grains(programs: Programs, root: Path, scale: float) -> Work:
    return returning(salt_commands(programs, root, {}, "grains.items"), 50)


def formulas(count: int) -> dict[str, str]:
    """Each has ten states, in the usual layout: defaults, a map that merges the pillar in, and a template."""
    files: dict[str, str] = {}
    for name in (f"app{i}" for i in range(count)):
        imports = f"{{% from '{name}/map.jinja' import app with context %}}\n"
        files |= {
            f"salt/{name}/defaults.yaml": f"package: {name}\nsettings:\n"
            + "".join(f"  k{i}: {i}\n" for i in range(20)),
            f"salt/{name}/map.jinja": f"""
{{% import_yaml '{name}/defaults.yaml' as defaults %}}
{{% set app = salt['grains.filter_by']({{'all': defaults, 'Debian': {{'user': 'www'}}, 'RedHat': {{'user': 'web'}}}},
                                      base='all', merge=salt['pillar.get']('{name}', {{}})) %}}""",
            f"salt/{name}/conf.j2": imports
            + "# {{ grains.id }}\n{% for key, value in app.settings | dictsort %}{{ key }} = {{ value }}\n{% endfor %}",
            f"salt/{name}/init.sls": f"""{imports}
{name}:
  pkg.installed:
    - name: {{{{ app.package }}}}
  service.running:
    - enable: true
    - watch:
      - file: /etc/{name}/*
{{% for part in 'a', 'b', 'c', 'd' %}}
/var/lib/{name}/{{{{ part }}}}:
  file.directory:
    - user: {{{{ app.user }}}}
/etc/{name}/{{{{ part }}}}.conf:
  file.managed:
    - source: salt://{name}/conf.j2
    - template: jinja
    - require:
      - pkg: {name}
{{% endfor %}}
""",
        }
    names = [f"app{i}" for i in range(count)]
    settings = "".join(f"{name}: {{settings: {{k0: '{{{{ grains.id }}}}'}}}}\n" for name in names)
    tops = {"salt/top.sls": f"base: {{'*': {names}}}", "pillar/top.sls": "base: {'*': [apps]}"}
    return files | tops | {"pillar/apps.sls": settings}


def formula(programs: Programs, root: Path, scale: float) -> Work:
    count = max(1, int(3 * scale))
    return returning(salt_commands(programs, root, formulas(count), "state.show_lowstate"), 10 * count)


def fleet_check(programs: Programs, root: Path, scale: float) -> Work:
    """Salt compiles a hundredth of the minions, and renders none of their templates."""
    count = int(1000 * scale)
    compile_one = salt_commands(programs, root, formulas(30), "state.show_lowstate")["Salt"]
    own = json.loads(subprocess.check_output([programs.of("Brine", "-call"), "-c", root, "--out=json", "-g"]))["local"]
    write_files(root, {"master": site_config(root), "grains.json": json.dumps({f"m{i}": own for i in range(count)})})
    commands: dict[str, Command] = {
        "Brine": [programs.of("Brine", "-check"), "-c", root, "--strict", "--grains", root / "grains.json"],
        "Salt": ["sh", "-ec", f'for i in $(seq {max(1, count // 100)}); do "$@" --id=m$i; done', "sh", *compile_one],
    }

    def check(product: str) -> None:
        if product == "Salt":
            returning({"Salt": compile_one}, 300).check("Salt")
        else:
            assert f"{300 * count} states: 0 errors" in subprocess.check_output(commands["Brine"], text=True)

    return Work(commands, check, needs_warming=False)


def with_module(programs: Programs, root: Path, files: dict[str, str], *words: str) -> Work:
    subprocess.check_output(salt_commands(programs, root, MODULE | files, "saltutil.sync_modules")["Salt"])
    return returning(salt_commands(programs, root, {}, *words), 1)


def python_call(programs: Programs, root: Path, scale: float) -> Work:
    return with_module(programs, root, {}, "sample.twice", "a")


def python_calls(programs: Programs, root: Path, scale: float) -> Work:
    loop = f"{{% for i in range({int(10000 * scale)}) %}}{{% do salt['sample.twice'](i) %}}{{% endfor %}}"
    return with_module(programs, root, {"salt/main.sls": f"{loop}a: test.nop"}, "state.apply", "main")
