"""file.managed, file.serialize and file.decode, and how a file is written."""

import difflib
import os
import random
import resource
import stat
import struct
import subprocess
import time
import tomllib

import pytest
from conftest import BRINE_CALL


@pytest.fixture
def target(site):
    return site.out / "file"


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_new_file(site):
    target = site.out / "a/b/file"
    arguments = {"contents": "text", "user": "daemon", "mode": "0640"}
    assert site.state("file.managed", target, **arguments)["comment"].startswith("Parent directory not present")
    preview, applied = site.converge("file.managed", target, makedirs=True, **arguments)
    assert (preview["result"], preview["changes"]) == (None, {"newfile": str(target)})
    assert applied["changes"] == {"diff": "New file", "user": "daemon", "mode": "0640"}
    assert (target.read_text(), target.owner(), mode_of(target)) == ("text\n", "daemon", 0o640)
    assert (target.parent.owner(), mode_of(target.parent)) == ("daemon", 0o750)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"contents": ["a", 1, "b\r\nc"]}, b"a\n1\nb\nc\n"),
        ({"contents": "a\n\n", "contents_newline": False}, b"a"),
        ({"contents": ""}, b""),
        ({"contents": "é", "encoding": "latin-1"}, b"\xe9\n"),
        ({"contents": "é€", "encoding": "ascii", "encoding_errors": "xmlcharrefreplace"}, b"&#233;&#8364;\n"),
        ({"contents_pillar": ["app:one", "app:two"]}, b"1\n2\n"),
        ({"contents_grains": "id"}, b"node.example.test\n"),
        (
            {"contents": "{{ a }}{{ b }}", "template": "jinja", "defaults": {"a": 1, "b": 2}, "context": {"b": 3}},
            b"13\n",
        ),
        ({"source": ["salt://absent", "salt://plain"]}, b"{{ mode }} {{ extra }}"),
        ({"source": "salt://plain", "template": "jinja", "mode": 600, "extra": "x"}, b"0600 x"),
        ({"source": "salt://binary", "template": "jinja"}, b"\0\xff{{"),
    ],
)
def test_contents(site, target, arguments, expected):
    site.set_pillar({"app": {"one": "1", "two": 2}})
    site.write("salt/plain", "{{ mode }} {{ extra }}")
    site.write("salt/binary", b"\0\xff{{")
    site.converge("file.managed", target, **arguments)
    assert target.read_bytes() == expected


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"contents": "x", "source": "salt://x"}, "'source' cannot be used in combination"),
        ({"contents_pillar": None}, "'contents_pillar' is None"),
        ({"contents_pillar": "absent"}, "Pillar absent does not exist"),
        ({"contents_pillar": "null"}, "Pillar null is None"),
        ({"contents_pillar": "mapping"}, "Pillar mapping is a mapping"),
        ({"contents": "", "allow_empty": False}, "would result in empty contents"),
        ({"contents": "x", "mode": 999}, "'mode' must be octal"),
        ({"contents": "x", "user": "nobody-at-all"}, "User nobody-at-all is not available"),
        ({"contents": "é", "encoding": "ascii"}, "can't encode character '\\xe9'"),
        ({"contents": "x", "check_cmd": "grep -q y"}, "check_cmd execution failed"),
        ({"contents": "{{ absent }}", "template": "jinja"}, "'absent' is undefined"),
        ({"source": "salt://../etc/minion"}, "not found in saltenv 'base'"),
        ({"source": "/etc/passwd", "source_hash": "0" * 64}, "does not match actual checksum"),
        ({"source": "s3://bucket/key"}, "does not support s3://"),
    ],
)
def test_refusal_leaves_the_file(site, target, arguments, complaint):
    site.set_pillar({"null": None, "mapping": {"a": 1}})
    target.write_text("old")
    result = site.state("file.managed", target, **arguments)
    assert (result["result"], result["changes"], target.read_text()) == (False, {}, "old")
    assert complaint in result["comment"]


def test_number_keeps_its_spelling(site, target):
    site.apply(f"{target}: {{file.managed: [contents: 2.10]}}")
    assert target.read_text() == "2.10\n"


def test_check_cmd_sees_the_new_file(site, target):
    check = """sh -c 'grep -q new "$0" && [ "$(stat -c %a "$0")" = 440 ] && [ "${0##*.}" = conf ]'"""
    site.converge("file.managed", target, contents="new", mode=440, check_cmd=check, tmp_dir=site.out, tmp_ext=".conf")
    assert list(site.out.iterdir()) == [target]


@pytest.mark.parametrize(("lines", "distinct"), [(12, 3), (150, 20), (700, 8), (700, 120), (3000, 100000)])
def test_diff_is_that_of_difflib(site, target, lines, distinct):
    chance = random.Random(lines + distinct)
    old = [f"{chance.randrange(distinct)}\n" for _ in range(lines)]
    new = [
        line if chance.random() < 0.9 else f"{chance.randrange(distinct)}\n" for line in old if chance.random() < 0.9
    ]
    target.write_text("".join(old))
    site.write("salt/new", "".join(new).encode())
    preview, applied = site.converge("file.managed", target, source="salt://new")
    assert preview["changes"] == applied["changes"] == {"diff": "".join(difflib.unified_diff(old, new))}


