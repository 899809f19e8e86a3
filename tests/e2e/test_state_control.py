"""Steering a state run: pauses, cached high data, another config, and packaged states."""

import hashlib
import json
import tarfile

import pytest
from conftest import wait_for


@pytest.fixture
def held_run(site):
    """A run that is inside its first state until `go` exists. Yields the process and its job id."""
    wait = f"until [ -e {site.out}/go ]; do sleep 0.02; done"
    site.write("salt/main.sls", f"first: {{cmd.run: [name: '{wait}']}}\n{site.out}/second: file.touch")
    run = site.start("state.apply", "main")
    wait_for(lambda: site.call("saltutil.running"))
    yield run, site.call("saltutil.running")[0]["jid"]
    run.kill()
    run.wait()


def test_a_paused_run_waits_until_it_is_resumed(site, held_run):
    run, jid = held_run
    site.call("state.pause", jid, f"{site.out}/second")
    (site.out / "go").touch()
    assert site.call("state.get_pauses") == {jid: {f"{site.out}/second": {}}}
    site.call("test.sleep", 0.2)
    assert not (site.out / "second").exists()
    site.call("state.resume", jid)
    assert run.wait(10) == 0
    assert (site.out / "second").exists()


def test_a_run_that_is_ended_softly_fails(site, held_run):
    run, jid = held_run
    site.call("state.soft_kill", jid)
    (site.out / "go").touch()
    assert run.wait(10) == 1
    assert not (site.out / "second").exists()


def test_cached_high_data_is_that_of_the_last_run(site):
    assert list(site.apply("one: test.nop", cache=True)) == ["one"]
    assert list(site.apply("two: test.nop", cache=True)) == ["one"]
    assert list(site.apply("three: test.nop")) == ["three"]
    assert list(site.apply("four: test.nop", cache=True)) == ["four"]
    assert site.call("state.clear_cache") == ["highstate.cache.p"]


def test_a_run_with_another_config(site):
    site.write("other/main.sls", "elsewhere: test.nop")
    config = site.write("other.conf", f"file_roots: {{base: [{site.root}/other]}}")
    assert list(site.apply("here: test.nop", localconfig=config)) == ["elsewhere"]


def test_packaged_states(site):
    low = {"state": "file", "fun": "managed", "name": f"{site.out}/f", "__id__": "f", "__env__": "base"}
    site.write("pack/lowstate.json", json.dumps([low | {"source": "salt://t", "template": "jinja"}]))
    site.write("pack/pillar.json", '{"k": "packed"}')
    site.write("pack/base/t", "{{ pillar.k }}")
    with tarfile.open(site.root / "pack.tgz", "w:gz") as archive:
        archive.add(site.root / "pack", ".")
    digest = hashlib.sha256((site.root / "pack.tgz").read_bytes()).hexdigest()
    assert "does not have the hash" in site.run("state.pkg", site.root / "pack.tgz", "abc", "sha256").stderr
    site.call("state.pkg", site.root / "pack.tgz", digest, "sha256")
    assert (site.out / "f").read_text() == "packed"
