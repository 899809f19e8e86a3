"""hg.latest and the hg functions, on a repository that is made here."""

import tarfile

import pytest
from machine import output_of

pytestmark = pytest.mark.slow


@pytest.fixture
def origin(site):
    output_of("hg", "init", site.root / "origin")
    return site.root / "origin"


def commit(origin, text):
    (origin / "file").write_text(text)
    output_of("hg", "-R", origin, "commit", "--addremove", "--user=test", f"--message={text}")
    return output_of("hg", "-R", origin, "log", "--rev=.", "--template={node}")


def test_latest(site, origin):
    target, first = site.out / "clone", commit(origin, "one")
    assert site.converge("hg.latest", origin, target=target)[1]["changes"] == {"new": str(origin), "revision": first}
    second = commit(origin, "two")
    assert site.state("hg.latest", origin, target=target, update_head=False)["changes"] == {}
    assert site.state("hg.latest", origin, target=target)["changes"] == {"revision": f"{first} => {second}"}
    (target / "file").write_text("edited")
    assert site.call("hg.status", target) == {"modified": ["file"]}
    assert site.state("hg.latest", origin, target=target, rev=first, clean=True)["result"] is True
    assert (target / "file").read_text() == "one"
    assert site.call("hg.describe", target) == f"null-2-{second[:12]}"
    site.call("hg.archive", target, site.out / "all.tar", prefix="top")
    with tarfile.open(site.out / "all.tar") as archive:
        assert "top/file" in archive.getnames()


def test_what_is_in_the_way_goes_only_by_force(site, origin):
    commit(origin, "one")
    kept = site.write("out/clone/kept", "")
    assert site.state("hg.latest", origin, target=kept.parent)["comment"].startswith("Directory exists")
    assert site.state("hg.latest", site.root / "absent", target=kept.parent, force=True)["result"] is False
    assert kept.exists()
    site.converge("hg.latest", origin, target=kept.parent, force=True)
    assert not kept.exists()