def test_many_changes_in_a_long_file_are_quick(site, target):
    target.write_text("".join(f"{n}\n" for n in range(200_000)))
    site.write("salt/new", "".join(f"{n}\n" if n % 10 else "x\n" for n in range(200_000)).encode())
    result = site.state("file.managed", target, source="salt://new")
    assert (result["changes"]["diff"].count("\n+x"), result["duration"] < 10_000) == (20_000, True)


def test_time_stamps_are_not_trusted(site, target):
    source = site.write("salt/new", b"\0" * 200_000 + b"a")
    target.write_bytes(b"\0" * 200_000 + b"b")
    os.utime(target, ns=(0, source.stat().st_mtime_ns))
    assert site.state("file.managed", target, source="salt://new")["changes"] == {"diff": "Replace binary file"}


def test_rewrite_keeps_what_is_not_managed(site, target):
    target.write_text("old")
    os.chown(target, 1, 2)
    target.chmod(0o4750)
    os.setxattr(target, "user.note", b"kept")
    site.converge("file.managed", target, contents="new")
    site.converge("file.managed", target, group="root", replace=False)
    info = target.stat()
    assert (info.st_uid, info.st_gid, mode_of(target), os.getxattr(target, "user.note")) == (1, 0, 0o4750, b"kept")


def test_rewrite_keeps_the_acl(site, target):
    def acl(named_user):
        entries = [(1, 6, -1), (2, 4, named_user), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
        return struct.pack("<i", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)

    plain = site.write("out/plain", "old")
    target.write_text("old")
    os.setxattr(target, "system.posix_acl_access", acl(1))
    os.setxattr(site.out, "system.posix_acl_default", acl(2))
    for path in (target, plain):
        site.converge("file.managed", path, contents="new")
    assert (os.getxattr(target, "system.posix_acl_access"), os.listxattr(plain)) == (acl(1), [])


def test_chattr_flags(site, target):
    site.converge("file.managed", target, contents="one", attrs="d")
    site.converge("file.managed", target, contents="two", attrs="dA")
    assert set(site.call("file.lsattr", target)[str(target)]) - {"e"} == {"d", "A"}


def test_links(site, target):
    real = site.write("out/real", "old")
    target.symlink_to("real")
    site.converge("file.managed", target, contents="through")
    assert (target.is_symlink(), real.read_text()) == (True, "through\n")
    site.converge("file.managed", target, contents="instead", follow_symlinks=False)
    assert (target.is_symlink(), real.read_text()) == (False, "through\n")


def test_pipe_is_neither_read_nor_replaced(site, target):
    os.mkfifo(target)
    assert "is not a regular file" in site.state("file.managed", target, contents="x")["comment"]


def test_bind_mounted_file(site, target):
    behind = site.write("behind", "a longer old text\n")
    target.touch()
    subprocess.run(["mount", "--bind", behind, target], check=True)
    try:
        site.converge("file.managed", target, contents="new")
    finally:
        subprocess.run(["umount", target], check=True)
    assert (behind.read_text(), list(site.out.iterdir())) == ("new\n", [target])


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("file.managed", {"source": "salt://big"}),
        ("file.append", {"source": "salt://big"}),
        ("file.prepend", {"source": "salt://big"}),
        ("file.replace", {"pattern": "(?s).+", "repl": r"\g<0>" * 20, "backup": False}),
    ],
)
def test_full_disk_leaves_the_old_file(site, target, function, arguments):
    site.write("salt/big", b"x" * 200_000)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "small", site.out], check=True)
    try:
        target.write_text("old\n" * 2000)
        result = site.state(function, target, **arguments)
        assert (result["result"], "No space left" in result["comment"]) == (False, True)
        assert (target.read_text(), list(site.out.iterdir())) == ("old\n" * 2000, [target])
    finally:
        subprocess.run(["umount", site.out], check=True)


def test_killed_write_leaves_the_old_file(site, target):
    site.write("salt/big", b"x" * 2_000_000)
    target.write_text("old")
    command = [BRINE_CALL, "-c", site.root / "etc", "state.single", "file.managed", target, "source=salt://big"]

    def die_halfway():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    assert subprocess.run(command, preexec_fn=die_halfway, capture_output=True, check=False).returncode != 0
    assert (target.read_text(), list(site.out.iterdir())) == ("old", [target])


def test_backups(site, target):
    for text in ("one", "two", "three"):
        site.state("file.managed", target, contents=text, mode=600, backup="minion")
        time.sleep(0.002)
    backups = site.call("file.list_backups", target)
    assert [site.call("file.read", backup["Location"]) for backup in backups.values()] == ["two\n", "one\n"]
    assert site.call("file.get_mode", backups["0"]["Location"]) == "0600"
    assert site.call("file.restore_backup", target, 1)["result"] is True
    assert target.read_text() == "one\n"
    assert site.call("file.delete_backup", target, 0)["result"] is True
    assert site.call("file.list_backups", target) == backups


