"""The renderers py, pyobjects, mako and stateconf, and a site's own."""

import subprocess
import sys

import pytest


@pytest.fixture
def with_mako(site):
    site.configure(python_executable=sys.executable)
    return site


def chunks(site, sls, name="main"):
    """The low chunks by ID, without what the compiler adds."""
    site.write(f"salt/{name}.sls", sls)
    found = site.call("state.show_low_sls", name.replace("/", "."))
    assert all(isinstance(chunk, dict) for chunk in found), found
    return {
        chunk["__id__"]: {
            key: value for key, value in chunk.items() if key[0] != "_" and key not in ("order", "state", "fun")
        }
        for chunk in found
    }


def test_py_states_and_pillar(site):
    site.write("pillar/top.sls", "base: {'*': [data]}")
    site.write("pillar/data.sls", "#!py\ndef run():\n    return {'kernel': __grains__['kernel']}")
    seen = chunks(site, """
        #!py
        def run():
            seen = [__pillar__["kernel"], pillar["kernel"], grains["id"] == opts["id"] == __opts__["id"]]
            seen += [__salt__["test.echo"](__sls__), salt.test.echo(sls), __env__, saltenv]
            return {"x": {"test.nop": [{"seen": seen}]}}
    """)["x"]["seen"]  # fmt: skip
    assert seen == ["Linux", "Linux", True, "main", "main", "base", "base"]


def test_py_template(site):
    site.write("salt/conf.py", "def run():\n    return f'{context} {name} {__grains__[\"kernel\"]} {__env__}'")
    target = site.out / "conf"
    site.converge("file.managed", target, source="salt://conf.py", template="py", defaults={"a": 1}, context={"b": 2})
    assert target.read_text() == f"{{'a': 1, 'b': 2}} {target} Linux base"


def test_pyobjects(site):
    site.set_pillar({"web": {"port": 81}})
    site.write("salt/base.sls", "old: test.nop")
    site.write("salt/maps.sls", """
        #!pyobjects
        class Web(Map):
            merge = "web"
            priority = ("kernel", "id")

            class ById:
                __grain__ = "id"
                __match__ = "node.example.test"
                package = "special"

            class Linux:
                __grain__ = "kernel"
                package = "usual"
                port = 80

        def declare(name):
            return Test.nop(name)

        Test.nop("only when this file is applied")
    """)  # fmt: skip
    assert chunks(site, """
        #!pyobjects
        from salt://maps.sls import Web as Site, declare
        import salt://maps.sls

        include("base")
        Test.nop(extend("old"), name=grains("kernel"))
        with declare(Site.package):
            Cmd.run("a", cwd=salt.test.echo("/"), watch=Test("old"))
            with Cmd("a", "onchanges"):
                Test.nop("b", port=maps.Web.port + pillar("web:port"))
    """) == {
        "old": {"name": "old"},
        "special": {"name": "special"},
        "a": {"name": "a", "cwd": "/", "watch": [{"test": "old"}], "require": [{"test": "special"}]},
        "b": {"name": "b", "port": 162, "require": [{"test": "special"}], "onchanges": [{"cmd": "a"}]},
    }  # fmt: skip
    assert "Linux" in [result["name"] for result in site.call("state.apply", "main").values()]


def test_mako(with_mako):
    site = with_mako
    site.write("salt/app/lib.mako", '<%def name="twice(n)">${2 * n}</%def>')
    sls = """
        #!mako|yaml
        <%namespace file="lib.mako" import="twice"/>
        % for n in (1, 2):
        x${twice(n)}: {test.nop: [name: "${salt['test.echo'](sls)} ${grains['kernel']}"]}
        % endfor
    """
    assert chunks(site, sls, "app/main") == {"x2": {"name": "app.main Linux"}, "x4": {"name": "app.main Linux"}}
    site.write("salt/conf", '<%namespace file="salt://app/lib.mako" import="twice"/>${twice(n)}\n')
    site.converge("file.managed", site.out / "conf", source="salt://conf", template="mako", context={"n": 4})
    assert (site.out / "conf").read_text() == "8\n"


