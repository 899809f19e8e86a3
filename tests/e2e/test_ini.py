import pytest

ORIGINAL = """\
top=1

[main]
; why
extension=a.so
extension=b.so
#port = 80
list = one
    two

[other]
key: x = y
"""


@pytest.fixture
def conf(site):
    return site.write("out/app.ini", ORIGINAL)


def test_options_present_keeps_the_rest(site, conf):
    wanted = {"main": {"port": 8080, "list": "none", "new": True}, "added": {"a": 1}, "top": 1}
    preview, applied = site.converge("ini.options_present", conf, sections=wanted)
    assert preview["comment"].startswith("Unchanged key top.\nChanged key port in section main.\n")
    assert applied["changes"]["added"] == {"before": None, "after": {"a": "1"}}
    assert applied["changes"]["main"]["list"] == {"before": "one\n    two", "after": "none"}
    edited = ORIGINAL.replace("#port = 80\nlist = one\n    two", "port = 8080\nlist = none\nnew = True")
    assert conf.read_text() == edited + "\n[added]\na = 1\n"


@pytest.mark.parametrize(
    ("before", "arguments", "after"),
    [
        (None, {}, b"[s]\nk = v\n"),
        (b"[s]\r\na=1", {"no_spaces": True}, b"[s]\r\na=1\r\nk=v\r\n"),
        (b"\xef\xbb\xbf[s]\n\ta = 1\n", {}, b"\xef\xbb\xbf[s]\n\ta = 1\n\tk = v\n"),
        (b"[s]\nk\told\n", {"separator": " "}, b"[s]\nk v\n"),
        (b"[s]\n# caf\xe9\n", {"separator": ":", "encoding": "latin-1"}, b"[s]\n# caf\xe9\nk : v\n"),
        (b"x = 1\n[s]\na = 1\n\n[t]\nb = 2\n", {"strict": True}, b"[s]\nk = v\n"),
    ],
)
def test_formats(site, before, arguments, after):
    conf = site.out / "app.ini" if before is None else site.write("out/app.ini", before)
    site.converge("ini.options_present", conf, sections={"s": {"k": "v"}}, **arguments)
    assert conf.read_bytes() == after


def test_a_value_of_several_lines(site):
    site.converge("ini.options_present", site.out / "a.ini", sections={"s": {"k": "\n  one\n  two"}})
    assert (site.out / "a.ini").read_text() == "[s]\nk = \n  one\n  two\n"


def test_a_value_cannot_add_an_option(site, conf):
    assert site.state("ini.options_present", conf, sections={"main": {"a": "1\nadmin = yes"}})["result"] is False
    assert conf.read_text() == ORIGINAL


def test_removal_and_sections(site, conf):
    _, applied = site.converge("ini.options_absent", conf, sections={"main": ["extension", "unknown"], "top": None})
    assert applied["changes"] == {"main": {"extension": "b.so"}, "top": "1"}
    site.converge("ini.sections_present", conf, sections=["main", "empty"])
    _, applied = site.converge("ini.sections_absent", conf, sections=["other", "unknown"])
    assert applied["changes"] == {"other": {"key: x": "y"}}
    assert site.call("ini.get_ini", conf) == {"main": {"list": "one\n    two"}, "empty": {}}


def test_functions(site, conf):
    assert site.call("ini.get_option", conf, None, "top") == "1"
    assert site.call("ini.get_section", conf, "other", separator=":") == {"key": "x = y"}
    assert site.call("ini.set_option", conf, {"top": 2}) == {"top": {"before": "1", "after": "2"}}
    assert site.call("ini.remove_option", conf, "main", "unknown") is None
    assert site.call("ini.remove_section", conf, "main")["extension"] == "b.so"
    assert conf.read_text() == "top = 2\n\n[other]\nkey: x = y\n"
