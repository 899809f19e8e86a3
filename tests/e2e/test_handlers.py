"""A handler that was triggered is not lost."""

import pytest
from conftest import wait_for

SLS = """
conf:
  file.managed: [name: {out}/conf, contents: new]
restart:
  {function}:
    - name: echo tried >> {out}/log; {action}
    - {requisite}: [file: conf]
"""
KINDS = [("cmd.run", "onchanges"), ("cmd.wait", "watch"), ("cmd.wait", "listen")]


def sls(site, function="cmd.run", requisite="onchanges", action=None):
    return SLS.format(out=site.out, function=function, requisite=requisite, action=action or f"test -e {site.out}/ok")


def tries(site):
    return (site.out / "log").read_text().count("tried") if (site.out / "log").exists() else 0


@pytest.mark.parametrize(("function", "requisite"), KINDS)
def test_a_failed_handler_is_tried_in_the_next_run(site, function, requisite):
    text = sls(site, function, requisite)
    site.apply(text)
    assert [entry["id"] for entry in site.call("state.pending")] == ["restart"]
    (site.out / "ok").touch()
    site.apply(text, test=True)
    assert tries(site) == 1
    assert "tried again" in str(site.apply(text))
    site.apply(text)
    assert (tries(site), site.call("state.pending")) == (2, [])


@pytest.mark.parametrize(("function", "requisite"), KINDS)
def test_after_that_it_is_a_warning_until_cleared(site, function, requisite):
    text = sls(site, function, requisite)
    for _ in range(3):
        results = site.apply(text)
    assert tries(site) == 2
    assert "failed twice" in results["restart"]["warnings"][0]
    assert site.call("state.clear_pending") == ["restart"]
    assert "warnings" not in site.apply(text)["restart"]


def test_one_that_never_ran_is_kept(site):
    gate = f"gate:\n  cmd.run: [name: 'false', creates: {site.out}/ok, failhard: true]\nrestart:"
    text = sls(site).replace("restart:", gate)
    site.apply(text)
    site.apply(text)
    assert tries(site) == 0
    (site.out / "ok").touch()
    assert site.apply(text)["restart"]["result"] is True
    assert tries(site) == 1


def test_a_killed_run_loses_no_handler(site):
    text = sls(site, action=f"test -e {site.out}/ok || sleep 5")
    site.write("salt/main.sls", text)
    with site.start("state.apply", "main") as run:
        wait_for(lambda: tries(site))
        run.kill()
    (site.out / "ok").touch()
    site.apply(text, concurrent=True)
    assert tries(site) == 2


def test_it_is_dropped_if_edited_or_opted_out_or_only_previewed(site):
    site.apply(sls(site), test=True)
    assert site.call("state.pending") == []
    site.apply(sls(site))
    site.apply(sls(site, action="true"))
    assert (tries(site), site.call("state.pending")) == (1, [])
    (site.out / "conf").unlink()
    site.apply(sls(site) + "    - retry_handler: false\n")
    assert (tries(site), site.call("state.pending")) == (2, [])


def test_none_is_owed_where_the_states_own_changes_took_its_place(site):
    results = site.apply("a: test.succeed_with_changes\nb: {test.fail_with_changes: [watch: [a]]}")
    assert (results["b"]["result"], site.call("state.pending")) == (False, [])
    assert not [key for key in results["b"] if "handler" in key]
