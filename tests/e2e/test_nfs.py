"""The nfs_export states. exportfs is a stand-in, as the real one would reach the machine's own kernel."""

import pytest
from machine import stand_in

BEFORE = '# Ours\n/srv/a one(rw) \\\n  two  # old\n"/srv/b c" -ro,sync *(insecure)\n/srv/a three(ro)'


@pytest.fixture
def calls(site, monkeypatch):
    stand_in(site, monkeypatch, "showmount")
    return stand_in(site, monkeypatch, "exportfs")


def test_only_the_lines_of_one_path_change(site, calls):
    file = site.write("out/exports", BEFORE)
    assert site.call("nfs3.list_exports", file)["/srv/b c"] == [{"hosts": "*", "options": ["ro", "sync", "insecure"]}]
    _, applied = site.converge("nfs_export.present", "/srv/a", hosts="10.0.0.0/8", options=["rw", "sync"], exports=file)
    assert [client["hosts"] for client in applied["changes"]["old"]] == ["one", "two", "three"]
    site.converge(
        "nfs_export.present", "/srv/d e", clients=[{"hosts": "x"}, {"hosts": "y", "options": "ro"}], exports=file
    )
    site.converge("nfs_export.absent", "/srv/b c", exports=file)
    assert file.read_text() == "# Ours\n/srv/a 10.0.0.0/8(rw,sync)\n/srv/d\\040e x y(ro)\n"
    assert calls() == ["exportfs -r"] * 3


@pytest.mark.parametrize("given", [{}, {"hosts": "a *"}, {"hosts": "a\n/ *"}, {"hosts": "a", "options": ["rw) *(rw"]}])
def test_text_never_widens_an_export(site, calls, given):
    file = site.write("out/exports", BEFORE)
    assert site.state("nfs_export.present", "/srv/a", exports=file, **given)["result"] is False
    assert (file.read_text(), calls()) == (BEFORE, [])
