"""Access control lists."""

import subprocess

import pytest


def named_entries(path):
    lines = subprocess.check_output(["getfacl", "-pcE", path], text=True).split()
    return [line for line in lines if "::" not in line]


def test_an_entry_is_added_changed_and_removed(site):
    path = site.write('out/a "b', "")
    entry = {"acl_type": "user", "acl_name": "nobody"}
    site.converge("acl.present", path, perms="r", **entry)
    preview, _ = site.converge("acl.present", path, perms="rw", **entry)
    assert preview["comment"] == "Updated permissions will be applied for nobody: r-- -> rw"
    assert site.call("acl.getfacl", path)[str(path)]["user"][1]["nobody"]["octal"] == 6
    assert site.converge("acl.absent", path, **entry)[1]["changes"]
    assert named_entries(path) == []


def test_a_tree_with_defaults_and_conditional_execution(site):
    file = site.write("out/tree/inner/file", "")
    for kind in ("group", "default:group"):
        site.converge("acl.present", site.out / "tree", acl_type=kind, acl_name=0, perms="rwX", recurse=True)
    assert named_entries(file) == ["group:root:rw-"]
    assert named_entries(file.parent) == ["group:root:rwx", "default:group:root:rwx"]


def test_a_list_with_force_has_no_others(site):
    path = site.write("out/f", "")
    site.converge("acl.list_present", path, acl_type="user", acl_names=["daemon", "bin", "nobody"], perms="r")
    site.converge("acl.list_present", path, acl_type="user", acl_names=["daemon", "bin"], perms="r", force=True)
    site.converge("acl.list_absent", path, acl_type="user", acl_names=["bin"])
    assert named_entries(path) == ["user:daemon:r--"]


@pytest.mark.parametrize(
    "fault", [{"acl_name": "nobody:r,u:bin"}, {"perms": "r,o::w"}, {"acl_type": "x"}, {"acl_name": "none-such"}]
)
def test_bad_arguments_change_nothing(site, fault):
    path = site.write("out/f", "")
    assert (
        site.state("acl.present", path, **{"acl_type": "user", "acl_name": "nobody", "perms": "r"} | fault)["result"]
        is False
    )
    assert (named_entries(path), path.stat().st_mode & 0o777) == ([], 0o644)
