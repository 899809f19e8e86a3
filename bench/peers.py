"""The work that other tools can do too."""

import json
import pwd
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from measure import Command, Programs, write_files
from work import Work, salt_commands

PLAIN = "line\n" * 500
LINES = 30


def peer_commands(programs: Programs, root: Path, **texts: str) -> dict[str, Command]:
    control = 'body common control { bundlesequence => { "main" }; }\nbody agent control { ifelapsed => "0"; }\n'
    play = "- hosts: localhost\n  gather_facts: false\n  tasks:\n"
    files = {"main.cf": control + texts["cfengine"], "main.pp": texts["puppet"], "main.yml": play + texts["ansible"]}
    write_files(root, files | {"deploy.py": "from pyinfra.operations import *\n" + texts["pyinfra"]})
    (root / "main.cf").chmod(0o600)
    return {
        "CFEngine": ["cf-agent", "--no-lock", "--file", root / "main.cf"],
        "Puppet": ["puppet", "apply", root / "main.pp"],
        "pyinfra": [programs.peers / "pyinfra", "-y", "@local", root / "deploy.py"],
        "Ansible": [
            "env",
            "LC_ALL=C.UTF-8",
            "ANSIBLE_PIPELINING=1",
            programs.peers / "ansible-playbook",
            root / "main.yml",
        ],
    }


def start(programs: Programs, root: Path, scale: float) -> Work:
    peers = peer_commands(
        programs,
        root,
        cfengine='bundle agent main { vars: "a" string => "a"; }',
        puppet="$a = 'a'",
        ansible="  - meta: noop\n",
        pyinfra="",
    )
    return Work(salt_commands(programs, root, {}, "state.single", "test.nop", "a") | peers, lambda _: None)