@pytest.mark.parametrize(("contents", "triggers"), [("b\\na # note", False), ("b\\nc", True)])
def test_ignored_change_triggers_nothing(site, target, contents, triggers):
    target.write_text("a\nb\n")
    results = site.apply(f"""
        {target}:
          file.managed:
            - contents: "{contents}"
            - ignore_ordering: true
            - ignore_whitespace: true
            - ignore_comment_characters: '#'
        handler:
          test.succeed_with_changes: [onchanges: [file: {target}]]
    """)
    assert (bool(results[str(target)]["changes"]), bool(results["handler"]["changes"])) == (True, triggers)


def test_accumulators(site, target):
    site.write("salt/list", "{{ accumulator.hosts | join(',') }}")
    results = site.apply(f"""
        {target}:
          file.managed: [source: salt://list, template: jinja]
        {{% for host in 'a', 'b', 'a' %}}
        host {{{{ loop.index }}}}:
          file.accumulated: [name: hosts, filename: {target}, text: {{{{ host }}}}, require_in: [file: {target}]]
        {{% endfor %}}
        orphan:
          file.accumulated: [filename: {target}, text: c]
    """)
    assert (target.read_text(), results["orphan"]["result"]) == ("a,b", False)


DATA = {"z": {"list": [1, "é"], "on": True}, "a": {"n": 1.5}}


@pytest.mark.parametrize(
    ("serializer", "options", "expected"),
    [
        ("yaml", [], b"a:\n  n: 1.5\nz:\n  list:\n  - 1\n  - \"\\xE9\"\n  'on': true\n"),
        ("json", [{"indent": None}], '{"a": {"n": 1.5},"z": {"list": [1,"é"],"on": true}}\n'.encode()),
        ("python", [], "{'a': {'n': 1.5}, 'z': {'list': [1, 'é'], 'on': True}}\n".encode()),
        ("configparser", [], "[z]\nlist = [1, 'é']\non = True\n\n[a]\nn = 1.5\n\n\n".encode()),
        ("toml", [], '[z]\nlist = [ 1, "é",]\non = true\n\n[a]\nn = 1.5\n\n'.encode()),
        ("keyvalue", [{"separator": " "}], "z {'list': [1, 'é'], 'on': True}\na {'n': 1.5}\n".encode()),
        ("msgpack", [], b"\x82\xa1z\x82\xa4list\x92\x01\xa2\xc3\xa9\xa2on\xc3\xa1a\x81\xa1n\xcb?\xf8" + bytes(6)),
    ],
)
def test_serialize(site, target, serializer, options, expected):
    site.converge("file.serialize", target, dataset=DATA, serializer=serializer, serializer_opts=options)
    assert target.read_bytes() == expected


@pytest.mark.parametrize(
    ("serializer", "before", "after"),
    [
        ("yaml", b"s: {mode: 0644}", b"s:\n  mode: 420\n  new: x\n"),
        ("json", b'{"s": {"new": 1}}', b'{\n  "s": {\n    "new": "x"\n  }\n}\n'),
        ("configparser", b"[s]\n; note\nA: 1\n  2\n", b"[s]\na = 1\n\t2\nnew = x\n\n\n"),
        ("toml", b"z = 2020-01-02\na = 1\n", b'z = 2020-01-02\na = 1\n\n[s]\nnew = "x"\n\n'),
        ("msgpack", b"\x81\xa1a\x01", b"\x82\xa1a\x01\xa1s\x81\xa3new\xa1x"),
    ],
)
def test_serialize_merges(site, target, serializer, before, after):
    target.write_bytes(before)
    site.converge("file.serialize", target, dataset={"s": {"new": "x"}}, serializer=serializer, merge_if_exists=True)
    assert target.read_bytes() == after


def test_nested_toml_reads_back(site, target):
    data = {"a b": {"deep": {"er": {}}}, "rows": [{"t": {"x": 1}, "in": [{"y": '"\n'}]}, {}], "mix": [1, {"k": []}]}
    site.converge("file.serialize", target, dataset=data, serializer="toml")
    assert tomllib.loads(target.read_text()) == data


def test_decode(site, target):
    site.converge("file.decode", target, encoded_data="AP8=")
    assert target.read_bytes() == b"\0\xff"


def test_a_change_that_keeps_the_size_and_the_time_is_seen(site):
    source, target = site.write("salt/conf", "one\n"), site.out / "conf"
    time.sleep(0.1)  # So that its version counts.
    edit = f"cp -p {source} {site.root}/t; echo two > {source}; touch -r {site.root}/t {source}"
    managed = "{file.managed: [name: %s, source: 'salt://conf', template: jinja]}"
    site.apply(f"a: {managed % (site.out / 'a')}\nedit: {{cmd.run: [name: {edit}]}}\nb: {managed % target}")
    assert target.read_text() == "two\n"
    stamp = target.stat()
    target.write_text("six\n")
    os.utime(target, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert site.state("file.managed", target, source="salt://conf")["changes"]
