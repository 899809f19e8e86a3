"""state.history and state.rollback."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest


def by_id(results):
    return {result["__id__"]: result for result in results.values()}


def journal_of(site):
    return site.root / "var/cache/salt/minion/journal"


def random_path(chance, root):
    return root.joinpath(*chance.choices(["a", "b", "c d", "é"], k=chance.randint(1, 3)))


def random_text(chance):
    return "".join(chance.choices(["one\n", "two\r\n", "key=1\n", "#x\n", "end"], k=chance.randint(0, 5)))


def scatter(chance, root):
    for _ in range(12):
        path = random_path(chance, root)
        if os.path.lexists(path) or any(part.is_symlink() or part.is_file() for part in path.parents):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        kind = chance.choice(["text", "text", "bytes", "folder", "link"])
        if kind == "link":
            path.symlink_to(random_path(chance, root))
            continue
        if kind == "folder":
            path.mkdir()
        else:
            path.write_bytes(random_text(chance).encode() if kind == "text" else chance.randbytes(40))
        os.chown(path, chance.choice([0, 1]), chance.choice([0, 1]))
        path.chmod(chance.choice([0o755, 0o700, 0o644, 0o2750]))


def random_state(chance, root):
    other = str(random_path(chance, root))
    owner = {"user": chance.choice(["root", "daemon"]), "mode": chance.choice(["600", "750", "4755"])}
    function, arguments = chance.choice(
        [
            ("managed", {"contents": random_text(chance), "makedirs": True} | owner),
            ("managed", {"replace": False, "follow_symlinks": False} | owner),
            ("directory", {"makedirs": True, "force": True, "recurse": ["user", "mode"]} | owner),
            ("directory", {"clean": True}),
            ("symlink", {"target": other, "force": True, "makedirs": True}),
            ("absent", {}),
            ("append", {"text": "more", "makedirs": True}),
            ("replace", {"pattern": "one", "repl": "1"}),
            ("comment", {"regex": "^key"}),
            ("keyvalue", {"key": "key", "value": "2", "append_if_not_found": True}),
            ("serialize", {"dataset": {"a": 1}, "serializer": "json"}),
            ("touch", {"makedirs": True}),
            ("copy", {"source": other, "force": True}),
            ("rename", {"source": other, "force": True}),
            ("recurse", {"source": "salt://tree", "clean": chance.random() < 0.5}),
        ]
    )
    named = {"name": str(random_path(chance, root))} | arguments
    return {f"file.{function}": [{key: value} for key, value in named.items()]}


@pytest.mark.parametrize("seed", range(int(os.environ.get("BRINE_SEEDS", "40"))))
def test_random_runs_are_undone_byte_for_byte(site, seed):
    chance = random.Random(seed)
    site.write("salt/tree/a/b", "from the tree")
    site.write("salt/tree/c", "so is this")
    scatter(chance, site.out)
    history = [site.snapshot()]
    for _ in range(2):
        site.apply("#!json\n" + json.dumps({f"s{n}": random_state(chance, site.out) for n in range(12)}))
        history.append(site.snapshot())
    for _ in site.call("state.history"):
        site.call("state.rollback", test=True)
        assert site.snapshot() in history
        results = site.call("state.rollback")
        assert [result["comment"] for result in results.values() if not result["result"]] == []
        assert site.snapshot() in history
    assert site.snapshot() == history[0]


def test_history_dry_run_and_handlers(site):
    conf = site.write("out/conf", "old\n")
    site.apply(f"""
        conf: {{file.managed: [name: {conf}, contents: new]}}
        reload: {{cmd.wait: [name: cat {conf} >> {site.root}/seen, watch: [conf]]}}
        migrate: {{cmd.run: [name: 'true']}}
        """)
    [(job, run)] = site.call("state.history").items()
    assert (run["changed"], run["cannot_undo"]) == ([str(conf)], ["cmd.run migrate"])
    assert "-new\n+old" in by_id(site.call("state.rollback", test=True))[str(conf)]["changes"]["diff"]
    assert conf.read_text() == "new\n"
    results = by_id(site.call("state.rollback", job))
    assert (site.root / "seen").read_text() == "new\nold\n"
    assert results["cmd.run migrate"]["warnings"]
    assert [run.get("undoes") for run in site.call("state.history").values()] == [None, job]
    assert "no run to roll back" in site.run("state.rollback").stderr


def test_a_file_that_changed_since_is_left_alone(site):
    conf = site.write("out/conf", "old\n")
    site.state("file.managed", conf, contents="new")
    [job] = site.call("state.history")
    conf.write_text("by hand\n")
    assert "has changed since" in site.run("state.rollback").stdout
    assert conf.read_text() == "by hand\n"
    site.call("state.rollback", job, force=True)
    assert conf.read_text() == "old\n"


def test_a_folder_that_became_a_link_is_not_followed(site):
    conf = site.write("out/app/conf", "old\n")
    site.state("file.managed", conf, contents="new")
    conf.parent.rename(site.out / "elsewhere")
    conf.parent.symlink_to("elsewhere")
    assert site.run("state.rollback", "force=True").returncode == 1
    assert conf.read_text() == "new\n"


def test_secret_and_large_files_are_not_copied(site):
    site.set_pillar({"password": "new password"})
    site.configure(journal_max_file_bytes=100)
    secret, large = site.write("out/secret", "old password\n"), site.write("out/large", "x" * 101)
    site.apply(f"{secret}: {{file.managed: [contents_pillar: password]}}\n{large}: file.absent")
    [run] = site.call("state.history").values()
    assert [line.split(":")[0] for line in run["cannot_undo"]] == [str(large), str(secret)]
    [stored] = journal_of(site).iterdir()
    assert b"password" not in stored.read_bytes()
    assert (stored.stat().st_mode & 0o77, stored.parent.stat().st_mode & 0o77) == (0, 0)
    assert all("cannot be undone" in result["comment"] for result in site.call("state.rollback").values())
    assert secret.read_text() == "new password\n"


def test_the_store_is_bounded(site):
    site.configure(journal_max_bytes=5000)
    for number in range(8):
        site.state("file.managed", site.out / "conf", contents=f"{number}\n" * 500)
    assert sum(path.stat().st_size for path in journal_of(site).iterdir()) <= 5000
    site.call("state.rollback")
    assert (site.out / "conf").read_text().startswith("6\n")


def test_a_run_without_changes_or_a_dry_one_records_nothing(site):
    site.state("file.managed", site.out / "conf", contents="x", test=True)
    site.state("file.directory", site.out)
    site.configure(journal=False)
    site.state("file.managed", site.out / "conf", contents="x")
    assert site.call("state.history") == {}


def test_a_journal_of_format_1_is_rolled_back(site):
    """It was written by a run that changed this file from `old` to `new`, and made the folder beside it."""
    root = Path("/srv/journal-format-1")
    (root / "made").mkdir(parents=True)
    (root / "conf").write_text("new\n")
    journal_of(site).mkdir(parents=True)
    shutil.copy(Path(__file__).parent / "stores/journal-format-1", journal_of(site) / "20270102120000000000")
    site.call("state.rollback")
    assert {path.name: path.read_text() for path in root.iterdir()} == {"conf": "old\n"}
    shutil.rmtree(root)


def test_a_journal_of_a_later_format_is_refused_by_name_and_left_alone(site):
    later = (Path(__file__).parent / "stores/journal-format-1").read_bytes().replace(b"format\x01", b"format\x02")
    journal = site.write(journal_of(site) / "20270102120000000000", later)
    assert f"{journal} was written by a later Brine" in site.run("state.rollback").stderr
    assert [path.read_bytes() for path in journal_of(site).iterdir()] == [later]
