"""The cron functions and states, through the real crontab program."""

import re
import subprocess

import pytest

USER = "games"
MARKER = "# Lines below here are managed by Salt, do not edit\n"
OWN = "# Mine\n\n1 1 * * *  backup\n"
BACKUP = "# Nightly SALT_CRON_IDENTIFIER:b\n5 2 * * * backup\n"
PLAIN = "0 0 * * * plain\n"
BOOT = "# SALT_CRON_IDENTIFIER:warm\n@reboot warm\n"
HEAD = OWN + MARKER + "A=1\n"
BEFORE = HEAD + BACKUP + PLAIN + BOOT


def install(text):
    subprocess.run(["crontab", "-u", USER, "-"], input=text.encode("latin-1"), check=True)


def crontab():
    return subprocess.check_output(["crontab", "-u", USER, "-l"]).decode("latin-1")


@pytest.fixture(autouse=True)
def starting_crontab():
    install(BEFORE)
    yield
    subprocess.run(["crontab", "-u", USER, "-r"], check=True)


@pytest.mark.parametrize(
    ("state", "name", "arguments", "after"),
    [
        (
            "present",
            "new",
            {"minute": "*/5", "dayweek": "MON"},
            HEAD + BACKUP + PLAIN + "# SALT_CRON_IDENTIFIER:new\n*/5 * * * mon new\n" + BOOT,
        ),
        (
            "present",
            "backup -v",
            {"identifier": "b", "minute": "random", "hour": 2},
            HEAD + PLAIN + BACKUP.replace("backup", "backup -v") + BOOT,
        ),
        (
            "present",
            "plain",
            {"comment": "One\nTwo", "commented": True},
            HEAD + BACKUP + "# One\n# Two SALT_CRON_IDENTIFIER:plain\n#DISABLED#* * * * * plain\n" + BOOT,
        ),
        (
            "present",
            "backup",
            {"identifier": "b", "special": "@daily"},
            HEAD + PLAIN + BOOT + BACKUP.replace("5 2 * * *", "@daily"),
        ),
        ("present", "warm", {}, BEFORE.replace("@reboot", "* * * * *")),
        ("present", "a  b", {"special": "@daily", "identifier": None}, BEFORE + "@daily a  b\n"),
        ("absent", "anything", {"identifier": "b", "minute": 9}, BEFORE.replace(BACKUP, "")),
        ("absent", "plain", {}, BEFORE.replace(PLAIN, "")),
        ("absent", "warm", {"special": "@reboot"}, BEFORE.replace(BOOT, "")),
        ("env_present", "A", {"value": 2}, BEFORE.replace("A=1", "A=2")),
        ("env_present", "MAILTO", {}, BEFORE.replace("A=1", 'A=1\nMAILTO=""')),
        ("env_absent", "A", {}, BEFORE.replace("A=1\n", "")),
    ],
)
def test_states(site, state, name, arguments, after):
    def run(**more):
        return site.state(f"cron.{state}", name, user=USER, **arguments, **more)

    assert (run(test=True)["result"], crontab()) == (None, BEFORE)
    assert (run()["changes"], crontab()) == ({USER: name}, after)
    assert (run()["changes"], run(test=True)["result"], crontab()) == ({}, True, after)


def test_first_job_has_its_times_chosen_once(site):
    subprocess.run(["crontab", "-u", USER, "-r"], check=True)
    site.converge("cron.present", "job", user=USER, minute="random", hour="3:5")
    assert re.fullmatch(MARKER + r"# SALT_CRON_IDENTIFIER:job\n\d+ [345] \* \* \* job\n", crontab())


def test_lines_added_by_hand_survive(site):
    by_hand = "B = 2\n0\t3\t*\t*\t*\ttabs\n@daily echo 'a  \xe9'\n# The end\n"
    install(MARKER + "A=1\n" + by_hand)
    site.converge("cron.env_absent", "A", user=USER)
    assert crontab() == MARKER + by_hand


def test_queries(site):
    listed = site.call("cron.list_tab", USER)
    assert (listed["pre"], listed["env"]) == (OWN.splitlines(), [{"name": "A", "value": "1"}])
    boot = {"spec": "@reboot", "cmd": "warm", "identifier": "warm", "comment": "", "commented": False}
    assert listed["special"] == [boot] == [site.call("cron.get_entry", USER, "warm")]
    assert site.call("cron.raw_cron", USER) == BEFORE


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("backup", {"identifier": "b", "minute": 99}, "bad minute"),
        ("a\n* * * * * b", {}, "single line"),
        ("a", {"dayweek": "1 2"}, "cannot have spaces"),
        ("a", {"special": "daily"}, "such as @reboot"),
        ("a", {"user": "missing"}, "unknown"),
    ],
)
def test_bad_input_changes_nothing(site, name, arguments, message):
    result = site.state("cron.present", name, **{"user": USER} | arguments)
    assert (result["result"], crontab()) == (False, BEFORE)
    assert message in result["comment"]


def test_file(site):
    site.write("salt/crontab", "{{ minute }} * * * * {{ command }}")
    arguments = {"user": USER, "template": "jinja", "defaults": {"minute": 1, "command": "a"}, "context": {"minute": 2}}
    assert site.state("cron.file", "salt://crontab", replace=False, **arguments)["changes"] == {}
    assert site.state("cron.file", "salt://crontab", test=True, **arguments)["result"] is None
    assert crontab() == BEFORE
    _, applied = site.converge("cron.file", "salt://crontab", backup="minion", **arguments)
    assert (applied["comment"], crontab()) == (f"Crontab for user {USER} was updated", "2 * * * * a\n")
    assert BEFORE in next(site.root.rglob(f"file_backup/**/{USER}_*")).read_text()


@pytest.mark.parametrize(("source", "comment"), [("salt://bad", "bad minute"), ("salt://missing", "not found")])
def test_file_failures_keep_the_crontab(site, source, comment):
    site.write("salt/bad", "99 * * * * a\n")
    result = site.state("cron.file", source, user=USER)
    assert (result["result"], crontab()) == (False, BEFORE)
    assert comment in result["comment"]


def test_write_cron_file(site):
    assert site.call("cron.write_cron_file", USER, site.write("out/good", PLAIN)) is True
    assert site.call("cron.write_cron_file_verbose", USER, site.write("out/bad", "99\n"))["retcode"] == 1
    assert crontab() == PLAIN
