"""The command line, the config, logging and exit statuses."""

import json
import subprocess

import pytest
from conftest import BRINE_CALL


def test_arguments_are_read_as_yaml(site):
    done = site.run(
        "test.arg", "1", "a b", "[x]", "k={a: 1}", "--out", "json", "e==f", "v=1.10", "--no-parse=v", "--", "-1"
    )
    returned = json.loads(done.stdout)["local"]
    assert returned["args"] == [1, "a b", ["x"], "e==f", -1]
    assert {key: returned["kwargs"][key] for key in "kv"} == {"k": {"a": 1}, "v": "1.10"}


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["test.ping"], 0, "True"),
        ([], 64, "Requires function"),
        (["--nonsense"], 64, "no such option: --nonsense"),
        (["no.such"], 255, "'no.such' is not available."),
        (["test.pin"], 1, "test.ping"),
        (["test.echo"], 1, "Passed invalid arguments"),
        (["state.single", "test.fail_without_changes", "a"], 1, "Failed:    1"),
        (["--retcode-passthrough", "state.single", "test.fail_without_changes", "a"], 2, "Failed:    1"),
        (["--retcode-passthrough", "cmd.run", "exit 7"], 7, ""),
        (["state.apply", "missing"], 1, "No matching sls found for 'missing' in env 'base'"),
        (["--proxyid=a", "test.ping"], 1, "does not support the option --proxyid"),
        (["--version"], 0, " 3008.4 "),
        (["-V"], 0, "libyaml: "),
        (["--help"], 0, "--file-root"),
        (["-d", "pillar.get"], 0, "delimiter"),
        (["--metadata", "test.ping"], 0, "retcode"),
        (["--id=other", "grains.get", "id"], 0, "other"),
    ],
)
def test_exit_status_and_message(site, words, status, message):
    done = site.run(*words)
    assert done.returncode == status
    assert message in done.stdout + done.stderr


def test_config_files_are_layered(site):
    site.configure(a="main", b="main", c="main", include="extra/*.conf")
    site.write("etc/minion.d/1.conf", "b: drop-in\nc: drop-in\nd: {x: [1]}")
    site.write("etc/minion.d/2.conf", "d: {x: [2], y: 3}")
    site.write("etc/minion.d/ignored.txt", "a: ignored")
    site.write("etc/extra/1.conf", "c: included")
    assert [site.call("config.get", key) for key in "abcd"] == ["main", "drop-in", "included", {"x": [1, 2], "y": 3}]


def test_a_broken_drop_in_stops_the_call(site):
    site.write("etc/minion.d/bad.conf", "a: 1\nb: [")
    done = site.run("test.ping")
    assert done.returncode == 1
    assert "bad.conf:2:" in done.stderr


@pytest.mark.parametrize("option", [{"use_master_when_local": True}, {"snapper_states": True}])
def test_an_option_that_brine_lacks_is_refused_by_name(site, option):
    site.configure(**option)
    done = site.run("test.ping")
    assert done.returncode == 1
    assert f"'{next(iter(option))}'" in done.stderr


def test_a_minion_that_has_a_master_needs_local(site):
    site.configure(file_client="remote", worker_threads=9)
    assert "--local" in site.run("test.ping").stderr
    assert site.run("--local", "test.ping").returncode == 0


def test_the_saved_minion_id(site):
    site.configure(id=None, append_domain="example.test")
    site.write("etc/salt/minion_id", b"\xef\xbb\xbfsaved\r\n")
    assert site.call("grains.get", "id") == "saved.example.test"


def test_disabled_modules(site):
    site.configure(disable_modules=["cmd"])
    assert site.run("cmd.run", "true").returncode == 255


def test_debug_shows_the_rendered_sls_but_keeps_it_out_of_the_log_file(site):
    site.write("salt/t.sls", "{% do salt['log.warning']('take care') %}{{ 'a' * 3 }}: test.nop")
    assert "aaa: test.nop" in site.run("-l", "debug", "state.apply", "t").stderr
    logged = (site.root / "var/log/salt/minion").read_text()
    assert "[WARNING ]" in logged
    assert "aaa" not in logged


def test_saltfile_and_standard_input(site):
    site.write("Saltfile", f"salt-call: {{config_dir: {site.root}/etc, output: txt}}")
    said = subprocess.check_output(
        [BRINE_CALL, "--args-stdin"], input="test.echo\ntwo words\n", text=True, cwd=site.root
    )
    assert said == "local: two words\n"


@pytest.mark.parametrize("verify_env", [True, False])
def test_the_folders_that_salt_makes_are_there_for_states(site, verify_env):
    site.configure(verify_env=verify_env)
    pki = site.root / "etc/salt/pki/minion"
    assert site.state("file.managed", f"{pki}/master_sign.pub", contents="key")["result"] is verify_env
    assert not verify_env or pki.stat().st_mode & 0o777 == 0o700


def test_output_file(site):
    for extra in ([], [], ["--out-file-append"]):
        assert site.run("test.ping", "--out=txt", "--out-file", site.out / "o", *extra).stdout == ""
    assert (site.out / "o").read_text() == "local: True\n" * 2


def test_running_as_another_user(site):
    for folder in (site.root, site.root.parent, site.root.parent.parent):
        folder.chmod(0o755)
    assert (
        site.run("--priv=nobody", "cmd.run", "id -un", "cwd=/", "shell=/bin/sh", "--out=txt").stdout
        == "local: nobody\n"
    )