@dataclass
class Host:
    """Each resource is a line of its own in every language, as it would be in a real tree."""

    root: Path
    scale: float

    def __post_init__(self) -> None:
        def some(count: int) -> range:
            return range(max(1, round(count * self.scale)))

        self.out = self.root / "out"
        installed = subprocess.check_output(["dpkg-query", "-Wf", "${db:Status-Status} ${Package}\n"], text=True)
        self.packages = [line.split()[1] for line in installed.splitlines() if line.startswith("installed")]
        self.packages = [name for name in self.packages if name.isalnum()][: len(some(20))]
        self.folders = [f"{self.out}/d{i}" for i in some(50)]
        self.templates = {f"{self.folders[i % len(self.folders)]}/t{i}": i for i in some(300)}
        self.files = [f"{self.folders[i % len(self.folders)]}/f{i}" for i in some(100)]
        self.links = [f"{self.out}/l{i}" for i in some(20)]
        self.edits = [f"{self.out}/e{i}" for i in some(10)]
        self.marks = [f"{self.out}/c{i}" for i in some(10)]
        self.users = [f"bench{i}" for i in some(5)]

    def sources(self) -> dict[str, str]:
        forms = {"j2": "{{ n }}", "mustache": "{{n}}", "epp": "<%= $n %>"}
        templates = {f"salt/t.{kind}": "".join(f"key{i} = {n}\n" for i in range(LINES)) for kind, n in forms.items()}
        return templates | {"salt/plain": PLAIN}

    def salt(self) -> str:
        def state(name: str, function: str, **arguments: object) -> str:
            return f"{name}:\n  {function}:\n" + "".join(f"    - {k}: {json.dumps(v)}\n" for k, v in arguments.items())

        templated = {"source": "salt://t.j2", "template": "jinja", "mode": "0640"}
        return "".join(
            [state(path, "file.directory", mode="0755") for path in self.folders]
            + [state(path, "file.managed", context={"n": n}, **templated) for path, n in self.templates.items()]
            + [state(path, "file.managed", source="salt://plain", mode="0640") for path in self.files]
            + [state(path, "file.symlink", target=self.folders[0]) for path in self.links]
            + [state(name, "pkg.installed", refresh=False) for name in self.packages]
            + [state(path, "file.replace", pattern="^port=.*", repl="port=443", backup=False) for path in self.edits]
            + [state(f"touch {path}", "cmd.run", creates=path) for path in self.marks]
            + [state(name, "user.present", createhome=False) for name in self.users]
        )

    def cfengine(self) -> str:
        source = f"{self.root}/salt"
        template = f'create => "true", template_method => "mustache", edit_template => "{source}/t.mustache"'
        files = (
            [f'"{path}/." create => "true", perms => m("755");' for path in self.folders]
            + [
                f"""'{path}' {template}, template_data => parsejson('{{"n": {n}}}'), perms => m("640");"""
                for path, n in self.templates.items()
            ]
            + [f'"{path}" copy_from => cp("{source}/plain"), perms => m("640");' for path in self.files]
            + [f'"{path}" link_from => ln("{self.folders[0]}");' for path in self.links]
            + [f'"{path}" edit_line => port, edit_defaults => plain;' for path in self.edits]
        )
        sections = {
            "files": files,
            "packages": [f'"{name}" package_policy => "add", package_method => dpkg;' for name in self.packages],
            "users": [f'"{name}" policy => "present";' for name in self.users],
            "commands": [f'"/usr/bin/touch {path}" if => not(fileexists("{path}"));' for path in self.marks],
        }
        body = "".join(f"{kind}:\n" + "\n".join(lines) + "\n" for kind, lines in sections.items())
        return f"bundle agent main {{\n{body}}}\n{CFENGINE_BODIES}"

    def puppet(self) -> str:
        source = f"{self.root}/salt"
        return "\n".join(
            [f"file {{ '{path}': ensure => directory, mode => '0755' }}" for path in self.folders]
            + [
                f"file {{ '{path}': content => epp('{source}/t.epp', {{n => {n}}}), mode => '0640' }}"
                for path, n in self.templates.items()
            ]
            + [f"file {{ '{path}': source => '{source}/plain', mode => '0640' }}" for path in self.files]
            + [f"file {{ '{path}': ensure => link, target => '{self.folders[0]}' }}" for path in self.links]
            + [f"package {{ '{name}': ensure => installed }}" for name in self.packages]
            + [
                f"file {{ '{path}': content => regsubst(file('{path}'), '^port=.*', 'port=443') }}"
                for path in self.edits
            ]
            + [f"exec {{ '/usr/bin/touch {path}': creates => '{path}' }}" for path in self.marks]
            + [f"user {{ '{name}': ensure => present }}" for name in self.users]
        )

    def ansible(self) -> str:
        source = f"{self.root}/salt"
        tasks: list[object] = [
            *({"file": {"path": path, "state": "directory", "mode": "0755"}} for path in self.folders),
            *(
                {"template": {"src": f"{source}/t.j2", "dest": path, "mode": "0640"}, "vars": {"n": n}}
                for path, n in self.templates.items()
            ),
            *({"copy": {"src": f"{source}/plain", "dest": path, "mode": "0640"}} for path in self.files),
            *({"file": {"path": path, "state": "link", "src": self.folders[0]}} for path in self.links),
            {"command": {"argv": ["dpkg", "--status", *self.packages]}, "changed_when": False},
            *({"replace": {"path": path, "regexp": "^port=.*", "replace": "port=443"}} for path in self.edits),
            *({"command": {"cmd": f"touch {path}", "creates": path}} for path in self.marks),
            *({"user": {"name": name, "create_home": False}} for name in self.users),
        ]
        return "".join(f"  - {json.dumps(task)}\n" for task in tasks)

    def pyinfra(self) -> str:
        source = f"{self.root}/salt"
        return "\n".join(
            [f"files.directory({path!r}, mode=755)" for path in self.folders]
            + [f"files.template('{source}/t.j2', {path!r}, mode=640, n={n})" for path, n in self.templates.items()]
            + [f"files.put('{source}/plain', {path!r}, mode=640)" for path in self.files]
            + [f"files.link({path!r}, target={self.folders[0]!r})" for path in self.links]
            + [f"apt.packages({self.packages!r})"]
            + [f"files.replace({path!r}, '^port=80', 'port=443')" for path in self.edits]
            + [f"server.shell('test -e {path} || touch {path}')" for path in self.marks]
            + [f"server.user({name!r}, ensure_home=False)" for name in self.users]
        )

    def reset(self) -> None:
        shutil.rmtree(self.out, ignore_errors=True)
        write_files(Path("/"), dict.fromkeys(self.edits, "name=shop\nport=80\n"))
        for name in ("passwd", "shadow", "group", "gshadow", "subuid", "subgid"):
            lines = Path("/etc", name).read_text().splitlines(keepends=True)
            Path("/etc", name).write_text("".join(line for line in lines if not line.startswith("bench")))

    def check(self, program: str) -> None:
        for path, n in self.templates.items():
            assert Path(path).read_text().split() == [word for i in range(LINES) for word in (f"key{i}", "=", str(n))]
        assert all(Path(path).read_text() == PLAIN for path in self.files), program
        assert all(Path(path).stat().st_mode & 0o777 == 0o640 for path in [*self.files, *self.templates]), program
        assert all(str(Path(path).resolve()) == self.folders[0] for path in self.links), program
        assert all(Path(path).read_text() == "name=shop\nport=443\n" for path in self.edits), program
        assert all(Path(path).exists() for path in self.marks), program
        assert all(pwd.getpwnam(name) for name in self.users)


