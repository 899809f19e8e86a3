"""The file states that manage folders, links and whole trees."""

import os
import subprocess

import pytest


def shell(folder, script):
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)


def listing(folder, fields="%P"):
    found = subprocess.run(
        ["find", folder, "-mindepth", "1", "-printf", fields + "\n"], capture_output=True, check=True
    )
    return sorted(found.stdout.decode().splitlines())


def test_new_directory(site):
    name = site.out / "a/b"
    assert site.state("file.directory", name)["comment"].startswith(f"No directory to create {name} in")
    preview, applied = site.converge("file.directory", name, makedirs=True, user="daemon", mode=2750)
    assert preview["changes"] == applied["changes"] == {str(name): {"directory": "new"}}
    assert listing(site.out, "%P %u %m") == ["a daemon 2750", "a/b daemon 2750"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"recurse": ["user", "mode"], "file_mode": 600}, "daemon 700, daemon 777, daemon 700, daemon 600"),
        ({"recurse": ["user", "ignore_files"]}, "daemon 700, daemon 777, daemon 755, root 644"),
        ({"recurse": ["mode"], "max_depth": 1}, "daemon 700, root 777, root 700, root 644"),
        ({"recurse": ["mode"], "children_only": True}, "root 755, root 777, root 700, root 700"),
    ],
)
def test_directory_recursion_stays_inside(site, arguments, expected):
    shell(site.out, "mkdir -p d/sub elsewhere; touch d/sub/file elsewhere/file; ln -s ../elsewhere d/link")
    site.converge("file.directory", site.out / "d", user="daemon", dir_mode=700, **arguments)
    found = [line.partition(" ")[2] for line in listing(site.out, "%P %u %m")]
    assert ", ".join(found) == expected + ", root 755, root 644"


def test_clean_spares_what_the_run_manages(site):
    shell(site.out, "mkdir -p data old sub; touch data/x old/y old/z.keep sub/stray stray; ln -s .. up")
    sls = f"""
        {site.out}/sub/a: {{file.managed: [contents: a]}}
        {site.out}/data: file.directory
        {site.out}:
          file.directory: [clean: true, exclude_pat: '*.keep', require: [file: {site.out}/data]]
    """
    site.apply(sls)
    assert listing(site.out) == ["data", "data/x", "old", "old/z.keep", "sub", "sub/a"]
    assert not any(result["changes"] for result in site.apply(sls).values())


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "a.conf f, link f, sub d, sub/b.txt f"),
        ({"keep_symlinks": True, "include_empty": True}, "a.conf f, empty d, link l, sub d, sub/b.txt f"),
        ({"maxdepth": 0, "exclude_pat": "E@^li"}, "a.conf f"),
        ({"include_pat": ["*.txt"]}, "sub d, sub/b.txt f"),
        ({"source": ["salt://absent", "salt://more", "salt://tree"]}, "sub f"),
        ({"source": ["salt://more", "salt://tree/"], "merge": True}, "a.conf f, link f, sub f"),
    ],
)
def test_recurse_selection(site, arguments, expected):
    shell(site.root / "salt", "mkdir -p tree/sub tree/empty more; touch tree/a.conf tree/sub/b.txt more/sub")
    (site.root / "salt/tree/link").symlink_to("a.conf")
    site.converge("file.recurse", site.out / "d", **{"source": "salt://tree"} | arguments)
    assert ", ".join(listing(site.out / "d", "%P %y")) == expected


def test_recurse_cleans_and_replaces(site):
    site.write("salt/tree/was-folder", "{{ word }}").chmod(0o750)
    site.write("salt/tree/was-file/inner", "")
    shell(site.out, "mkdir -p was-folder/x stray/y; touch was-file")
    arguments = {"clean": True, "template": "jinja", "context": {"word": "hi"}, "file_mode": "keep"}
    preview, applied = site.converge("file.recurse", site.out, source="salt://tree", **arguments)
    assert f"{site.out}/stray/y" in preview["comment"]
    assert str(site.out / "stray") in applied["changes"]["removed"]
    assert listing(site.out, "%P %m") == ["was-file 755", "was-file/inner 644", "was-folder 750"]
    assert (site.out / "was-folder").read_text() == "hi"


def test_recurse_finds_each_kind_of_drift_in_a_large_tree(site):
    for number in range(300):
        site.write(f"salt/tree/{number:03}", "same")
    arguments = {"source": "salt://tree", "file_mode": "644"}
    site.state("file.recurse", site.out, **arguments)
    shell(site.out, "printf SAME >new; touch -r 290 new; mv new 290; chmod 600 010; rm 150 299; mkfifo 299")
    result = site.state("file.recurse", site.out, **arguments)
    assert sorted(result["changes"]) == [f"{site.out}/{name}" for name in ("010", "150", "290")]
    assert "299 is not a regular file" in result["comment"]


def test_recurse_tells_a_template_its_source(site):
    site.write("salt/tree/a?b", "{{ source }} {{ extra }}")
    site.converge("file.recurse", site.out, source="salt://tree", template="jinja", extra=1)
    assert (site.out / "a?b").read_text() == "salt://tree/a?b?saltenv=base 1"


