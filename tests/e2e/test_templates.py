"""Jinja. The cases in templates/*.txt are what Salt 3008.4 gives, unless they say otherwise. Their lines are:

TEMPLATE        ⏎ stands for a line feed, ␍ for a carriage return, and a final ∎ keeps the spaces before it
=> OUTPUT       or
!! MESSAGE      the error
~~ REMARK       how Salt differs
@ PATH: TEXT    a file that all templates in this list can import
# HEADING
"""

import json
import os
import random
import select
import socket
from pathlib import Path

import pytest


def decode(text):
    return text.removesuffix("∎").replace("⏎", "\n").replace("␍", "\r")


def read_cases(path):
    files, cases = {}, {}
    for number, line in enumerate(path.read_text().split("\n"), 1):
        marker, _, rest = line.partition(" ")
        if marker == "@":
            name, text = rest.split(": ", 1)
            files[name] = decode(text)
        elif marker in ("=>", "!!", "~~"):
            next(reversed(cases.values()))[marker] = decode(rest)
        elif line and marker != "#":
            cases[number] = {"template": decode(line), "files": files}
    return [pytest.param(case, id=f"{path.name}:{number}") for number, case in cases.items()]


CASES = [case for path in sorted(Path(__file__).with_name("templates").glob("*.txt")) for case in read_cases(path)]


def run(site, template):
    path = site.write("salt/case.jinja", template.encode())
    return site.run("--out=json", "slsutil.renderer", f"path={path}", "default_renderer=jinja")


def render(site, template):
    done = run(site, template)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["local"]


def failure(site, template):
    done = run(site, template)
    assert done.returncode > 0, done.stdout
    return done.stderr


@pytest.mark.parametrize("case", CASES)
def test_case(site, case):
    if "~~" in case and os.environ.get("BRINE_CALL", "").endswith("salt-call"):
        pytest.skip(case["~~"])
    for name, text in case["files"].items():
        site.write(f"salt/{name}", text.encode())
    if "=>" in case:
        assert render(site, case["template"]) == case["=>"]
    else:
        assert case["!!"] in failure(site, case["template"])


def test_error_names_each_macro_call_and_import_that_led_to_it(site):
    site.write("salt/lib/macros.jinja", "{% macro half(n) %}\n  é {{ n // 0 }}\n{% endmacro %}")
    site.write("salt/lib/map.jinja", "{% from './macros.jinja' import half %}\n\n{% set x = half(1) %}")
    [error] = site.apply("# One\n{% import 'lib/map.jinja' as map %}\n")
    assert error.replace(f"{site.root}/salt/", "").splitlines() == [
        "Rendering SLS 'base:main' failed: Jinja error: integer division or modulo by zero",
        "  at lib/macros.jinja:2:10",
        "     2 |   é {{ n // 0 }}",
        "       |          ^",
        "  from lib/map.jinja:3:12",
        "  from main.sls:2:4",
    ]


def test_undefined_value_names_its_use_and_its_lookup(site):
    [error] = site.apply("{% set port = pillar.port %}\n\na: {{ port }}\n")
    assert f"has no attribute 'port' (looked up at {site.root}/salt/main.sls:1:22)" in error
    assert "main.sls:3:7" in error


def test_undefined_value_inside_a_printed_list_is_not_silent(site):
    assert "'nope' is undefined" in run(site, "{{ [nope] }}").stderr


@pytest.mark.parametrize(
    ("sls", "places"),
    [
        ("\n{% import_yaml 'part.yaml' as data %}", ["part.yaml:5:4", "main.sls:2:4"]),
        ("\n\n{% include 'part.yaml' %}", ["part.yaml:5:4", "main.sls:3:1"]),
        ("{% load_yaml as data %}\r\n{{ 'a: 1\\n' }}\r\nb: @\r\n{% endload %}", ["main.sls:3:4"]),
        ('#jinja2: {"trim_blocks": true}\n{% if true %}\nb: @\n{% endif %}', ["main.sls:3:4"]),
        ("a: 1\n{% for x in [1] %}\n{% if x %}\n{% endif %}\n", ["main.sls:2:4"]),
    ],
)
def test_faults_are_placed_in_the_text_that_the_user_wrote(site, sls, places):
    site.write("salt/part.yaml", "{% for i in range(30) %}\nkey{{ i }}: 1\n{% endfor %}\n{# note #}\nb: @\n")
    [error] = site.apply(sls.encode())
    assert [place for place in places if place not in error] == [], error


def test_relative_import_starts_at_the_file_that_holds_it(site):
    site.write("salt/a/value.txt", "outer")
    site.write("salt/a/b/value.txt", "inner")
    site.write("salt/a/map.jinja", "{% import_text './value.txt' as value %}")
    site.write("salt/a/b/use.jinja", "{% from '../map.jinja' import value %}{{ value }} {% include './value.txt' %}")
    assert render(site, "{% include 'a/b/use.jinja' %}") == "outer inner"


def test_absolute_path_imports_a_file_of_this_machine(site):
    path = site.write("out/local.yaml", "a: {{ 1 + 1 }}")
    assert render(site, f"{{% import_yaml '{path}' as data %}}{{{{ data.a }}}}") == "2"