CFENGINE_BODIES = r"""
body perms m(mode) { mode => "$(mode)"; rxdirs => "false"; }
body copy_from cp(from) { source => "$(from)"; compare => "binary"; copy_backup => "false"; }
body link_from ln(to) { source => "$(to)"; link_type => "symlink"; }
body depth_search all { depth => "inf"; }
body edit_defaults plain { edit_backup => "false"; }
body replace_with text(new) { replace_value => "$(new)"; }
bundle edit_line port { replace_patterns: "^port=(?!443).*" replace_with => text("port=443"); }
body package_method dpkg {
  package_changes => "bulk";
  package_list_command => "/usr/bin/dpkg -l";
  package_list_name_regex => "ii\s+([^\s:]+).*";
  package_list_version_regex => "ii\s+[^\s]+\s+([^\s]+).*";
  package_installed_regex => "ii.*";
  package_name_convention => "$(name)";
  package_add_command => "/usr/bin/apt-get --yes install";
}
"""


def host(programs: Programs, root: Path, scale: float, is_first_run: bool = False) -> Work:
    made = Host(root, scale)
    commands = salt_commands(programs, root, made.sources() | {"salt/main.sls": made.salt()}, "state.apply", "main")
    commands |= peer_commands(
        programs, root, cfengine=made.cfengine(), puppet=made.puppet(), ansible=made.ansible(), pyinfra=made.pyinfra()
    )
    return Work(commands, made.check, made.reset, is_first_run)


def new_host(programs: Programs, root: Path, scale: float) -> Work:
    return host(programs, root, scale, is_first_run=True)


def recurse(programs: Programs, root: Path, scale: float) -> Work:
    files = {f"{i % 100}/{i}": f"{i}\n" * 200 for i in range(int(5000 * scale))}
    tree, out = root / "salt/tree", root / "out"
    write_files(tree, files)
    sls = f"{out}: {{file.recurse: [source: 'salt://tree']}}"
    commands = salt_commands(programs, root, {"salt/main.sls": sls}, "state.apply", "main") | peer_commands(
        programs,
        root,
        cfengine=f'bundle agent main {{ files: "{out}/." copy_from => cp("{tree}"), depth_search => all; }}'
        + CFENGINE_BODIES,
        puppet=f"file {{ '{out}': source => '{tree}', recurse => remote, max_files => -1 }}",
        ansible=f"  - copy: {{src: '{tree}/', dest: '{out}'}}\n",
        pyinfra=f"files.sync('{tree}', '{out}')",
    )

    def check(program: str) -> None:
        assert all((out / name).read_text() == text for name, text in files.items()), program

    return Work(commands, check, lambda: shutil.rmtree(out, ignore_errors=True))


TEMPLATE = """\
{% macro entry(name, options) %}[{{ name | upper | replace('-', '_') }}]
{% for key, value in options | dictsort %}{{ '%-8s' | format(key) }} = {{ value | default('none') | string | trim }}
{% endfor %}{% endmacro %}
{% for i in range(COUNT) %}{% for j in range(100) %}
{{- entry('host-' ~ i ~ '-' ~ j, {'port': 8000 + j, 'tags': [i, 'a'] | join(','), 'on': 'y' if j is even else 'n'}) }}
{%- endfor %}{% endfor %}"""
RENDER = """\
import pathlib, sys, minijinja
text = minijinja.Environment(debug=False).render_str(pathlib.Path(sys.argv[1]).read_text())
pathlib.Path(sys.argv[2]).write_text(text)
"""


def template(programs: Programs, root: Path, scale: float) -> Work:
    count, out = int(140 * scale), root / "big"
    files = {
        "salt/main.sls": f"{out}: {{file.managed: [source: 'salt://big.j2', template: jinja]}}",
        "salt/big.j2": TEMPLATE.replace("COUNT", str(count)),
        "render.py": RENDER,
    }
    commands = salt_commands(programs, root, files, "state.apply", "main")
    commands["MiniJinja"] = [programs.peers / "python", root / "render.py", root / "salt/big.j2", out]

    def check(program: str) -> None:
        lines = out.read_text().strip().splitlines()
        assert (len(lines), lines[-4]) == (400 * count, f"[HOST_{count - 1}_99]"), program

    return Work(commands, check, lambda: out.unlink(missing_ok=True))
