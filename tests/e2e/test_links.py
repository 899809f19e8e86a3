"""A local user's link cannot redirect what root writes, gives away or deletes."""

import multiprocessing
import os
import pwd
import tarfile

import pytest

NOBODY = pwd.getpwnam("nobody").pw_uid
# Each acts on HOME/folder, or on the `file` in it.
STATES = {
    "managed": "file.managed: [name: HOME/folder/file, contents: new]",
    "new": "file.managed: [name: HOME/folder/deep/new, contents: new, makedirs: true]",
    "owner": "file.managed: [name: HOME/folder/file, user: nobody, replace: false]",
    "mode": "file.managed: [name: HOME/folder/file, mode: 666, replace: false]",
    "replace": "file.replace: [name: HOME/folder/file, pattern: old, repl: new]",
    "append": "file.append: [name: HOME/folder/file, text: new]",
    "keyvalue": "file.keyvalue: [name: HOME/folder/file, key: a, value: b, append_if_not_found: true]",
    "serialize": "file.serialize: [name: HOME/folder/file, dataset: [1]]",
    "ini": "ini.options_present: [name: HOME/folder/file, sections: {a: {b: c}}]",
    "touch": "file.touch: [name: HOME/folder/file, mtime: 1000]",
    "recurse": "file.recurse: [name: HOME/folder, source: 'salt://tree']",
    "archive": "archive.extracted: [name: HOME/folder, source: 'salt://a.tar', enforce_toplevel: false]",
    "chown": "file.directory: [name: HOME/folder, user: nobody, recurse: [user]]",
    "clean": "file.directory: [name: HOME/folder, clean: true]",
    "absent": "file.absent: [name: HOME/folder/file]",
    "symlink": "file.symlink: [name: HOME/folder/link, target: file]",
    "copy": "file.copy: [name: HOME/folder/copy, source: /etc/hostname]",
    "rename": "file.rename: [name: HOME/taken, source: HOME/folder/file]",
    "truncate": "module.run: [file.truncate: [HOME/folder/file, 0]]",
}
THROUGH_A_FILE = ["managed", "owner", "mode", "replace", "append", "keyvalue", "serialize", "ini", "touch", "truncate"]


def users_link(path, target):
    path.symlink_to(target)
    os.lchown(path, NOBODY, -1)


def describe(folder):
    return {
        path: (info.st_uid, info.st_mode, info.st_mtime_ns, path.is_file() and path.read_text())
        for path in [folder, *folder.rglob("*")]
        if (info := path.lstat())
    }


@pytest.fixture
def home(site):
    site.write("salt/tree/added", "new")
    with tarfile.open(site.root / "salt/a.tar", "w") as archive:
        archive.add(site.root / "salt/tree/added", "added")
    site.write("out/private/file", "old\n")
    site.write("out/private/stray", "")
    site.write("out/home/own/file", "old\n")
    os.chown(site.out / "home", NOBODY, -1)
    return site.out / "home"


def apply(site, home, names):
    return site.apply("\n".join(f"{name}: {{{STATES[name]}}}" for name in names).replace("HOME", str(home)))


@pytest.mark.parametrize("way", ["folder", "file", "through one of their own", "through one of root's", "upwards"])
def test_a_link_to_what_is_not_the_users_is_refused(site, home, way):
    private = site.out / "private"
    if way == "file":
        (home / "folder").mkdir()
        os.chown(home / "folder", NOBODY, -1)
        users_link(home / "folder/file", private / "file")
    else:
        users_link(home / "mine", private)
        (home / "roots").symlink_to(private)
        targets = {"through one of their own": "mine", "through one of root's": "roots", "upwards": "own/../../private"}
        users_link(home / "folder", targets.get(way, private))
    before = describe(private)
    results = apply(site, home, THROUGH_A_FILE if way == "file" else STATES)
    assert describe(private) == before
    assert [name for name, result in results.items() if result["result"] or "a user controls" not in str(result)] == []


@pytest.mark.parametrize("kind", ["to the user's own", "of root's", "in a folder of root's"])
def test_other_links_are_followed(site, home, kind):
    users_link(home / "folder", "own" if kind == "to the user's own" else site.out / "private")
    os.lchown(home / "folder", 0 if kind == "of root's" else NOBODY, -1)
    os.chown(home, 0 if kind == "in a folder of root's" else NOBODY, -1)
    results = apply(site, home, [name for name in STATES if name not in ("chown", "clean", "absent", "rename")])
    assert [name for name, result in results.items() if not result["result"]] == []
    assert (home / "folder/deep/new").read_text() == "new\n"


def test_a_state_with_nothing_to_change_passes_any_link(site, home):
    users_link(home / "file", site.out / "private/file")
    assert site.state("file.managed", home / "file", contents="old")["result"] is True


def swap_for_ever(home):
    while True:
        for name in ("own", "link"):
            os.rename(home / name, home / "folder")
            os.rename(home / "folder", home / name)


def test_a_link_that_comes_and_goes_redirects_nothing(site, home):
    users_link(home / "link", site.out / "private")
    before = describe(site.out / "private")
    swapper = multiprocessing.get_context("fork").Process(target=swap_for_ever, args=[home])
    swapper.start()
    racing = [STATES[name] for name in ("managed", "owner", "append", "chown", "absent")] * 100
    try:
        site.apply("\n".join(f"s{i}: {{{state}}}" for i, state in enumerate(racing)).replace("HOME", str(home)))
    finally:
        swapper.kill()
    assert describe(site.out / "private") == before
