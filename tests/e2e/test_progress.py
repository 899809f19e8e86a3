"""What a terminal shows during a run, and the exit status after it."""

import re

import pytest
from conftest import BRINE_CALL, on_terminal

SLS = "first: {cmd.run: [name: sleep 0.2]}\nsecond: {cmd.run: [name: sleep 0.2]}"


def test_a_terminal_shows_the_running_state_and_a_pipe_does_not(site):
    site.write("salt/main.sls", SLS)
    assert "[2/2] cmd.run second" in on_terminal([BRINE_CALL, "-c", site.root / "etc", "state.apply", "main"])
    done = site.run("state.apply", "main")
    assert "[2/2]" not in done.stdout + done.stderr


def test_across_minions(fleet):
    fleet.write("salt/main.sls", SLS)
    fleet.start("web", "db")
    shown = on_terminal(fleet.master.command("brine", "*", "state.apply", "main"))
    assert re.search(r"0/2 minions done, 2 running \[\d/4\] \w+: cmd.run second", shown)
    done = fleet.brine("--detailed-exitcode", "*", "state.apply", "main")
    assert (done.returncode, "running" in done.stdout + done.stderr) == (2, False)


@pytest.mark.parametrize(
    ("sls", "plain", "detailed"),
    [("a: test.nop", 0, 0), ("a: test.succeed_with_changes", 0, 2), ("a: test.fail_with_changes", 1, 1), ("[", 1, 1)],
)
def test_detailed_exitcode(site, sls, plain, detailed):
    site.write("salt/main.sls", sls)
    assert site.run("state.apply", "main").returncode == plain
    assert site.run("--detailed-exitcode", "state.apply", "main").returncode == detailed
