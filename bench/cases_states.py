"""The states, each with many of its kind or with one that is large."""

import base64
import subprocess
from functools import partial
from pathlib import Path

from cases import APPLY, Case, after, each, one


def large_file(root: Path, megabytes: int) -> tuple[dict[str, str], list[str]]:
    (root / "salt").mkdir()
    with (root / "salt/large").open("wb") as file:
        for _ in range(megabytes):
            file.write(bytes(range(256)) * 4096)
    return {"salt/main.sls": f"{root}/large: {{file.managed: [source: 'salt://large']}}"}, APPLY


def packages(state: str, root: Path, size: int) -> tuple[dict[str, str], list[str]]:
    """They are only entries in dpkg's list, which is put back when the isolation ends."""
    status = Path("/var/lib/dpkg/status")
    real = [entry for entry in status.read_text().split("\n\n") if entry and not entry.startswith("Package: bench")]
    entry = (
        "Package: bench{}\nStatus: install ok installed\nMaintainer: a\nArchitecture: all\nVersion: 1\nDescription: a"
    )
    status.write_text("\n\n".join(real + [entry.format(i) for i in range(size)]) + "\n")
    return each(state)(root, size)


def accounts(state: str, root: Path, size: int) -> tuple[dict[str, str], list[str]]:
    forms = {"passwd": "many{0}:x:{1}:{1}::/none:/bin/sh", "group": "many{0}:x:{1}:", "shadow": "many{0}:!:20000::::::"}
    for name, form in forms.items():
        real = [line for line in Path("/etc", name).read_text().splitlines() if not line.startswith("many")]
        Path("/etc", name).write_text("\n".join(real + [form.format(i, 20000 + i) for i in range(size)]) + "\n")
    return each(state)(root, size)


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


def setting(number: int) -> str:
    return f"key{number} = {number:088}"


