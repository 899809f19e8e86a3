"""The file execution module. In the tables, @ stands for the folder that the test manages."""

import hashlib
import json
import os
import plistlib

import pytest
from conftest import wait_for

TEXT = "a=1\n#b=2\n"
MD5 = hashlib.md5(TEXT.encode()).hexdigest()


@pytest.fixture
def call(site):
    site.write("out/d/f", TEXT).chmod(0o640)
    site.write("out/d/sub/g.TXT", "x" * 2000)
    (site.out / "d/link").symlink_to("f")

    def run(function, *arguments):
        placed = json.loads(json.dumps(arguments).replace("@/", f"{site.out}/"))
        keywords = placed.pop() if placed and isinstance(placed[-1], dict) else {}
        result = site.call(f"file.{function}", *placed, **keywords)
        return json.loads(json.dumps(result).replace(f"{site.out}/", "@/"))

    return run


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["dirname", "/a//b"], "/a"),
        (["basename", "/a/b/"], ""),
        (["normpath", "a/./b/../../../c"], "../c"),
        (["join", "a", "/b", "c"], "/b/c"),
        (["file_exists", "@/d/link"], True),
        (["directory_exists", "@/d/f"], False),
        (["is_link", "@/d/link"], True),
        (["is_chrdev", "/dev/null"], True),
        (["get_devmm", "/dev/null"], [1, 3]),
        (["path_exists_glob", "@/*/s*"], True),
        (["access", "@/d/f", "x"], False),
        (["readlink", "@/d/link", {"canonicalize": True}], "@/d/f"),
        (["readdir", "@/d"], [".", "..", "f", "link", "sub"]),
        (["get_mode", "@/d/link"], "0640"),
        (["get_mode", "@/d/link", False], "0777"),
        (["get_user", "@/d/f"], "root"),
        (["user_to_uid", "no-such-user"], ""),
        (["gid_to_group", 54321], 54321),
        (["diskusage", "@/d"], 2009),
        (["get_hash", "@/d/f", "md5"], MD5),
        (["get_sum", "@/absent"], "File not found"),
        (["check_hash", "@/d/f", f"md5:{MD5}"], True),
        (["get_source_sum", {"source_hash": MD5.upper()}], {"hash_type": "md5", "hsum": MD5}),
        (["source_list", ["salt://absent", "@/d/f"], "", "base"], ["@/d/f", ""]),
        (["get_diff", "@/d/f", "@/d/link"], ""),
        (["apply_template_on_contents", "x{{ a }}", "jinja", {"a": 1}, None, "base"], "x1"),
        (["search", "@/d/f", "^#b"], True),
        (["contains", "@/d/f", " b=2 "], True),
        (["contains_regex", "@/d/f", "^b", {"lchar": "#"}], True),
        (["sed_contains", "@/d/f", "^b"], False),
        (["find", "@/d", {"type": "d"}], ["@/d", "@/d/sub"]),
        (["find", "@/d", {"iname": "*.txt", "print": "name,size"}], [["g.TXT", 2000]]),
        (["find", "@/d", {"size": "+1k", "type": "f", "mtime": "-1h"}], ["@/d/sub/g.TXT"]),
        (["find", "@/*", {"mindepth": 1, "maxdepth": 1, "grep": "b=2", "owner": "root"}], ["@/d/f", "@/d/link"]),
    ],
)
def test_query(call, words, expected):
    assert call(*words) == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["write", "x", 1], "x\n1\n"),
        (["append", {"args": "c=3"}], TEXT + "c=3\n"),
        (["prepend", "x"], "x\n" + TEXT),
        (["replace", "[12]", "x", {"count": 1}], "a=x\n#b=2\n"),
        (["replace", "[12]", "x", {"dry_run": True}], TEXT),
        (["line", {"match": "^a", "mode": "delete"}], "#b=2\n"),
        (["comment", "a"], "#a=1\n#b=2\n"),
        (["uncomment", "b"], "a=1\nb=2\n"),
        (["sed", "=", "/'", {"limit": "b"}], "a=1\n#b/'2\n"),
        (["psed", "1.", "x"], "a=x#b=2\n"),
        (["seek_write", "zz", 1], "azz\n#b=2\n"),
        (["truncate", 2], "a="),
    ],
)
def test_change_contents(call, words, expected):
    call(words[0], "@/d/f", *words[1:])
    assert call("read", "@/d/f") == expected


@pytest.mark.parametrize(
    ("words", "path", "expected"),
    [
        (["chown", "@/d/link", "daemon", "bin"], "@/d/f", "file daemon bin 0640"),
        (["lchown", "@/d/link", "daemon", "bin"], "@/d/link", "link daemon bin 0777"),
        (["chgrp", "@/d/f", "bin"], "@/d/f", "file root bin 0640"),
        (["set_mode", "@/d/f", 4700], "@/d/f", "file root root 4700"),
        (["check_perms", "@/d/f", None, "bin", None, 600], "@/d/f", "file bin root 0600"),
        (["mkdir", "@/a/b", "bin", "bin", 750], "@/a", "dir bin bin 0750"),
        (["makedirs", "@/a/b/file"], "@/a/b", "dir root root 0755"),
        (["copy", "@/d/link", "@/c"], "@/c", "file root root 0640"),
        (["copy", "@/d", "@/c", {"recurse": True}], "@/c/link", "file root root 0640"),
        (["move", "@/d/link", "@/d/sub"], "@/d/sub/link", "link root root 0777"),
        (["link", "@/d/f", "@/h"], "@/h", "file root root 0640"),
        (["symlink", "f", "@/d/sub/g.TXT", {"force": True}], "@/d/sub/g.TXT", "link root root 0777"),
        (["mknod_fifo", "@/p", "bin"], "@/p", "pipe bin root 0660"),
    ],
)
def test_change_entry(call, words, path, expected):
    call(*words)
    assert "{type} {user} {group} {mode}".format(**call("stats", path, None, False)) == expected


