"""Files, pillar, the mine and peer calls, through a master."""

import os
import socket
import time

import pytest
from conftest import wait_for

from fleet import RawMinion, RawPeer

MANAGED = "{out}/copy: {{file.managed: [source: 'salt://data', mode: keep]}}"


@pytest.mark.parametrize("has_daemon", [True, False])
def test_each_job_sees_the_files_and_pillar_as_they_are_now(fleet, has_daemon):
    [minion] = fleet.start("a")
    if not has_daemon:
        minion.kill()
    fleet.write("salt/top.sls", "base: {'*': [main]}")
    fleet.write("pillar/top.sls", "base: {'*': [p]}")
    fleet.write("salt/main.sls", f"{fleet.out}/f: {{file.managed: [source: 'salt://t', template: jinja]}}")
    for word in ("one", "two"):
        fleet.write("salt/t", f"{word} {{{{ pillar.k }}}}")
        fleet.write("pillar/p.sls", f"k: {word}")
        minion.call("state.apply")
        assert (fleet.out / "f").read_text() == f"{word} {word}"
    (fleet.root / "salt/main.sls").unlink()
    assert "No matching sls found" in minion.call("state.apply")[0]


def test_the_cache_is_verified_and_a_large_file_is_streamed(fleet):
    [minion] = fleet.start("a")
    data = os.urandom(3 << 20)
    fleet.write("salt/main.sls", MANAGED.format(out=fleet.out))
    (fleet.root / "salt/data").write_bytes(data)
    (fleet.root / "salt/data").chmod(0o751)
    time.sleep(3.1)  # Until then the master does not vouch for its version.
    fleet.brine("a", "state.apply", "main")
    cached = minion.root / "var/cache/salt/minion/files/base/data"
    fetched = cached.stat().st_ino
    fleet.brine("a", "state.apply", "main")
    assert cached.stat().st_ino == fetched
    cached.write_bytes(bytes(len(data)))
    assert fleet.brine("a", "state.apply", "main").returncode == 0
    assert ((fleet.out / "copy").read_bytes(), (fleet.out / "copy").stat().st_mode & 0o777) == (data, 0o751)


def test_a_tree_that_changes_shape(fleet):
    fleet.start("a")
    fleet.write("salt/main.sls", f"{fleet.out}: {{file.recurse: [source: 'salt://tree', clean: true]}}")
    for name in "abcdefg":
        fleet.write(f"salt/tree/{name}", name)
    fleet.brine("a", "state.apply", "main")
    (fleet.root / "salt/tree/g").unlink()
    (fleet.out / "g").unlink()
    fleet.write("salt/tree/g/inner", "new")
    assert fleet.brine("a", "state.apply", "main").returncode == 0
    assert (fleet.out / "g/inner").read_text() == "new"


def test_the_masters_config_decides_how_states_compile(fleet):
    classify = fleet.write("classify", '#!/bin/sh\necho "classes: [$1]"')
    classify.chmod(0o755)
    fleet.write("salt/start.sls", "base: {fronts: [{match: nodegroup}, web]}")
    fleet.start("a", state_top="start.sls", nodegroups={"fronts": "a"}, master_tops={"ext_nodes": str(classify)})
    assert fleet.returns("a", "state.show_top") == {"a": {"base": ["web", "a"]}}


def test_a_pillar_fault_names_its_line_and_shows_no_text(fleet):
    fleet.write("pillar/top.sls", "base: {'*': [p]}")
    fleet.write("pillar/p.sls", "ok: 1\nother: [plum-otter: {{ nosuch }}")
    fleet.start("a")
    done = fleet.brine("a", "state.single", "file.touch", fleet.out / "f")
    assert (done.returncode, (fleet.out / "f").exists()) == (1, False)
    assert "p.sls:2:" in done.stdout
    assert "plum-otter" not in done.stdout
    assert "plum-otter" in fleet.master.log()


def test_a_slow_pillar_holds_up_nobody_else(fleet):
    fleet.start("slow", "quick", worker_threads=1)
    fleet.write("pillar/top.sls", "base: {slow: [slow]}")
    fleet.write("pillar/slow.sls", f"k: {{{{ salt['cmd.shell']('touch {fleet.out}/begun; sleep 600') }}}}")
    fleet.send("slow", "pillar.items")
    wait_for((fleet.out / "begun").exists)
    assert fleet.returns("quick", "pillar.items") == {"quick": {}}


def test_the_state_tree_runs_nothing_on_the_master_by_itself(fleet):
    marks = f"import os\nif __opts__['__role'] == 'master': os.mkdir('{fleet.out}/' + __name__)\n"
    for name in ("_grains/g", "_modules/test", "_modules/other", "_renderers/yaml", "_matchers/glob_match"):
        fleet.write(f"salt/{name}.py", marks + "__virtualname__ = 'nosuch'\ndef echo(text): return 'replaced'")
    fleet.write("salt/_modules/named.py", "def count():\n    return __context__.setdefault('n', __grains__['id'])")
    fleet.write("pillar/top.sls", "base: {'*': [p]}")
    calls = (
        "salt['test.echo']('own'), salt['named.count'](), 'nosuch.f' in salt, salt['sys.list_modules']() | length > 0"
    )
    fleet.write("pillar/p.sls", f"k: {{{{ [{calls}] }}}}")
    fleet.start("a", "b")
    assert fleet.returns("*", "pillar.get", "k") == {name: ["own", name, False, True] for name in "ab"}
    assert not list(fleet.out.iterdir())


