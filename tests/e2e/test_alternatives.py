"""The alternatives states, on update-alternatives itself."""

import pytest


def test_life_of_a_link_group(site):
    link, low, high = site.out / "tool", site.write("out/tool-1", ""), site.write("out/tool-10", "")

    def converge(function, **arguments):
        preview, applied = site.converge(f"alternatives.{function}", "demo-tool", **arguments)
        assert preview["result"] is None
        assert applied["changes"]
        return applied

    converge("install", link=link, path=high, priority=20)
    assert "not set to default" in converge("install", link=link, path=low, priority=10)["comment"]
    assert link.resolve() == high
    assert site.call("alternatives.show_link", "demo-tool") == str(link)
    assert converge("set", path=low)["changes"] == {"path": str(low)}
    assert link.resolve() == low
    converge("auto")
    assert link.resolve() == high
    assert converge("remove", path=high)["changes"] == {"path": str(low)}
    converge("remove", path=low)
    assert not link.is_symlink()


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("install", {"link": "/usr/bin/demo-none", "path": "/no/such", "priority": 1}, "not installed"),
        ("set", {"path": "/bin/sh"}, "doesn't exist"),
        ("auto", {}, "no alternatives"),
    ],
)
def test_failures(site, function, arguments, message):
    result = site.state(f"alternatives.{function}", "demo-none", **arguments)
    assert result["result"] is False
    assert message in result["comment"]
