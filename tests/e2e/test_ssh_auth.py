"""The ssh_auth states, in the home of a real user."""

import os
import subprocess

import pytest

USER = "keyholder"
OTHERS = "# Mine\nssh-rsa BBBB other\nnot a key\n"
BEFORE = OTHERS + "ssh-rsa AAAA old\n"


@pytest.fixture
def keys(site):
    home = site.out / "home"
    subprocess.run(["useradd", "--create-home", "--home-dir", home, USER], check=True)
    yield home / ".ssh/authorized_keys"
    subprocess.run(["userdel", USER], check=True)


def test_first_key_is_private_to_the_user(site, keys):
    preview, applied = site.converge("ssh_auth.present", "AAAA", user=USER, enc="ed25519")
    assert (preview["result"], applied["changes"]) == (None, {"AAAA": "New"})
    assert keys.read_text() == "ssh-ed25519 AAAA \n"
    assert [(path.owner(), path.stat().st_mode & 0o777) for path in (keys.parent, keys)] == [
        (USER, 0o700),
        (USER, 0o600),
    ]


@pytest.mark.parametrize(
    ("state", "name", "arguments", "after"),
    [
        ("present", "CCCC a b", {}, BEFORE + "ssh-rsa CCCC a b\n"),
        (
            "present",
            "AAAA",
            {"options": ["no-pty", "restrict"], "comment": "c"},
            OTHERS + "no-pty,restrict ssh-rsa AAAA c\n",
        ),
        ("present", 'command="x ssh-add -l" ssh-rsa AAAA c', {}, OTHERS + 'command="x ssh-add -l" ssh-rsa AAAA c\n'),
        ("present", "team", {"source": "salt://team.pub"}, OTHERS + "ssh-rsa AAAA a\nssh-ed25519 CCCC c\n"),
        ("absent", "ssh-rsa AAAA whatever", {}, OTHERS),
        ("absent", "team", {"source": "salt://team.pub", "config": "%h/.ssh/authorized_keys"}, OTHERS),
    ],
)
def test_states(site, keys, state, name, arguments, after):
    site.write("salt/team.pub", "ssh-rsa AAAA a\nssh-ed25519 CCCC c\n")
    site.write(keys, BEFORE)
    preview, _ = site.converge(f"ssh_auth.{state}", name, user=USER, **arguments)
    assert (preview["result"], keys.read_text()) == (None, after)


@pytest.mark.parametrize("state", ["present", "absent"])
@pytest.mark.parametrize("kind", ["file link", "folder link", "hard link", "pipe"])
def test_what_the_user_put_there_is_not_followed(site, keys, state, kind):
    elsewhere = site.write("out/elsewhere/authorized_keys", BEFORE)
    if kind == "folder link":
        keys.parent.symlink_to(elsewhere.parent)
    else:
        keys.parent.mkdir()
        {"file link": os.symlink, "hard link": os.link, "pipe": lambda _, path: os.mkfifo(path)}[kind](elsewhere, keys)
    result = site.state(f"ssh_auth.{state}", "AAAA", user=USER)
    assert (result["result"], elsewhere.read_text()) == (False, BEFORE)
    assert "a user controls" in result["comment"] or "not a regular file" in result["comment"]


def test_a_link_of_roots_is_followed(site, keys):
    os.symlink(keys.parents[1], "/etc/keyholder-home")
    site.converge("ssh_auth.present", "AAAA", user=USER, config="/etc/%u-home/.ssh/authorized_keys")
    os.unlink("/etc/keyholder-home")
    assert keys.read_text() == "ssh-rsa AAAA \n"


@pytest.mark.parametrize(
    "arguments",
    [
        {"name": "not*base64"},
        {"comment": "a\nssh-rsa BBBB"},
        {"enc": "rot13"},
        {"user": "missing"},
        {"source": "salt://no"},
    ],
)
def test_bad_input_changes_nothing(site, keys, arguments):
    arguments = {"user": USER} | arguments
    assert site.state("ssh_auth.present", arguments.pop("name", "AAAA"), **arguments)["result"] is False
    assert not keys.parent.exists()