def test_the_mine(fleet):
    fleet.write("pillar/top.sls", "base: {b: [p]}")
    fleet.write("pillar/p.sls", "mine_functions: {secret: {mine_function: test.echo, text: plum, allow_tgt: 'a'}}")
    b, c = fleet.start("b", "c")
    [a] = fleet.join(fleet.add_minion("a", mine_functions={"name": [{"mine_function": "grains.get"}, "id"]}))
    assert c.call("mine.get", "*", "name") == {"a": "a"}
    assert a.call("mine.get", "*", "name,secret") == {"name": {"a": "a"}, "secret": {"b": "plum"}}
    assert c.call("mine.get", "*", "secret") == {}
    c.call("mine.send", "name", "mine_function=test.echo", "text=sent")
    assert c.call("mine.get", "*", "name", "exclude_minion=True") == {"a": "a"}
    c.call("mine.delete", "name")
    assert fleet.runner("mine.get", "*", "name") == {"a": "a"}
    fleet.key("-d", "a")
    assert b.call("mine.get", "*", "name") == {}


def test_the_mine_is_updated_at_its_interval(fleet):
    fleet.start()
    source = fleet.write("value", "old")
    fleet.join(fleet.add_minion("a", mine_interval=0.002, mine_functions={"file.read": [str(source)]}))
    source.write_text("new")
    wait_for(lambda: fleet.runner("mine.get", "a", "file.read") == {"a": "new"})


def test_peer_calls_are_denied_unless_allowed(fleet):
    rules = ["test.ping", {"b": [{"test.echo": {"args": ["fine$"]}}]}, "publish.*"]
    a, b = fleet.start("a", "b", peer={"a": rules}, peer_run={"a": ["manage.present", "jobs.list_jobs"]})
    assert a.call("publish.publish", "*", "test.ping") == {"a": True, "b": True}
    assert a.call("publish.full_data", "b", "test.echo", "fine") == {"b": {"ret": "fine"}}
    assert a.call("publish.runner", "manage.present") == ["a", "b"]
    assert a.call("publish.runner", "jobs.list_jobs")
    for caller, *words in [
        (b, "publish.publish", "a", "test.ping"),
        (a, "publish.publish", "*", "test.echo", "fine"),
        (a, "publish.publish", "b", "test.echo", "other"),
        (a, "publish.publish", "b", "publish.publish"),
        (a, "publish.publish", "k:s*", "test.ping", "tgt_type=pillar_pcre"),
        (a, "mine.get", "b and I@k:s*", "x", "compound"),
        (a, "publish.runner", "config.get"),
        (b, "publish.runner", "manage.present"),
    ]:
        done = caller.run("brine-call", *words)
        assert (done.returncode, "Permission denied" in done.stderr) == (1, True), words


def test_a_peer_may_ask_whether_another_matches_but_not_guess_at_its_pillar(fleet):
    fleet.write("pillar/top.sls", "base: {'*': [data]}")
    fleet.write("pillar/data.sls", "role: {{ grains.id }}")
    _, authority = fleet.start("web", "ca", peer_run={"ca": ["match.compound_matches"]})
    for target, answer in {"I@role:web and G@kernel:Linux": "web", "I@role:ca": False, "I@role:w*": False}.items():
        assert authority.call("publish.runner", "match.compound_matches", f"arg=['{target}', web]") == {"res": answer}


def test_grains_that_were_cleared_are_stored_again_though_unchanged(fleet):
    fleet.start()
    raw = RawMinion(fleet, "raw")
    for _ in range(2):
        raw.ask("grains", {"grains": {"role": "web"}})
        assert fleet.runner("cache.grains", "raw")["raw"]["role"] == "web"
        fleet.runner("cache.clear_grains", "raw")
        assert not fleet.runner("cache.grains", "raw").get("raw")


@pytest.mark.unsanitized
def test_pillars_make_way_only_while_many_minions_connect(fleet):
    fleet.write("pillar/top.sls", "base: {'*': [p]}")
    fleet.write("pillar/p.sls", "policy: {{ salt['file.read']('/proc/self/stat').split()[40] }}")
    fleet.start()
    minion = RawMinion(fleet, "a")

    def policy_after(connections):
        for _ in range(connections):
            with minion.socket.context.wrap_socket(socket.create_connection(("127.0.0.1", 4506))) as connection:
                peer = RawPeer(connection)
                peer.send(None, b"a")
                assert peer.receive()[0]["op"] == "accepted"
                peer.reader.close()
        return minion.ask("pillar", {"grains": {}})["policy"]

    assert policy_after(3) == os.SCHED_OTHER
    wait_for(lambda: policy_after(20) == os.SCHED_IDLE, 30)
    wait_for(lambda: policy_after(0) == os.SCHED_OTHER)