ADDRESS = "10.0.{{ i // 250 }}.{{ i % 250 }}"
MANY_FILES = "seq SIZE | xargs touch"
REPOSITORY = f"git init -qb main from; cd from; {MANY_FILES}; git add .; git -c user.name=a -c user.email=a@example.test commit -qm a"
MARKED = "marker_start: '# {{ i }} begins', marker_end: '# {{ i }} ends'"
RULE = "chain: INPUT, jump: ACCEPT, proto: tcp, dport: {{ 1000 + i }}"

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
    "{} packages": (partial(packages, "{pkg.installed: [name: 'bench{{ i }}', refresh: false]}"), 2000),
    "{} users": (
        partial(accounts, "{user.present: [name: 'many{{ i }}', shell: /bin/sh, home: /none, createhome: false]}"),
        1000,
    ),
    "{} `ssh_auth` keys": (ssh_keys, 5000),
    "{} `host.present`s": (
        each("{host.present: [name: 'host{{ i }}', ip: '10.0.{{ i // 250 }}.{{ i % 250 }}']}"),
        1000,
    ),
    "{} cron jobs": (each("{cron.present: [name: 'echo {{ i }}', user: nobody]}"), 200),
    "{} `grains.present`s": (each("{grains.present: [name: 'g{{ i }}', value: v]}"), 200),
    "{} `file.replace`s in one file": (
        each("{file.replace: [name: OUT/a, pattern: '^k{{ i }}=.*', repl: 'k{{ i }}=v']}", a="k{}=v".format),
        1000,
    ),
    "{} `file.line`s in one file": (
        each("{file.line: [name: OUT/a, content: 'k{{ i }}=v', match: '^k{{ i }}=', mode: replace]}", a="k{}=v".format),
        1000,
    ),
    "{} `file.blockreplace`s in one file": (
        each(f"{{file.blockreplace: [name: OUT/a, content: x, {MARKED}]}}", a="# {0} begins\nx\n# {0} ends".format),
        500,
    ),
    "{} `file.comment`s in one file": (
        each("{file.comment: [name: OUT/a, regex: '^k{{ i }}=']}", a="#k{}=v".format),
        1000,
    ),
    "{} `file.uncomment`s in one file": (
        each("{file.uncomment: [name: OUT/a, regex: '^k{{ i }}=']}", a="k{}=v".format),
        1000,
    ),
    "{} `file.prepend`s to one file": (
        each("{file.prepend: [name: OUT/a, text: 'line {{ i }}']}", a="line {}".format),
        1000,
    ),
    "`file.append` of {} lines": (
        one("{file.append: [name: OUT/a, text: {{ range(SIZE) | map('string') | list }}]}", a=str),
        20_000,
    ),
    "`file.keyvalue` of {} keys": (
        one(
            "{file.keyvalue: [name: OUT/a, key_values: {{ dict(range(SIZE) | zip(range(SIZE))) }}]}", a="{0}={0}".format
        ),
        20_000,
    ),
    "`ini.options_present` of {} options": (
        one("{ini.options_present: [name: OUT/a, sections: {s: {{ dict(range(SIZE) | zip(range(SIZE))) }} }]}"),
        10_000,
    ),
    "{} `ini.options_absent`s in one file": (
        each("{ini.options_absent: [name: OUT/a, sections: {'s{{ i }}': [x]}]}", a="[s{}]\nk = v".format),
        500,
    ),
    "{} `file.managed`s with `contents`": (
        each("{file.managed: [name: 'OUT/{{ i }}', contents: x, mode: 644, user: root]}"),
        10_000,
    ),
    "{} `file.accumulated`s": (
        each(
            "{file.accumulated: [name: a, filename: OUT/a, text: 'x{{ i }}', require_in: [file: all]]}{% if loop.last %}\nall: {file.managed: [name: OUT/a, template: jinja, contents: \"{{ '{{ accumulator.a }}' }}\"]}{% endif %}"
        ),
        5000,
    ),
    "`file.directory` that recurses over {} files": (
        after(MANY_FILES, one("{file.directory: [name: OUT, user: root, file_mode: 644, recurse: [user, mode]]}")),
        20_000,
    ),
    "`file.directory` that cleans around {} managed files": (
        each(
            "{file.managed: [name: 'OUT/d/{{ i }}', contents: x, makedirs: true, require_in: [file: all]]}{% if loop.last %}\nall: {file.directory: [name: OUT/d, clean: true]}{% endif %}"
        ),
        5000,
    ),
    "`file.tidied` of {} files": (
        after(MANY_FILES, one("{file.tidied: [name: OUT, age: 9, age_size_only: age]}")),
        20_000,
    ),
    "`file.retention_schedule` of {} files": (
        after(MANY_FILES, one("{file.retention_schedule: [name: OUT, retain: {most_recent: all}]}")),
        20_000,
    ),
    "{} `file.absent`s, `exists`s and `missing`s": (
        each("{file.{{ loop.cycle('absent', 'missing', 'exists') }}: [name: 'OUT/{{ loop.cycle(i, i, 'empty') }}']}"),
        10_000,
    ),
    "{} `file.copy`s and `hardlink`s": (
        each(
            "{file.{{ loop.cycle('copy', 'hardlink') }}: [name: 'OUT/{{ i }}', {{ loop.cycle('source', 'target') }}: OUT/empty]}"
        ),
        5000,
    ),
    "`file.decode` of {} KB": (one("{file.decode: [name: OUT/a, encoded_data: {{ 'YWFh' * 333 * SIZE }}]}"), 10_000),
    "`file.patch` of {} lines": (
        after(
            "seq SIZE > a; seq SIZE | sed '0~9s/$/x/' | diff -u a - > p || true",
            one("{file.patch: [name: OUT/a, source: OUT/p]}"),
        ),
        20_000,
    ),
    "{} `acl.present`s": (
        after(
            MANY_FILES, each("{acl.present: [name: 'OUT/{{ i + 1 }}', acl_type: user, acl_name: daemon, perms: rw]}")
        ),
        100,
    ),
    "{} `alias.present`s": (each("{alias.present: [name: 'a{{ i }}', target: root]}"), 1000),
    "{} `alternatives.install`s": (
        each("{alternatives.install: [name: 'bench{{ i }}', link: 'OUT/l{{ i }}', path: OUT/empty, priority: 1]}"),
        100,
    ),
    "`apache.configfile` of {} hosts": (
        one(
            "{apache.configfile: [name: OUT/a, config: {{ [{'VirtualHost': {'this': '*:80', 'ServerName': 'a'}}] * SIZE }}]}"
        ),
        10_000,
    ),
    "`debconf.set` of {} answers": (
        one(
            "{debconf.set: [name: bench, data: { {% for i in range(SIZE) %}'bench/q{{ i }}': {type: string, value: a}, {% endfor %} }]}"
        ),
        50,
    ),
    "{} `disk.status`es": (each("{disk.status: [name: /, maximum: 100]}"), 100),
    "{} `environ.setenv`s": (each("{environ.setenv: [name: 'V{{ i }}', value: v]}"), 2000),
    "{} `git.config_set`s": (
        after("git init -q .", each("{git.config_set: [name: 'a.k{{ i }}', value: v, repo: OUT]}")),
        100,
    ),
    "`git.latest` of {} files": (after(REPOSITORY, one("{git.latest: [name: OUT/from, target: OUT/to]}")), 10_000),
    "`grains.list_present` of {} items": (
        one("{grains.list_present: [name: g, value: {{ range(SIZE) | list }}]}"),
        20_000,
    ),
    "{} groups": (partial(accounts, "{group.present: [name: 'many{{ i }}']}"), 1000),
    "{} absent users and groups": (
        partial(accounts, "{ {{- loop.cycle('user', 'group') }}.absent: [name: 'none{{ i }}']}"),
        1000,
    ),
    "{} `host.absent`s and `only`s": (
        each(f"{{host.{{{{ loop.cycle('absent: [ip: 10.9.9.9', 'only: [hostnames: h') }}}}, name: {ADDRESS}]}}"),
        1000,
    ),
    "{} `iptables.append`s": (after("iptables -F", each(f"{{iptables.append: [table: filter, {RULE}]}}")), 100),
    "{} `nftables.append`s": (
        after(
            "nft 'flush ruleset; add table ip filter; add chain ip filter INPUT'",
            each(f"{{nftables.append: [table: filter, {RULE}]}}"),
        ),
        100,
    ),
    "{} `logrotate.set`s in one file": (
        each(
            "{logrotate.set: [key: '/l{{ i }}', value: rotate, setting: 2, conf_file: OUT/a]}",
            a="/l{} {{\n  rotate 2\n}}".format,
        ),
        500,
    ),
    "{} `module.run`s and `loop.until_no_eval`s": (
        each("{ {{- loop.cycle('module.run: [', 'loop.until_no_eval: [expected: true, ') }}name: test.ping]}"),
        10_000,
    ),
    "{} `mount.fstab_present`s": (
        each(
            "{mount.fstab_present: [name: '/dev/d{{ i }}', fs_file: '/m{{ i }}', fs_vfstype: ext4, mount: false, config: OUT/empty]}"
        ),
        500,
    ),
    "{} `network.managed`s": (
        after(
            "mkdir -p /etc/network; : > /etc/network/interfaces",
            each(
                f"{{network.managed: [name: 'e{{{{ i }}}}', type: eth, enabled: false, proto: static, ipaddr: {ADDRESS}, netmask: 255.0.0.0]}}"
            ),
        ),
        200,
    ),
    "{} `pip.installed`s": (
        after("/usr/bin/python3 -m venv .", each("{pip.installed: [name: pip, bin_env: OUT]}")),
        10,
    ),
    "`pkg.installed` of {} packages": (
        partial(
            packages,
            "{% if i %}test.nop{% else %}{pkg.installed: [refresh: false, pkgs: [{% for n in range(SIZE) %}bench{{ n }}, {% endfor %}]]}{% endif %}",
        ),
        2000,
    ),
    "{} `pkg.removed`s": (partial(packages, "{pkg.removed: [name: 'none{{ i }}']}"), 2000),
    "{} `pkg.unheld`s": (partial(packages, "{pkg.unheld: [name: 'bench{{ i }}']}"), 200),
    "{} `pkgrepo.managed`s": (
        each(
            "{pkgrepo.managed: [name: 'deb file:/r{{ i }} ./', file: '/etc/apt/sources.list.d/bench{{ i }}.list', refresh: false]}"
        ),
        200,
    ),
    "`rsync.synchronized` of {} files": (
        after(
            f"mkdir from; cd from; {MANY_FILES}",
            one("{rsync.synchronized: [name: OUT/to, source: OUT/from/, prepare: true]}"),
        ),
        10_000,
    ),
    "`ssh_auth.manage` of {} keys": (
        one(
            "{ssh_auth.manage: [user: root, config: OUT/a, ssh_keys: {{ salt['file.read']('OUT/keys').splitlines() }}]}",
            keys=lambda i: f"ssh-ed25519 {ssh_key(i)}",
            a=lambda i: f"ssh-ed25519 {ssh_key(i)}",
        ),
        5000,
    ),
    "{} `ssh_known_hosts.present`s": (
        each(
            f"{{ssh_known_hosts.present: [name: 'host{{{{ i }}}}', enc: ssh-ed25519, key: {ssh_key(0)}, config: OUT/a, hash_known_hosts: false]}}",
            a=lambda i: f"host{i} ssh-ed25519 {ssh_key(0)}",
        ),
        500,
    ),
    "{} `status.process`es": (each("{status.process: [name: sh]}"), 200),
    "{} `sysctl.present`s": (
        each("{sysctl.present: [name: net.ipv4.ip_default_ttl, value: 64, config: OUT/a]}", a="k{} = 1".format),
        500,
    ),
    "{} `webutil.user_exists`s": (
        each("{webutil.user_exists: [name: 'u{{ i }}', password: p, htpasswd_file: OUT/a]}", a="u{}:x".format),
        1000,
    ),
    "{} `x509.private_key_managed`s": (each("{x509.private_key_managed: [name: 'OUT/{{ i }}', algo: ed25519]}"), 1000),
    "{} states that each require the last": (each("{test.nop: [require: [{{ 's' ~ (i - 1) if i }}]]}"), 20_000),
    "{} states that require by a glob": (
        each("{test.nop: [require: [{{ \"test: 'a*'\" }}]]}{% if loop.last %}\na: test.nop{% endif %}"),
        5000,
    ),
    "{} states that watch or listen to one": (
        each(
            "{test.nop: [{{ loop.cycle('watch', 'listen', 'onchanges', 'onfail', 'prereq_in', 'use') }}: [test: a]]}{% if loop.last %}\na: test.nop{% endif %}"
        ),
        10_000,
    ),
    "One state with {} `names`": (one("{test.nop: [names: {{ range(SIZE) | map('string') | list }}]}"), 20_000),
}
