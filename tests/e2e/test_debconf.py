"""The debconf states, on debconf's own database."""

import subprocess

import pytest


def answer(question):
    return subprocess.check_output(["debconf-communicate"], input=f"get {question}\n", text=True).strip()[2:]


def test_set(site):
    data = {
        "demo/on": {"type": "boolean", "value": True},
        "demo/off": {"type": "boolean", "value": "false"},
        "demo/port": {"type": "string", "value": 80},
        "demo/empty": {"type": "string", "value": ""},
        "demo/secret": {"type": "password", "value": "two words"},
    }
    preview, applied = site.converge("debconf.set", "demo", data=data)
    assert preview["changes"]["demo/port"] == "New value: 80"
    assert applied["changes"]["demo/on"] == "true"
    assert "two words" not in str((preview, applied))
    assert [answer(question) for question in data] == ["true", "false", "80", "", "two words"]
    assert ["demo/port", "string", "80"] in site.call("debconf.show", "demo")


@pytest.mark.parametrize("entry", [{"type": "string", "value": "a\nb c string d"}, {"type": "strnig", "value": 1}, "x"])
def test_bad_answers_fail(site, entry):
    assert site.state("debconf.set", "demo-bad", data={"demo-bad/q": entry})["result"] is False
    assert site.call("debconf.show", "demo-bad") is None


def test_set_file(site):
    site.write("salt/answers", "demo-file demo-file/q string {{ a }}-{{ b }}\n")
    variables = {"defaults": {"a": 1, "b": 2}, "context": {"b": 3}}
    preview, _ = site.converge("debconf.set_file", "x", source="salt://answers", template="jinja", **variables)
    assert preview["result"] is None
    assert answer("demo-file/q") == "1-3"
    assert site.state("debconf.set_file", "x", source="salt://missing")["result"] is False