def test_mako_says_when_it_is_not_installed(site):
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", site.root / "venv"], check=True)
    site.configure(python_executable=str(site.root / "venv/bin/python"))
    assert "install Mako" in site.apply("#!mako|yaml\nx: test.nop")[0]
    assert "install Mako" in site.state("file.managed", site.out / "file", contents="x", template="mako")["comment"]


def test_stateconf(site):
    site.write("salt/app/part.sls", """
        #!stateconf yaml . jinja
        .params:
          stateconf.set:
            - colour: red
            - size: 1
        # --- end of state config ---
        .paint:
          test.nop:
            - seen: {{ params.colour }} {{ params.size }} {{ sls_dir }}
    """)  # fmt: skip
    sls = """
        #!stateconf -os
        include: [.part]
        extend:
          .part::params:
            stateconf.set: [colour: blue]
        .first:
          test.nop:
            - require: [stateconf: .part::goal]
        second: test.nop
    """
    assert chunks(site, sls, "app/main") == {
        "app.part::params": {"name": "app.part::params", "colour": "red", "size": 1},
        "app.part::paint": {"name": "paint", "seen": "blue 1 app"},
        "app.part::goal": {
            "name": "app.part::goal",
            "require": [{"stateconf": "app.part::params"}, {"test": "app.part::paint"}],
        },
        "app.main::start": {"name": "app.main::start", "require_in": [{"test": "app.main::first"}]},
        "app.main::first": {"name": "first", "require": [{"stateconf": "app.part::goal"}]},
        "second": {"name": "second", "require": [{"test": "app.main::first"}]},
        "app.main::goal": {
            "name": "app.main::goal",
            "require": [{"test": "app.main::first"}, {"test": "second"}, {"stateconf": "app.main::start"}],
        },
    }
    assert all(result["result"] for result in site.call("state.apply", "app.main").values())


def test_a_sites_renderer_can_call_the_others(site):
    site.write("salt/_renderers/shout.py", """
        def render(source, saltenv="base", sls="", argline="", **kwargs):
            data = kwargs["renderers"]["yaml"](source, saltenv, sls)
            return {key.upper() + argline: value for key, value in data.items()}
    """)  # fmt: skip
    assert list(chunks(site, "#!jinja|shout !\n{{ 'x' }}: test.nop")) == ["X!"]


@pytest.mark.parametrize(
    ("sls", "line", "message"),
    [
        ("#!py\n\ndef run():\n    return 1 / 0", 4, "division by zero"),
        ("#!py\n\ndef run(:", 3, "SyntaxError"),
        ("#!py\nx = 1", 1, "must define run()"),
        ("#!pyobjects\n\nFile.absurd('x')", 3, "no state file.absurd"),
        ("#!pyobjects\n\nfrom salt://absent.sls import x", 3, "salt://absent.sls"),
        ("#!pyobjects\nTest.nop('x')\nTest.nop('x')", 3, "already has"),
        ("#!mako|yaml\n\nx: ${1 / 0}", 3, "division by zero"),
        ("#!mako|yaml\n\n% for x in:\n", 3, "Mako error"),
        ("#!stateconf\n\nx: {{ absent }}", 3, "'absent' is undefined"),
        ("#!stateconf\n{% set a = 1 %}\nx: y: z", 3, "mapping values"),
        ("#!stateconf -x\nx: test.nop", 1, "Usage"),
        ("#!stateconf -o\na: {test.nop: [require: [test: b]]}\nb: test.nop", 1, "against the file's order"),
    ],
)
def test_errors_name_the_line(with_mako, sls, line, message):
    [error] = with_mako.apply(sls)
    assert message in error
    assert f"at {with_mako.root}/salt/main.sls:{line}:" in error