def test_recurse_with_no_source_cleans_nothing(site):
    site.write("out/kept", "")
    assert site.state("file.recurse", site.out, source="salt://absent", clean=True)["result"] is False
    assert listing(site.out) == ["kept"]


@pytest.mark.parametrize(
    ("before", "function", "arguments", "after"),
    [
        ("true", "symlink", {"target": "t"}, "x l t"),
        ("ln -s old x", "symlink", {"target": "t"}, "x l t"),
        ("touch x", "symlink", {"target": "t", "force": True}, "x l t"),
        ("mkdir x", "symlink", {"target": "t", "force": True}, "x l t"),
        ("mkdir x; touch x/y", "symlink", {"target": "t", "backupname": "b"}, "b d, b/y f, x l t"),
        ("touch x", "directory", {"force": True}, "x d"),
        ("touch x", "directory", {"backupname": "@/b"}, "b f, x d"),
        ("mkdir t; touch t/y; ln -s t x", "absent", {}, "t d, t/y f"),
        ("mkdir -p t x/a; touch t/y; ln -s ../../t x/a/l", "absent", {}, "t d, t/y f"),
        ("mkfifo x", "absent", {}, ""),
        ("touch t x", "hardlink", {"target": "@/t", "force": True}, "t f, x f"),
        ("mkdir t; ln -s y t/l", "copy", {"source": "@/t"}, "t d, t/l l y, x d, x/l l y"),
        ("mkdir x; touch t", "copy", {"source": "@/t", "subdir": True}, "t f, x d, x/t f"),
        ("mkdir x; touch t", "rename", {"source": "@/t", "force": True}, "x f"),
        ("true", "touch", {"mtime": 5}, "x f"),
        ("true", "mknod", {"ntype": "p"}, "x p"),
        ("mkdir -p x/a/b", "pruned", {"recurse": True}, ""),
        ("mkdir -p x/a x/b; touch x/b/y", "pruned", {"ignore_errors": True}, "x d, x/b d, x/b/y f"),
        (
            "mkdir x; touch x/a x/b; touch -d 2001-01-01 x/c",
            "tidied",
            {"age": 9, "size": "1k", "time_comparison": "mtime"},
            "x d, x/a f, x/b f",
        ),
        ("mkdir x; touch x/a1 x/a2 x/b", "tidied", {"matches": ["a"], "exclude": [".2"]}, "x d, x/a2 f, x/b f"),
    ],
)
def test_placement(site, before, function, arguments, after):
    shell(site.out, before)
    placed = {
        key: value.replace("@", str(site.out)) if isinstance(value, str) else value for key, value in arguments.items()
    }
    preview, _ = site.converge(f"file.{function}", site.out / "x", **placed)
    assert preview["result"] is None
    assert ", ".join(line.strip() for line in listing(site.out, "%P %y %l")) == after


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("symlink", {"target": "t"}),
        ("symlink", {"target": "t", "force": True}),
        ("symlink", {"target": "t", "force": True, "backupname": "x"}),
        ("copy", {"source": "x/data", "force": True}),
        ("copy", {"source": ".", "force": True}),
        ("rename", {"source": "x/data", "force": True}),
        ("rename", {"source": "x", "force": True}),
        ("pruned", {}),
        ("missing", {}),
        ("tidied", {"time_comparison": "mtiem"}),
        ("retention_schedule", {"retain": {"first_of_dya": 1}}),
    ],
)
def test_failure_loses_no_data(site, function, arguments):
    site.write("out/x/data", "precious")
    before = site.snapshot()
    placed = {key: site.out / value if key == "source" else value for key, value in arguments.items()}
    assert site.state(f"file.{function}", site.out / "x", **placed)["result"] is False
    assert site.snapshot() == before


def test_symlink_ownership(site):
    site.write("out/real", "")
    (site.out / "link").symlink_to("real")
    _, applied = site.converge("file.symlink", site.out / "link", target="real", user="daemon")
    assert applied["changes"] == {"ownership": "daemon:daemon"}
    assert listing(site.out, "%P %u") == ["link daemon", "real root"]


def test_copy_preserves(site):
    shell(site.out, "touch a; chown daemon:bin a; chmod 640 a")
    site.converge("file.copy", site.out / "b", source=site.out / "a", preserve=True)
    assert listing(site.out, "%u %g %m") == ["daemon bin 640"] * 2


def test_rename_between_file_systems(site):
    shell(site.out, "mkdir -p a/b far; echo x > a/b/c; chown daemon a/b/c; mount -t tmpfs far far")
    try:
        site.converge("file.rename", site.out / "far/a", source=site.out / "a")
        assert listing(site.out, "%P %u") == ["far root", "far/a root", "far/a/b root", "far/a/b/c daemon"]
    finally:
        shell(site.out, "umount far")


def test_retention_schedule(site):
    for name in ("2020-01-05", "2020-01-20", "2020-02-03", "2020-02-04", "2020-03-01", "2020-03-09", "notes"):
        site.write(f"out/{name}", "")
    rules = {"most_recent": 1, "first_of_month": 2, "first_of_year": "all"}
    site.converge("file.retention_schedule", site.out, retain=rules, strptime_format="%Y-%m-%d")
    assert sorted(os.listdir(site.out)) == ["2020-01-05", "2020-02-03", "2020-03-01", "2020-03-09", "notes"]