def test_options_for_sls_files_and_for_other_templates_are_separate(site):
    site.configure(jinja_sls_env={"variable_start_string": "<<", "variable_end_string": ">>"}, jinja_trim_blocks=True)
    assert list(site.apply("a<< 1 + 1 >>: test.nop")) == ["a2"]
    assert render(site, "{% if true %}\n<< 1 >>{{ 2 }}{% endif %}") == "<< 1 >>2"
    site.configure(jinja_env={"trim_block": True})
    assert "'trim_block' in jinja_env" in failure(site, "a")


def test_allow_undefined(site):
    site.configure(allow_undefined=True)
    assert render(site, "[{{ a }}{{ a|length }}{% for x in a %}x{% endfor %}{{ not a }}{{ {}.b ~ 1 }}]") == "[0True1]"
    assert "'a' is undefined" in failure(site, "{{ a.b }}")


def test_managed_file_gets_unix_line_ends_and_keeps_its_byte_order_mark(site):
    site.write("salt/file.jinja", "\ufeffa\r\n{{ 1 }}\r\n".encode())
    site.state("file.managed", site.out / "file", source="salt://file.jinja", template="jinja")
    assert (site.out / "file").read_bytes() == "\ufeffa\n1\n".encode()


def test_http_query_sends_nothing_in_test_mode(site):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert render(site, f"{{{{ 'http://127.0.0.1:{server.getsockname()[1]}'|http_query(test=True) }}}}") == "{}"
        assert select.select([server], [], [], 0)[0] == []


def test_macro_that_outlives_its_render_fails_cleanly(site):
    site.write("salt/first.sls", "{% macro m() %}{% endmacro %}{% do grains.update({'m': m}) %}")
    site.write("salt/second.sls", "{{ grains.m() }}")
    [error] = site.call("state.apply", "first,second")
    assert "cannot be used after its template has rendered" in error


NEST = "{%% set n = namespace(x=0) %%}{%% for i in range(100000) %%}{%% set n.x = %s %%}{%% endfor %%}"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ " + "(" * 100000 + " }}", "nested more than 300 levels"),
        ("{{ 1" + " + 1" * 100000 + " }}", "nested more than 300 levels"),
        ("{{ a" + "|d" * 100000 + " }}", "nested more than 300 levels"),
        ("{% if true %}" * 100000, "nested more than 300 levels"),
        ("{% macro f() %}{{ " + "[" * 90 + "f()" + "]" * 90 + " }}{% endmacro %}{{ f() }}", "maximum recursion depth"),
        ("{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}", "maximum recursion depth"),
        ("{% include 'case.jinja' ignore missing %}", "maximum recursion depth"),
        ("{{ salt.slsutil.renderer('salt://case.jinja') }}", "maximum recursion depth"),
        ("{% set a = [] %}{% do a.append(a) %}{{ a }}", "maximum recursion depth"),
        (NEST % "(n.x,)" + "{{ {n.x: 1} }}", "maximum recursion depth"),
        (NEST % "namespace(x=n.x)" + "{{ n.x }}", "maximum recursion depth"),
        (NEST % "[n.x]|select" + "{{ n.x|json }}", "Circular reference"),
        ("{{ '{:999999999999}'.format(1) }}", "exceed 256 MiB"),
        ("{{ '10.0.0.0/8'|network_hosts }}", "too many hosts"),
    ],
    ids=lambda text: text[:30],
)
def test_limits(site, template, message):
    assert message in failure(site, template)


def test_operators_and_formatting_agree_with_python(site):
    chance = random.Random(1)
    numbers = ["0", "1", "(-7)", "3", "255", "1234567", "2.5", "(-0.125)", "1e-05", "123456.789", "True"]
    sequences = ["'héllo'", "''", "[1, 2, 3, 4]", "(1, 'a')"]

    def pick(*choices):
        return "".join(chance.choice(["", *options]) for options in choices)

    def candidates():
        a, b = chance.choice(numbers), chance.choice(numbers)
        bounds = [str(n) for n in range(-6, 7)]
        yield f"{a} {chance.choice(['+', '-', '*', '/', '//', '%', '<', '>=', '=='])} {b}"
        yield f"{chance.choice(sequences)}[{pick(bounds)}:{pick(bounds)}:{pick(bounds)}]"
        yield f"'%{pick('-0', '+ ', '#', '49', ['.0', '.3'])}{chance.choice('sdxofeg')}' % {a}"
        yield f"'{{:{pick(['<', '*^', '='], '+ ', '0', '59', ',_', ['.1', '.4'], 'dxbfeg%')}}}'.format({a})"

    expected = {}
    for expression in (candidate for _ in range(600) for candidate in candidates()):
        try:
            expected[expression] = str(eval(expression))
        except ValueError, TypeError, ZeroDivisionError:
            continue
    lines = render(site, "\n".join(f"{{{{ {expression} }}}}" for expression in expected)).split("\n")
    assert dict(zip(expected, lines, strict=True)) == expected


def test_damaged_templates_render_or_fail_with_a_place(site):
    chance = random.Random(2)
    # Without the templates that reach outside themselves.
    outside = ("salt[", "salt.", "dns_check", "file")
    templates = [case.values[0]["template"] for case in CASES]
    templates = [template for template in templates if not any(word in template for word in outside)]
    for _ in range(300):
        first, second = chance.sample(templates, 2)
        cut, start = chance.randrange(len(first)), chance.randrange(len(second))
        template = first[:cut] + second[start : start + chance.randrange(12)] + first[cut + chance.randrange(4) :]
        done = run(site, template)
        assert done.returncode == 0 or (done.returncode > 0 and "case.jinja" in done.stderr), template
