"""The user, group and shadow functions and states, on real accounts."""

import grp
import os
import pwd
import shutil
from pathlib import Path

import pytest

HASH = "$6$pepper$notarealhash"


@pytest.fixture(autouse=True)
def restored_accounts():
    files = {
        path: path.read_bytes() for name in ("passwd", "group", "shadow", "gshadow") for path in [Path("/etc", name)]
    }
    yield
    for path, contents in files.items():
        path.write_bytes(contents)
    shutil.rmtree("/home/ada", ignore_errors=True)


def shadow(name):
    return next(line.split(":") for line in Path("/etc/shadow").read_text().splitlines() if line.startswith(f"{name}:"))


def test_new_user(site):
    wanted = {"uid": 4321, "shell": "/bin/sh", "fullname": "Ada L", "other": "a,b", "groups": ["games"]}
    ageing = {"password": HASH, "mindays": 1, "maxdays": 90, "expire": "2040-01-01", "password_lock": True}
    preview, applied = site.converge("user.present", "ada", optional_groups=["mail", "absent"], **wanted, **ageing)
    assert (preview["result"], preview["comment"]) == (None, "User ada set to be added")
    assert applied["changes"]["groups"] == ["ada", "games", "mail"]
    assert HASH not in str(applied)
    assert tuple(pwd.getpwnam("ada"))[2:] == (4321, 4321, "Ada L,,,,a,b", "/home/ada", "/bin/sh")
    assert [shadow("ada")[field] for field in (1, 3, 4, 7)] == [f"!{HASH}", "1", "90", "25567"]


@pytest.mark.parametrize(
    ("arguments", "changes"),
    [
        ({"shell": "/bin/false"}, {"shell": "/bin/false"}),
        ({"roomnumber": 12}, {"roomnumber": "12"}),
        ({"groups": ["mail"]}, {"groups": ["ada", "mail"]}),
        ({"groups": ["mail"], "remove_groups": False}, {"groups": ["ada", "games", "mail"]}),
        ({"groups": []}, {"groups": ["ada"]}),
        ({"optional_groups": ["absent"]}, {}),
        ({"uid": 4444, "allow_uid_change": True}, {"uid": 4444}),
        ({"gid": "users", "allow_gid_change": True}, {"gid": 100, "groups": ["games", "users"]}),
        ({"password": "$6$other$hash"}, {"passwd": "XXX-REDACTED-XXX"}),
        ({"password": "$6$other$hash", "enforce_password": False}, {}),
        ({"empty_password": True}, {"passwd": "XXX-REDACTED-XXX"}),
        ({"warndays": 3}, {"warn": 3}),
    ],
)
def test_changing_a_user(site, arguments, changes):
    site.state("user.present", "ada", groups=["games"], password=HASH)
    preview, applied = site.converge("user.present", "ada", **arguments)
    assert applied["changes"] == changes
    assert preview["result"] is (None if changes else True)
    assert "$6$" not in preview["comment"]


def test_ids_change_only_when_allowed(site):
    site.state("user.present", "ada", uid=4321)
    result = site.state("user.present", "ada", uid=4444)
    assert result["result"] is False
    assert "Changing uid (4321 -> 4444) not permitted" in result["comment"]
    assert pwd.getpwnam("ada").pw_uid == 4321


def test_home_is_moved_or_made(site, tmp_path):
    site.state("user.present", "ada")
    Path("/home/ada/notes").touch()
    site.converge("user.present", "ada", home=tmp_path / "moved", persist_home=True)
    assert (tmp_path / "moved/notes").exists()
    site.converge("user.present", "ada", home=tmp_path / "fresh")
    assert (os.listdir(tmp_path / "fresh"), (tmp_path / "fresh").owner()) == ([], "ada")


def test_a_plain_password_is_hashed_once(site):
    site.converge("user.present", "ada", password="opensesame", hash_password=True)
    _, _, salt, _ = shadow("ada")[1].split("$")
    assert shadow("ada")[1] == site.call("shadow.gen_password", "opensesame", crypt_salt=salt)


def test_a_hash_cannot_reach_another_account(site):
    before = shadow("root")
    assert site.state("user.present", "ada", password="x\nroot:y")["result"] is False
    assert shadow("root") == before


def test_a_missing_group_fails_only_a_real_run(site):
    preview = site.state("user.present", "ada", groups=["later"], test=True)
    assert (preview["result"], preview["comment"]) == (None, "User ada set to be added (pending groups: later)")
    assert site.state("user.present", "ada", groups=["later"])["result"] is False
    assert site.call("user.info", "ada") == {}


def test_absent_user(site):
    site.state("user.present", "ada")
    assert site.converge("user.absent", "ada", purge=True)[1]["changes"] == {"ada": "removed", "ada group": "removed"}
    assert not Path("/home/ada").exists()


def test_group_life(site):
    _, created = site.converge("group.present", "crew", gid=4500, addusers=["daemon", "bin"])
    assert created["changes"] == {"name": "crew", "passwd": "x", "gid": 4500, "members": ["daemon", "bin"]}
    for arguments, members in [
        ({"delusers": ["bin"], "addusers": ["sys"]}, ["daemon", "sys"]),
        ({"members": ["bin"], "gid": 4501}, ["bin"]),
        ({"members": []}, []),
    ]:
        site.converge("group.present", "crew", **arguments)
        assert grp.getgrnam("crew").gr_mem == members
    assert site.converge("group.absent", "crew")[1]["changes"] == {"crew": ""}


@pytest.mark.parametrize(
    "arguments", [{"gid": 1}, {"members": ["bin"], "addusers": ["sys"]}, {"addusers": ["bin"], "delusers": ["bin"]}]
)
def test_group_conflicts(site, arguments):
    assert site.state("group.present", "crew", **arguments)["result"] is False
    assert site.call("group.info", "crew") == {}


def test_another_root(site):
    site.write("image/etc/passwd", "guest:x:900:900:Guest:/:/bin/sh\n")
    site.write("image/etc/group", "guest:x:900:\nwheel:x:10:guest\n")
    assert site.call("user.info", "guest", root=site.root / "image")["groups"] == ["guest", "wheel"]
    assert site.call("user.list_users", root=site.root / "image") == ["guest"]
