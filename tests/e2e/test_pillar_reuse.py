"""The master gives a minion its last pillar again, but only if compiling it would give the same."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import wait_for
from test_gitfs import Repository

from fleet import RawMinion

GRAINS = {"os": "Debian", "nested": {"a": 1}}


def nursery_of(fleet):
    command = ["pgrep", "-P", str(fleet.master.process.pid), "-f", "^brine-master-worker"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()


def needs_a_worker(fleet, ask):
    """The master starts a new nursery only when it has a task."""
    for pid in nursery_of(fleet):
        os.kill(int(pid), 9)
        wait_for(lambda pid=pid: not Path("/proc", pid).exists())
    assert isinstance(ask(), dict)
    return bool(nursery_of(fleet))


def start(fleet, files, **options):
    """Returns the function with which a minion asks for its pillar."""
    for name, text in ({"top.sls": "base: {'*': [p]}"} | files).items():
        fleet.write(f"pillar/{name}", text.replace("OUT", str(fleet.out)))
    fleet.start(**options)
    minion = RawMinion(fleet, "a")
    return lambda grains=GRAINS, head=None, **more: minion.ask(
        "pillar", {"grains": grains} | more, is_usual=True, **head or {}
    )


def until_reused(fleet, ask):
    wait_for(lambda: not needs_a_worker(fleet, ask))
    return ask()


def test_a_real_minions_jobs_share_one_pillar(fleet):
    fleet.write("pillar/top.sls", "base: {'G@kernel:Linux': [p]}")
    fleet.write("pillar/p.sls", "k: {{ salt['grains.filter_by']({'Linux': salt['grains.get']('id')}, 'kernel') }}")
    fleet.start("a")
    assert until_reused(fleet, lambda: fleet.returns("a", "pillar.get", "k")) == {"a": "a"}


def test_a_change_that_keeps_the_size_and_time_stamp(fleet):
    ask = start(fleet, {"p.sls": "{% import_yaml 'data.yaml' as data %}k: {{ data }}", "data.yaml": "1"})
    path = fleet.root / "pillar/data.yaml"
    for number in range(2, 6):
        assert until_reused(fleet, ask) == {"k": number - 1}
        before = path.stat()
        path.write_text(str(number))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert ask() == {"k": number}


@pytest.mark.parametrize(
    ("files", "added"),
    [
        ({"p/init.sls": "k: old"}, "pillar/p.sls"),
        ({"p.sls": "include: ['d.*']", "d/a.sls": "k: old"}, "pillar/d/b.sls"),
        ({"p.sls": "include: ['d.*']", "d/a.sls": "k: old", "d/e/other": ""}, "pillar/d/e/init.sls"),
        ({"p.sls": "k: old", "top.sls": "base: {'*': [p, q, {ignore_missing: true}]}"}, "pillar/q.sls"),
        ({"p.sls": "{% include ['q.sls', 'r.sls'] %}", "r.sls": "k: old"}, "pillar/q.sls"),
        ({"p.sls": "k: {{ 'new' if salt['pillar.file_exists']('q') else 'old' }}"}, "pillar/q"),
    ],
)
def test_a_file_that_appears_and_goes(fleet, files, added):
    ask = start(fleet, files)
    assert until_reused(fleet, ask) == {"k": "old"}
    path = fleet.write(added, "k: new")
    assert ask() == until_reused(fleet, ask) == {"k": "new"}
    path.unlink()
    assert ask() == {"k": "old"}


def test_a_root_that_is_a_link_to_each_release(fleet):
    ask = start(fleet, {"p.sls": "k: old"})
    root = fleet.root / "pillar"
    shutil.copytree(root, fleet.root / "second")
    fleet.write("second/p.sls", "k: new")
    root.symlink_to(root.rename(fleet.root / "first"))
    assert until_reused(fleet, ask) == {"k": "old"}
    root.unlink()
    root.symlink_to("second")
    assert ask() == {"k": "new"}


def test_a_module_that_appears(fleet):
    ask = start(fleet, {"p.sls": "k: {{ salt['pillar.get']('none', 'old') }}"})
    assert until_reused(fleet, ask) == {"k": "old"}
    fleet.write("master/var/cache/salt/master/extmods/modules/pillar.py", "def get(*words):\n    return 'new'")
    assert ask() == {"k": "new"}
    assert needs_a_worker(fleet, ask)


def test_a_file_that_has_become_a_pipe_holds_up_nobody(fleet):
    ask = start(fleet, {"p.sls": "k: 1"})
    until_reused(fleet, ask)
    (fleet.root / "pillar/p.sls").unlink()
    os.mkfifo(fleet.root / "pillar/p.sls")
    assert "_errors" in ask()


@pytest.mark.parametrize(
    ("template", "other_grains", "expected"),
    [
        ("grains.os", {"os": "Alma"}, "Alma"),
        ("salt['grains.get']('nested:a')", {"nested": {"a": True}}, True),
        ("grains.get('role', 'none')", {"role": None}, "None"),
        ("'role' in grains", {"role": ""}, True),
        ("grains | length", {"role": ""}, 4),
        ("salt['config.get']('role')", {"role": "web"}, "web"),
        ("salt['match.compound']('G@role:web')", {"role": "web"}, True),
    ],
)
def test_a_grain_that_is_read(fleet, template, other_grains, expected):
    ask = start(fleet, {"p.sls": f"k: {{{{ {template} }}}}"})
    first = until_reused(fleet, ask)
    assert repr(ask(GRAINS | other_grains)) == repr({"k": expected}) != repr(first)
    assert ask() == first


def test_the_rest_of_the_request(fleet):
    ask = start(fleet, {"p.sls": "k: {{ opts.saltenv or 'usual' }}"})
    for more, expected in [({"overrides": {"k": "given"}}, "given"), ({"head": {"saltenv": "base"}}, "base")]:
        assert until_reused(fleet, ask) == {"k": "usual"}
        assert ask(**more) == {"k": expected}
    assert RawMinion(fleet, "b").ask("pillar", {"grains": GRAINS}, is_usual=True) == {"k": "usual"}


def test_whatever_else_is_read_is_read_each_time(fleet):
    ask = start(fleet, {})
    fleet.write("out/file", "text")
    for template in [
        "{{ [1, 2] | random }}",
        "{{ 8 | random_str }}",
        "{{ None | strftime('%s') }}",
        "{{ 'OUT/file' | is_empty }}",
        "{{ 'sh' | which }}",
        "{% include 'OUT/file' %}",
        "{{ salt['cmd.run']('true') }}",
        "{{ salt['file.read']('OUT/file') }}",
        "{{ salt['slsutil.renderer']('OUT/file') }}",
        "{{ salt['environ.get']('HOME') }}",
        "{{ salt['mine.get']('*', 'ip') }}",
        "{{ 'mysql.query' in salt }}",
    ]:
        fleet.write("pillar/p.sls", f'k: "{template}"'.replace("OUT", str(fleet.out)))
        assert "_errors" not in ask()
        assert needs_a_worker(fleet, ask), template


def test_a_source_that_is_a_program_runs_each_time(fleet):
    ask = start(fleet, {"p.sls": ""}, ext_pillar=[{"cmd_yaml": f"cat {fleet.out}/data"}])
    for number in range(3):
        fleet.write("out/data", f"k: {number}")
        assert ask() == {"k": number}


def test_a_commit_to_a_pillar_remote(fleet):
    repo = Repository(fleet.root / "repo")
    repo.commit({"top.sls": "base: {'*': [q]}", "q.sls": "k: old"})
    ask = start(fleet, {"p.sls": ""}, ext_pillar=[{"git": [f"master {repo.url}"]}])
    fleet.runner("git_pillar.update")
    assert until_reused(fleet, ask) == {"k": "old"}
    repo.commit({"q.sls": "k: new"})
    fleet.runner("git_pillar.update")
    assert ask() == {"k": "new"}


def test_a_pillar_that_is_given_again_is_announced_and_can_be_cleared(fleet):
    ask = start(fleet, {"p.sls": "k: 1"})
    until_reused(fleet, ask)
    events = fleet.listen()
    ask()
    assert events.first("minion/refresh/a")
    fleet.runner("cache.clear_pillar", "a")
    assert needs_a_worker(fleet, ask)
    assert fleet.runner("cache.pillar", "a") == {"a": {"k": 1}}
