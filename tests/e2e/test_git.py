"""The git states and functions, on real repositories."""

import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest


class Repository:
    def __init__(self, path):
        self.path = path

    def git(self, *words):
        identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.test", "-c", "safe.directory=*"]
        return subprocess.check_output(["git", *identity, "-C", self.path, *words], text=True).strip()

    def commit(self, text, name="file"):
        (self.path / name).write_text(text)
        self.git("add", name)
        self.git("commit", "-qm", text)
        return self.head

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")


def new_repository(path):
    path.mkdir()
    repository = Repository(path)
    repository.git("init", "-qb", "main")
    return repository


@pytest.fixture
def origin(site):
    """main has two commits, the first tagged v1. dev is one ahead of it."""
    repository = new_repository(site.root / "origin")
    repository.first = repository.commit("one")
    repository.git("tag", "-am", "first", "v1")
    repository.commit("two")
    repository.git("checkout", "-qb", "dev")
    repository.dev = repository.commit("three")
    repository.git("checkout", "-q", "main")
    return repository


@pytest.fixture
def work(site):
    return Repository(site.out / "work")


@pytest.fixture
def latest(site, origin, work):
    def run(converge=False, **arguments):
        return (site.converge if converge else site.state)("git.latest", origin.path, target=work.path, **arguments)

    return run


def test_latest_clones_then_follows(origin, work, latest):
    preview, applied = latest(converge=True)
    assert preview["comment"] == f"Repository {origin.path} would be cloned to {work.path}"
    assert applied["changes"] == {"new": f"{origin.path} => {work.path}", "revision": {"old": None, "new": origin.head}}
    old, new = origin.head, origin.commit("four")
    preview, applied = latest(converge=True)
    assert preview["changes"] == applied["changes"] == {"revision": {"old": old, "new": new}}
    assert (
        preview["comment"]
        == f"Remote 'origin' would be fetched. Repository would be updated from {old[:7]} to {new[:7]}."
    )
    assert applied["comment"].endswith(f"updated refs. Repository was fast-forwarded to remote HEAD ({new[:7]}).")
    assert latest()["comment"] == f"Repository {work.path} is up-to-date"


def test_latest_at_a_branch_a_tag_and_a_commit(origin, work, latest):
    _, applied = latest(converge=True, rev="v1")
    assert applied["comment"].endswith(f"Repository was reset to v1 ({origin.first[:7]}). Tracking branch was unset.")
    _, applied = latest(converge=True, rev=origin.head[:10])
    assert applied["comment"] == f"Repository was reset to {origin.head[:10]} (fast-forward)"
    preview, applied = latest(converge=True, rev="dev", branch="dev")
    assert preview["comment"].startswith(f"New branch 'dev' would be checked out, with origin/dev ({origin.dev[:7]})")
    assert (work.head, work.git("rev-parse", "--abbrev-ref", "@{upstream}")) == (origin.dev, "origin/dev")
    _, applied = latest(converge=True, rev="main", branch="main")
    assert applied["comment"] == "'main' was checked out. Tracking branch was set to origin/main."


def test_latest_keeps_local_work_unless_forced(origin, work, latest):
    latest()
    (work.path / "file").write_text("edited")
    assert "but with uncommitted changes" in latest(force_reset="remote-changes")["comment"]
    origin.commit("four")
    refused = latest()
    assert refused["result"] is False
    assert "there are uncommitted changes" in refused["comment"]
    assert (work.path / "file").read_text() == "edited"
    assert "Uncommitted changes were discarded" in latest(force_reset="remote-changes")["comment"]
    mine = work.commit("mine")
    assert "this is not a fast-forward merge" in latest()["comment"]
    _, applied = latest(converge=True, force_reset=True)
    assert applied["changes"] == {"forced update": True, "revision": {"old": mine, "new": origin.head}}


def test_latest_after_history_is_rewritten(origin, work, latest):
    latest(rev="main")
    origin.git("commit", "--amend", "-qm", "reworded")
    assert latest(rev="main", force_reset=True)["comment"].startswith("Fetch failed. Set 'force_fetch' to True")
    latest(converge=True, rev="main", force_reset=True, force_fetch=True)
    assert work.head == origin.head


def test_latest_keeps_tags_in_step(origin, work, latest):
    latest()
    origin.git("tag", "v2")
    origin.git("tag", "-d", "v1")
    preview, applied = latest(converge=True)
    assert preview["changes"] == applied["changes"] == {"new_tags": ["v2"], "deleted_tags": ["v1"]}
    assert work.git("tag") == "v2"


