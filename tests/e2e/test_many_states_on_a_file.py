"""States that look up their lines in an index of the file, which lasts from one state to the next."""

import json
import random
import time

import pytest
from machine import stand_in

KEY = "AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43
# The line for NAME, and the state that wants it there.
KINDS = {
    "file.append": ("NAME here", {"name": "FILE", "text": "NAME here"}),
    "file.keyvalue": ("NAME=1", {"name": "FILE", "key": "NAME", "value": 1, "append_if_not_found": True}),
    "ini.options_present": ("[NAME]\nk = 1", {"name": "FILE", "sections": {"NAME": {"k": 1}}}),
    "alias.present": ("NAME: root", {"name": "NAME", "target": "root"}),
    "host.present": ("10.0.0.1 NAME", {"name": "NAME", "ip": "10.0.0.1"}),
    "logrotate.set": ("/NAME {\n size 1\n}", {"key": "/NAME", "value": "size", "setting": 1, "conf_file": "FILE"}),
    "mount.fstab_present": (
        "/dev/NAME /NAME xfs defaults 0 0",
        {"name": "/dev/NAME", "fs_file": "/NAME", "fs_vfstype": "xfs", "config": "FILE", "mount": False},
    ),
    "nfs_export.present": ("/NAME host(rw)", {"name": "/NAME", "hosts": "host", "options": ["rw"], "exports": "FILE"}),
    "pkgrepo.managed": ("deb file:/NAME ./", {"name": "deb file:/NAME ./", "file": "FILE", "refresh": False}),
    "ssh_auth.present": (
        f"ssh-ed25519 {KEY}NAME",
        {"name": f"{KEY}NAME", "enc": "ssh-ed25519", "user": "root", "config": "FILE"},
    ),
    "ssh_known_hosts.present": (
        f"NAME ssh-ed25519 {KEY}",
        {"name": "NAME", "enc": "ssh-ed25519", "key": KEY, "config": "FILE", "hash_known_hosts": False},
    ),
}


def as_sls(states):
    return "#!json\n" + json.dumps(
        {
            f"s{i}": {function: [{key: value} for key, value in arguments.items()]}
            for i, (function, arguments) in enumerate(states)
        }
    )


def write_and_settle(path, text):
    path.write_text(text)
    time.sleep(0.06)  # No index is kept of a file that has just changed.


@pytest.mark.parametrize("is_dry", [False, True])
@pytest.mark.parametrize("function", KINDS)
def test_a_change_between_two_states_is_seen(site, monkeypatch, function, is_dry):
    for program in ("exportfs", "showmount"):
        stand_in(site, monkeypatch, program)
    line, arguments = KINDS[function]
    file = site.out / "file.list"
    site.configure(**{"aliases.file": str(file), "hosts.file": str(file)})

    def state(name):
        return function, json.loads(json.dumps(arguments).replace("NAME", name).replace("FILE", str(file)))

    def text(*names):
        return "".join(line.replace("NAME", name) + "\n" for name in names)

    write_and_settle(file, text("aaaa", "bbbb", "cccc"))
    other = site.write("other", text("aaaa", "bbbb", "dddd"))
    # A guard, because Brine takes those to change nothing. It keeps the file's size and time.
    quietly = f"touch -r {file} {other}; cp -p {other} {file}; sleep 0.06; false"
    is_told = is_dry or function in ("logrotate.set", "pkgrepo.managed")
    edit = ("file.managed", {"name": str(file), "source": str(other)}) if is_told else ("test.nop", {"onlyif": quietly})
    states = [state("aaaa"), state("bbbb"), state("cccc"), edit, state("dddd"), state("cccc")]
    results = list(site.apply(as_sls(states), test=is_dry).values())
    would_change = [result["result"] is None or bool(result["changes"]) for result in results]
    assert would_change == [False, False, False, is_told, False, True]


def test_absent_mounts_are_looked_up_by_their_point(site):
    file = site.out / "fstab"
    write_and_settle(file, "/dev/a /a xfs defaults 0 0\n# /dev/b /b xfs\n/dev/c /c\\040d/ xfs defaults")
    wanted = [("/dev/a", "/none"), ("/dev/b", "/b"), ("/dev/x", "/a"), ("/dev/c", "/c d"), ("/dev/c", "/c d")]
    states = [("mount.fstab_absent", {"name": name, "fs_file": point, "config": str(file)}) for name, point in wanted]
    changed = [bool(result["changes"]) for result in site.apply(as_sls(states)).values()]
    assert changed == [False, False, False, True, False]


def random_state(chance, path):
    section, key, value = chance.choice("st"), chance.choice("ab"), chance.choice("12")
    function, arguments = chance.choice(
        [
            ("ini.options_present", {"sections": {section: {key: value}}}),
            ("ini.options_present", {"sections": {key: value}}),
            ("ini.options_absent", {"sections": {section: [key]}}),
            ("ini.sections_present", {"sections": [section]}),
            ("ini.sections_absent", {"sections": [section]}),
            ("file.keyvalue", {"key": key, "value": value, "count": chance.choice([1, 2, -1]), "uncomment": "# "}),
            ("file.append", {"text": f"{key} = {value}", "ignore_whitespace": chance.random() < 0.5}),
            ("file.append", {"text": f"[{section}]\n{key}={value}"}),
            ("file.prepend", {"text": f"{key} ={value}"}),
        ]
    )
    return function, {"name": str(path)} | arguments


@pytest.mark.parametrize("seed", range(10))
def test_the_index_changes_no_result(site, seed):
    chance = random.Random(seed)
    lines = ["[s]", "[t] ; c", "a=1", "a = 2", "  b=1", "b=2", "#a=2", "", "a =", "1", "; note"]
    text = chance.choice(["\n", "\r\n"]).join(chance.choices(lines, k=14))
    states = [random_state(chance, site.out / "file") for _ in range(12)]
    write_and_settle(site.out / "file", text)

    def last_result(states):
        result = list(site.apply(as_sls(states), test=True).values())[-1]
        return result["result"], result["changes"], result["comment"]

    settled = [state for state in states if last_result([state])[0] is True]
    for state in states:
        assert last_result([*settled, state]) == last_result([state])
