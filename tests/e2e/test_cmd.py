"""The cmd functions and states."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from conftest import wait_for


@pytest.fixture(scope="module")
def visitor():
    subprocess.run(["useradd", "-m", "-G", "games", "visitor"], check=True)
    Path("/home/visitor/.profile").write_text("echo welcome\nexport FROM_PROFILE=yes\n")
    yield "visitor"
    subprocess.run(["userdel", "-r", "visitor"], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("command", "options", "output"),
    [
        ("echo a | tr a b", {}, "b"),
        ("echo 'a  b' | $x", {"python_shell": False}, "a  b | $x"),
        ("echo out; echo err >&2", {}, "out\nerr"),
        ("echo out; echo err >&2", {"redirect_stderr": False}, "out"),
        ("echo a", {"rstrip": False}, "a\n"),
        ("echo secret", {"hide_output": True}, ""),
        ("cat", {"stdin": r"a\nb"}, "a\nb"),
        ("cat", {"stdin": r"a\nb", "stdin_raw_newlines": True}, r"a\nb"),
        ("pwd", {"cwd": "/usr"}, "/usr"),
        ("umask", {"umask": "027"}, "0027"),
        ("echo $A$B", {"env": [{"A": 1}, {"B": "x"}]}, "1x"),
        ("echo x$BRINE_ISOLATED", {"clean_env": True}, "x"),
        ("echo ${PATH%%:*}", {"prepend_path": "/opt/bin"}, "/opt/bin"),
        ("echo $LC_TIME", {}, "C"),
        ("echo {{ grains.id }}", {"template": "jinja"}, "node.example.test"),
        (r"printf '\351'", {"output_encoding": "latin-1"}, "é"),
        (r"printf '\351'", {}, "\ufffd"),
        ("echo $0", {"shell": "/bin/dash"}, "/bin/dash"),
        ("test -t 1 && printf terminal", {"use_vt": True}, "terminal"),
        ("ls /proc/self/fd", {}, "0\n1\n2\n3"),
        ("yes | head -1", {}, "y"),
    ],
)
def test_run_honours_options(site, command, options, output):
    assert site.call("cmd.run", command, **options) == output


@pytest.mark.parametrize(
    ("options", "retcode"),
    [({}, 3), ({"success_retcodes": [2, 3]}, 0), ({"success_stdout": "fine"}, 0), ({"success_stderr": "fine"}, 3)],
)
def test_what_counts_as_success(site, options, retcode):
    assert site.call("cmd.run_all", "echo fine; exit 3", **options)["retcode"] == retcode


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("cwd=relative", "Specified cwd 'relative' either not absolute or does not exist"),
        ("runas=no-such-user", "User 'no-such-user' is not available"),
        ("shell=/no/shell", "The shell /no/shell is not available"),
        ("umask=9", "Invalid umask: '9'"),
        ("success_retcodes=x", "success_retcodes must be a list of integers"),
    ],
)
def test_bad_options_run_nothing(site, option, message):
    done = site.run("cmd.run", f"touch {site.out}/ran", option)
    assert done.returncode != 0
    assert message in done.stderr
    assert not (site.out / "ran").exists()


def test_exit_status_follows_the_command(site):
    assert site.run("--retcode-passthrough", "cmd.run", "exit 7").returncode == 7
    assert site.run("cmd.run", "exit 7", "ignore_retcode=True").returncode == 0


def test_templates_get_no_shell_by_default(site):
    results = site.apply("""
        shown:
          test.show_notification:
            - text: "{{ salt['cmd.run']('echo a | wc -l') }}, {{ salt['cmd.shell']('echo a | wc -l') }}"
    """)
    assert results["shown"]["comment"] == "a | wc -l, 1"


def test_large_input_and_output_do_not_deadlock(site):
    results = site.apply("""
        echoed:
          cmd.run:
            - name: tee /dev/stderr
            - stdin: {{ 'x' * 500000 }}
        ignored:
          cmd.run:
            - name: 'true'
            - stdin: {{ 'x' * 500000 }}
    """)
    assert len(results["echoed"]["changes"]["stdout"]) == len(results["echoed"]["changes"]["stderr"]) == 500000
    assert results["ignored"]["result"] is True


def test_timeout_kills_everything_that_the_command_started(site):
    command = f"sleep 60 & echo $! > {site.out}/pid; wait"
    result = site.state("cmd.run", command, timeout=0.5)
    assert (result["result"], result["changes"]["stdout"]) == (False, f"{command} : Timed out after 0.5 seconds")
    wait_for(lambda: not Path("/proc", (site.out / "pid").read_text().strip()).exists())
    assert site.state("cmd.run", "sleep 60", timeout=0.1, ignore_timeout=True)["result"] is True


def test_background_commands_are_not_waited_for(site):
    os.mkfifo(site.out / "gate")
    site.write("salt/job.sh", f"#!/bin/sh\ncat {site.out}/gate > {site.out}/done\n")
    assert site.state("cmd.script", "salt://job.sh", bg=True, cwd=site.out)["changes"]["retcode"] is None
    (site.out / "gate").write_text("open")
    wait_for(lambda: sorted(os.listdir(site.out)) == ["done", "gate"])


def test_runas_gives_the_users_identity_and_login(site, visitor):
    report = site.call("cmd.run", "id -un; id -Gn; pwd; echo $HOME $FROM_PROFILE", runas=visitor)
    assert report == "visitor\nvisitor games\n/home/visitor\n/home/visitor yes"
    assert site.call("cmd.run", "id -gn", runas=visitor, group="mail") == "mail"


def test_a_states_runas_reaches_functions_that_it_calls(site, visitor):
    results = site.apply(f"who:\n  module.run:\n    - cmd.run: [id -un]\n    - runas: {visitor}\n")
    assert results["who"]["changes"] == {"cmd.run": visitor}


def test_blacklist(site):
    site.configure(cmd_blacklist_glob=["touch *"])
    assert "is not permitted" in site.run("cmd.run", f"touch {site.out}/x").stderr
    assert site.call("cmd.run", "echo fine") == "fine"


def test_dry_run_runs_nothing(site):
    command = f"touch {site.out}/ran"
    result = site.state("cmd.run", command, test=True)
    assert (result["result"], result["changes"]) == (None, {"cmd": command})
    assert not (site.out / "ran").exists()


@pytest.mark.parametrize(
    ("output", "result", "comment", "stdout"),
    [
        ("", True, "", None),
        ("changed=no comment='all set'", True, "all set", None),
        ("working\nchanged=yes comment=done", True, "done", "working"),
        ("changed=yes", True, "", ""),
        ('{"changed": true, "comment": "json"}', True, "json", ""),
        ("[1]", False, "script JSON output must be a JSON object (e.g., {})!", None),
        ("oops", False, "Failed parsing script output! Stdout must be JSON or a line of name=value pairs.", "oops"),
    ],
)
def test_stateful(site, output, result, comment, stdout):
    outcome = site.state("cmd.run", f"cat {site.write('output', output)}", stateful=True)
    assert (outcome["result"], outcome["comment"], outcome["changes"].get("stdout")) == (result, comment, stdout)


def test_stateful_has_its_own_command_for_dry_runs(site):
    result = site.state("cmd.run", "exit 1", stateful=[{"test_name": "echo changed=yes comment=would"}], test=True)
    assert (result["result"], result["comment"]) == (None, "would")


def test_wait_runs_only_after_a_change(site):
    results = site.apply("""
        quiet: test.succeed_without_changes
        noisy: test.succeed_with_changes
        idle:
          cmd.wait: [{name: echo idle}, {watch: [quiet]}]
        fired:
          cmd.wait: [{name: echo $A}, {env: {A: fired}}, {watch: [quiet, noisy]}]
    """)
    assert results["idle"]["changes"] == {}
    assert results["fired"]["changes"]["stdout"] == "fired"


def test_script(site, visitor):
    site.write("salt/greet.sh", '#!/bin/sh\necho {{ word }} {{ extra }} "$1" $(id -un)\n')
    options = {"template": "jinja", "defaults": {"word": "no"}, "context": {"word": "hi"}, "extra": 1, "runas": visitor}
    result = site.state("cmd.script", "salt://greet.sh", args="'a  $b'", **options)
    assert result["changes"]["stdout"] == "hi 1 a  $b visitor"
    missing = site.state("cmd.script", "salt://missing.sh")
    assert missing["result"] is False
    assert missing["comment"].startswith("Unable to cache script salt://missing.sh from saltenv 'base'")


def test_exec_code(site):
    assert site.call("cmd.exec_code", "sh", "echo $1", args=["given"]) == "given"


def test_chroot_leaves_no_mounts(site):
    root = site.root / "jail"
    root.mkdir()
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    (root / "marker").write_text("inside")
    result = site.call("cmd.run_chroot", root, "cat /marker; test -e /proc/self", binds=["/usr"])
    assert (result["retcode"], result["stdout"]) == (0, "inside")
    assert str(root) not in Path("/proc/mounts").read_text()


def test_a_command_rendered_with_more_pillar(site):
    site.set_pillar({"own": "a"})
    assert (
        site.call("cmd.run", "echo {{ pillar.own }}{{ pillar.more }}", template="jinja", pillar={"more": "b"}) == "ab"
    )


def test_python_functions_as_states_and_as_filters_of_the_log(site):
    site.write(
        "salt/main.sls",
        """
        #!py
        def run():
            return {
                "plain": {"cmd.call": [{"func": lambda n, by: n * by}, {"args": [2]}, {"kws": {"by": 3}}]},
                "full": {"cmd.wait_call": [{"func": lambda: dict(result=True, comment="ok")}, {"watch": ["plain"]}]},
                "echo secret": {"cmd.run": [{"log_callback": str.upper}, {"output_loglevel": "warning"}]},
            }
        """,
    )
    done = site.run("--out=json", "state.apply", "main")
    plain, full, _ = json.loads(done.stdout)["local"].values()
    assert (plain["changes"], full["comment"]) == ({"retval": 6}, "ok")
    assert "stdout: SECRET" in done.stderr
    assert next(iter(site.call("state.apply", "main", test=True).values()))["result"] is None


def test_the_version_of_a_shell(site):
    assert site.call("cmd.shell_info", "bash")["version"] == site.call("cmd.run", "bash -c 'echo ${BASH_VERSION%%(*}'")
    assert "not a valid TTY" in site.call("cmd.tty", "tty/../etc/passwd")["Error"]