def test_latest_can_fetch_without_moving(origin, work, latest):
    latest()
    old, new = work.head, origin.commit("four")
    assert "update_head=False" in latest(update_head=False)["comment"]
    assert (work.head, work.git("rev-parse", "origin/main")) == (old, new)


def test_latest_corrects_the_remote(site, origin, work, latest):
    latest()
    work.git("remote", "set-url", "origin", "https://me:secret@example.test/x.git")
    comment = latest()["comment"]
    assert f"changed from https://<redacted>@example.test/x.git to {origin.path}" in comment
    assert work.git("remote", "get-url", "origin") == str(origin.path)


def test_latest_replaces_a_folder_only_if_forced(work, latest):
    work.path.mkdir()
    (work.path / "precious").touch()
    assert "is non-empty and is not a git repository" in latest()["comment"]
    _, applied = latest(converge=True, force_clone=True)
    assert applied["changes"]["forced clone"] is True
    assert not (work.path / "precious").exists()


def test_latest_mirror_and_shallow(site, origin, work, latest):
    latest(converge=True, mirror=True)
    new = origin.commit("four")
    assert latest(mirror=True)["changes"]["revision"]["new"] == new
    shallow = Repository(site.out / "shallow")
    site.state("git.latest", f"file://{origin.path}", target=shallow.path, rev="dev", depth=1)
    assert shallow.git("rev-list", "HEAD") == origin.dev