def test_remove(call):
    assert call("find", "@/d", {"name": "*.TXT", "delete": "f"}) == ["@/d/sub/g.TXT"]
    assert (call("rmdir", "@/d"), call("rmdir", "@/d/sub")) == (False, True)
    assert (call("remove", "@/d"), call("remove", "@/d")) == (True, False)


def test_names_stay_text(site, call):
    site.write("out/odd/a b; touch oops", "-v\n")
    [output] = call("find", "@/odd", {"type": "f", "exec": "cat {}"})
    assert output.endswith(":\n-v\n\n")
    assert call("grep", "@/odd/*", "-v")["stdout"] == "-v"


@pytest.mark.parametrize(("template", "expected"), [("jinja", "port 80\n"), (None, "port {{ port }}\n")])
def test_a_custom_state_can_be_built_from_the_steps_of_managed(site, template, expected):
    site.write("salt/conf", "port {{ port }}\n")
    site.write(
        "salt/_states/conf.py",
        """
        import salt.modules.file as file

        def managed(name, source, template=None):
            owner = ("root", "root", "640", None)
            variables = ({"port": 80}, None)
            if __opts__["test"]:
                result, comment = file.check_managed(name, source, "", None, *owner, template, *variables, __env__)
                changes = file.check_managed_changes(name, source, "", None, *owner, template, *variables, __env__)
                return {"name": name, "result": result, "changes": changes, "comment": comment}
            sfn, digest, fault = file.get_managed(name, template, source, "", None, *owner, __env__, *variables)
            if fault:
                return {"name": name, "result": False, "changes": {}, "comment": fault}
            assert ("newfile" in file.check_file_meta(name, sfn, source, digest, *owner, __env__)) != (
                file.file_exists(name))
            return file.manage_file(name, sfn, None, source, digest, *owner, __env__, "", makedirs=True)
        """,
    )
    site.call("saltutil.sync_states")
    target = site.out / "etc/conf"
    preview, applied = site.converge("conf.managed", str(target), source="salt://conf", template=template)
    assert (preview["result"], preview["changes"]) == (None, {"newfile": str(target)})
    assert applied["changes"] == {"diff": "New file", "mode": "0640"}
    assert target.read_text() == expected
    assert "not found" in site.state("conf.managed", str(target), source="salt://nosuch")["comment"]


def test_a_substitution_after_a_limit(site):
    path = site.write("out/f", "a\n[second]\na\n")
    site.call("file.psed", path, "a", "b", limit="second")
    assert path.read_text() == "a\n[second]\nb\n"


def test_a_difference_that_does_not_matter(site):
    old, new = site.write("out/old", "a\nb\n"), site.write("out/new", "b\na\n")
    matters, diff = site.call("file.get_diff", old, new, ignore_ordering=True)
    assert (matters, "+b" in diff) == (False, True)
    assert site.call("file.get_diff", old, new, ignore_whitespace=True)[0] is True


def test_manage_file_takes_the_options_of_the_state(site):
    site.write("salt/script", "x").chmod(0o750)
    unset = dict.fromkeys(["sfn", "ret", "source_sum", "user", "group", "mode", "attrs", "backup"])
    site.call("file.manage_file", site.out / "kept", source="salt://script", saltenv="base", keep_mode=True, **unset)
    site.call(
        "file.manage_file", site.out / "text", source=None, saltenv="base", contents="é", encoding="latin-1", **unset
    )
    assert ((site.out / "kept").stat().st_mode & 0o777, (site.out / "text").read_bytes()) == (0o750, b"\xe9")


def test_a_property_list(site):
    data = {"b": [1, 2.5, True, {}], "a": "<&>"}
    site.converge("file.serialize", site.out / "f", dataset=data, serializer="plist")
    assert (site.out / "f").read_bytes() == plistlib.dumps(data)


def test_retention_in_a_zone_and_by_fractions_of_a_second(site):
    for name, moment in {"late": 86400 - 3600, "early": 86400 + 3600}.items():
        os.utime(site.write(f"out/days/{name}", ""), (moment, moment))
    rule = {"retain": {"first_of_day": "all"}, "test": True}
    assert site.state("file.retention_schedule", site.out / "days", timezone="UTC", **rule)["changes"] == {}
    assert site.state("file.retention_schedule", site.out / "days", timezone="Asia/Tokyo", **rule)["changes"][
        "deleted"
    ] == ["early"]
    for name in ("07.25.bak", "07.3.bak"):
        site.write(f"out/quick/{name}", "")
    site.state("file.retention_schedule", site.out / "quick", retain={"most_recent": 1}, strptime_format="%S.%f.bak")
    assert os.listdir(site.out / "quick") == ["07.3.bak"]


def test_a_killed_edit_of_a_hard_linked_file_leaves_it_whole(site):
    lines = 2_000_000
    path = site.write("out/f", "old line\n" * lines)
    os.link(path, site.out / "twin")
    run = site.start("file.replace", path, "old", "new", "backup=False", "show_changes=False")
    with path.open("rb", buffering=0) as stream:
        while os.pread(stream.fileno(), 3, 0) == b"old" and run.poll() is None:
            pass
    run.kill()
    run.wait()
    wait_for(lambda: (site.out / "twin").read_text() == "new line\n" * lines)