def test_submodules(site, origin, work, latest, monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    inner = new_repository(site.root / "inner")
    inner.commit("inside")
    origin.git("submodule", "--quiet", "add", inner.path)
    origin.git("commit", "-qm", "with a submodule")
    latest(converge=True, submodules=True)
    assert (work.path / "inner/file").read_text() == "inside"


def test_latest_from_an_empty_repository(site, work):
    empty = new_repository(site.root / "empty")
    site.converge("git.latest", empty.path, target=work.path)
    first = empty.commit("one")
    site.converge("git.latest", empty.path, target=work.path, rev="main")
    assert work.head == first


def test_latest_as_another_user(site, origin):
    home = Path(tempfile.mkdtemp())
    shutil.copytree(origin.path, home / "origin")
    subprocess.run(["useradd", "-d", home, "cloner"], check=True)
    subprocess.run(["chown", "-R", "cloner", home], check=True)
    site.converge("git.latest", home / "origin", target=home / "work", user="cloner")
    assert (home / "work/file").owner() == "cloner"


def test_identities_are_tried_in_turn(site, origin, work, monkeypatch):
    ssh = site.write(
        "bin/ssh",
        """
        #!/bin/sh
        while [ $# -gt 1 ]; do [ "$1" = -i ] && key=$2; shift; done
        [ "$(stat -c %a "$key") $(cat "$key")" = "600 right" ] && exec sh -c "$1"
        echo denied >&2; exit 255
        """,
    )
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{ssh.parent}:/usr/bin:/bin")
    site.write("salt/key", "right")
    wrong, url = site.write("wrong", "wrong"), f"git.example.test:{origin.path}"
    assert "Unable to authenticate" in site.state("git.latest", url, target=work.path, identity=wrong)["comment"]
    site.converge("git.latest", url, target=work.path, identity=[wrong, "/missing", "salt://key"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rev": "nowhere"}, "No revision matching 'nowhere' exists in the remote repository"),
        ({"depth": 1}, "When 'depth' is used"),
        ({"rev": "dev", "bare": True}, "'rev' is not compatible"),
        ({"https_user": "me"}, "Basic Auth only supported for HTTPS"),
        ({"force": True}, "The following keyword arguments are not valid: force"),
        ({"branch": "--orphan"}, "'branch' must not start with a dash"),
    ],
)
def test_latest_refuses(latest, arguments, message):
    result = latest(**arguments)
    assert result["result"] is False
    assert message in result["comment"]


def test_a_password_stays_out_of_the_output(site, work):
    words = ["git.latest", "https://127.0.0.1:1/x.git", f"target={work.path}", "https_user=me", "https_pass=hunter2"]
    done = site.run("-l", "debug", "state.single", *words)
    assert "Failed to check remote refs" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr


def test_detached(site, origin, work):
    _, applied = site.converge("git.detached", origin.path, target=work.path, rev="v1")
    assert applied["changes"] == {"HEAD": {"old": None, "new": origin.first}}
    assert (work.path / "file").read_text() == "one"
    new = origin.commit("four")
    site.converge("git.detached", origin.path, target=work.path, rev=new[:9])
    assert (work.head, work.git("branch", "--show-current")) == (new, "")
    assert (
        "Revision 'v9' does not exist" in site.state("git.detached", origin.path, target=work.path, rev="v9")["comment"]
    )


def test_cloned(site, origin, work):
    site.converge("git.cloned", origin.path, target=work.path)
    origin.commit("four")
    _, applied = site.converge("git.cloned", origin.path, target=work.path, branch="dev")
    assert applied["changes"] == {"branch": {"old": "main", "new": "dev"}}
    assert work.git("rev-parse", "main") != origin.head


def test_present(site, work):
    _, applied = site.converge("git.present", work.path, shared=660)
    assert applied["comment"] == f"Initialized bare repository in {work.path}"
    assert work.git("config", "core.sharedRepository") == "0660"
    assert site.state("git.present", work.path, bare=False)["result"] is False
    site.converge("git.present", work.path, bare=False, force=True)


def test_config(site, origin):
    _, applied = site.converge("git.config_set", "a.one", value="-x", repo=origin.path)
    assert applied["changes"] == {"a.one": {"old": None, "new": ["-x"]}}
    site.converge("git.config_set", "a.many", multivar=["p", "q\nr"], repo=origin.path)
    assert "Multivar(s) matched" in site.state("git.config_unset", r"a\..*", repo=origin.path)["comment"]
    _, applied = site.converge("git.config_unset", r"a\..*", repo=origin.path, all=True)
    assert applied["changes"] == {"a.one": ["-x"], "a.many": ["p", "q\nr"]}
    _, applied = site.converge("git.config_set", "a.mine", value=1, **{"global": True})
    assert applied["comment"] == "Global key 'a.mine' was added as '1'"


def test_functions_that_read(site, origin):
    (origin.path / "file").write_text("edited")
    (origin.path / "new file").touch()
    for function, arguments, expected in [
        ("current_branch", {}, "main"),
        ("describe", {"rev": origin.first}, "v1"),
        ("revision", {"rev": "dev", "short": True}, origin.dev[:7]),
        ("rev_parse", {"opts": "--is-bare-repository"}, "false"),
        ("list_branches", {}, ["dev", "main"]),
        ("list_tags", {}, ["v1"]),
        ("status", {}, {"modified": ["file"], "untracked": ["new file"]}),
        ("diff", {"opts": "--name-only"}, "file"),
        ("merge_base", {"refs": "main,dev"}, origin.head),
        ("merge_base", {"refs": ["dev", "main"], "is_ancestor": True}, False),
        ("symbolic_ref", {"ref": "HEAD"}, "refs/heads/main"),
        ("remote_refs", {"heads": True, "filter": "dev"}, {"refs/heads/dev": origin.dev}),
        ("is_worktree", {}, False),
    ]:
        assert site.call(f"git.{function}", origin.path, **arguments) == expected, function


def test_functions_that_write(site, origin, work):
    assert site.call("git.clone", work.path, origin.path) is True
    for key, value in {"user.name": "Me", "user.email": "me@example.test"}.items():
        assert site.call("git.config_set", key, value, cwd=work.path) == [value]
    site.call("git.checkout", work.path, opts="-b topic")
    (work.path / "added").touch()
    assert site.call("git.add", work.path, "added") == "add 'added'"
    site.call("git.commit", work.path, "Add")
    site.call("git.tag", work.path, "v2", message="second")
    site.call("git.push", work.path, "origin", "topic")
    assert origin.git("rev-parse", "topic") == work.git("rev-parse", "v2^{commit}")
    origin.git("branch", "extra")
    assert site.call("git.fetch", work.path) == {"new branches": ["extra"]}
    site.call("git.archive", work.path, site.out / "a.tar")
    with tarfile.open(site.out / "a.tar") as archive:
        assert "work/added" in archive.getnames()
    urls = site.call("git.remote_set", work.path, "https://example.test/x", remote="up", https_user="a", https_pass="b")
    assert urls == dict.fromkeys(["fetch", "push"], "https://<redacted>@example.test/x")
    linked = site.out / "linked"
    site.call("git.worktree_add", work.path, linked)
    assert site.call("git.list_worktrees", work.path)[str(linked)]["branch"] == "linked"
    assert site.call("git.worktree_rm", linked) is True
    assert "Removing worktrees/linked" in site.call("git.worktree_prune", work.path)
