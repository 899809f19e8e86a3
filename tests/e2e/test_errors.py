"""Every fault names the file, line and column that the user wrote, and a compile fault applies nothing."""

import pytest

LOOP = "{% for i in range(30) %}\ns{{ i }}: test.nop\n{% endfor %}\n"


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        ("a:\n  test.nop:\n    - name: *.conf", "quote a value", "3:13"),
        ("a: test.nop\na: test.nop", "found conflicting ID 'a'", "2:1"),
        ("a:\n\ttest.nop", "Illegal tab character", "2:1"),
        ("a:\n  test.nop:\n    - name: {{ 'one\\ntwo' }}", "contents_pillar", "3:"),
        ("a: {{ nowhere }}", "'nowhere' is undefined", "1:"),
        ("a: 5", "ID a in SLS main is not a dictionary", "1:1"),
        ("a:\n  test.nop:", "trailing colon", "2:3"),
        ("a:\n  test.nop:\n    - name x", "missing a", "3:7"),
        ("a:\n  test.nop:\n    - require: b", "needs to be formed as a list", "3:7"),
        ("a:\n  test.nop:\n    - require:\n      - s1\n      - test: b", "Referenced state does not exist", "5:9"),
        ("a:\n  test.nop:\n    - require_in:\n      - test: b", "Cannot extend ID 'b'", "3:7"),
        ("a:\n  test.nop:\n    - require: [a]", "Recursive requisites were found", "3:7"),
        ("include:\n  - missing", "Specified SLS missing", "2:5"),
        ("extend:\n  b: {test: [name: x]}", "Cannot extend ID 'b'", "2:3"),
        ("/x:\n  file.managed:\n    - content: hello", "Did you mean 'contents'?", "3:7"),
        ("/x:\n  file.absent:\n    - wathc_in: [s1]", "Did you mean 'watch_in'?", "3:7"),
    ],
)
def test_compile_fault(site, text, message, place):
    site.write("salt/main.sls", f"{site.out}/first: file.touch\n{LOOP}{text}\n")
    done = site.run("state.apply", "main", "-l", "quiet")
    line, column = place.split(":")
    assert done.returncode == 1
    assert message in done.stdout
    assert f"salt/main.sls:{int(line) + 4}:{column}" in done.stdout
    assert f"| {text.splitlines()[int(line) - 1]}" in done.stdout
    assert not (site.out / "first").exists()


def test_the_trace_lists_imports_and_includes(site):
    site.write("salt/main.sls", "include:\n  - app")
    site.write("salt/app.sls", b"\n{% from 'map.jinja' import x %}")
    site.write("salt/map.jinja", "{% import_yaml 'defaults.yaml' as x %}")
    site.write("salt/defaults.yaml", "a: 1\nb: [")
    [error] = site.call("state.apply", "main")
    places = [error.index(place) for place in ("defaults.yaml:2:", "map.jinja:1:", "app.sls:2:", "main.sls:2:5")]
    assert places == sorted(places)


def test_json_keeps_salts_message_and_the_log_has_the_place(site):
    site.write("salt/main.sls", "a: {test.nop: [require: [b]]}")
    done = site.run("state.apply", "main", "--out=json")
    assert 'for requisite [require: (id: b)] in state [a] in SLS [main]"' in done.stdout
    assert "main.sls:1:26" in done.stderr
    assert "main.sls:1:26" in (site.root / "var/log/salt/minion").read_text()


def test_a_bad_argument_names_the_extension_that_set_it(site):
    site.write("salt/base.sls", f"conf: {{file.managed: [name: {site.out}/a, contents_pillar: fine]}}")
    site.write("salt/main.sls", "include: [base]\nextend:\n  conf:\n    file:\n      - contents_pillar: missing")
    assert "main.sls:5:9" in site.run("state.apply", "main", "-l", "quiet").stdout


def test_a_harmless_stray_key_is_a_warning(site):
    site.write("salt/main.sls", f"{site.out}/a:\n  file.managed:\n    - contents: x\n    - makedir: True")
    done = site.run("state.apply", "main")
    assert done.returncode == 0
    assert "'makedir' is not an argument of file.managed" in done.stderr
    assert "main.sls:4:7" in done.stderr


def test_an_unknown_function_fails_only_its_own_state(site):
    results = site.apply("a: nosuch.thing\nb: test.nop")
    assert "State 'nosuch.thing' was not found in SLS 'main'" in results["a"]["comment"]
    assert results["b"]["result"] is True


def test_text_that_is_not_utf8(site):
    site.write("salt/main.sls", b"a: test.nop\n# caf\xe9\n")
    [error] = site.call("state.apply", "main")
    assert "not UTF-8" in error
    assert "main.sls:2:6" in error


@pytest.mark.parametrize("top", ["base: {'*': [a]", "base: {'a and or b': [a], '*': [a]}", "base: [a]"])
def test_a_broken_top_file_applies_nothing(site, top):
    site.write("salt/a.sls", f"{site.out}/a: file.touch")
    site.write("salt/top.sls", top)
    done = site.run("state.apply")
    assert done.returncode == 1
    assert "top.sls:1:" in done.stdout
    assert not (site.out / "a").exists()


@pytest.mark.parametrize(("key", "is_fault"), [("wathc_in", True), ("users", False), ("colour", False)])
def test_a_near_miss_beside_a_template_is_a_fault_unless_the_template_reads_it(site, key, is_fault):
    site.write("salt/conf", "{{ users | default('') }}")
    arguments = f"name: {site.out}/conf, source: 'salt://conf', template: jinja, {key}: [a]"
    assert ("Did you mean" in str(site.apply(f"conf: {{file.managed: [{arguments}]}}"))) == is_fault


def test_a_misspelt_require_stops_the_run_only_if_the_order_is_wrong_without_it(site):
    first, second = "first: test.nop\n", "second: {file.exists: [name: /, requier: [test: first]]}\n"
    assert list(site.apply(first + second)) == ["first", "second"]
    assert "Did you mean 'require'?" in site.run("state.apply", "main").stderr
    assert "Did you mean 'require'?" in site.apply(second + first)[0]


def test_requires_is_warned_of_and_leaves_the_order_as_in_salt(site):
    sls = "second: {file.exists: [name: /, requires: [test: first, pkg.absent]]}\nfirst: test.nop"
    assert list(site.apply(sls)) == ["second", "first"]
    assert "Did you mean 'require'?" in site.run("state.apply", "main").stderr


def test_a_state_that_takes_any_key_is_still_warned_of_a_misspelt_requisite(site):
    site.write("salt/main.sls", "a: {test.nop: [wathc_in: [b], colour: red]}")
    done = site.run("state.apply", "main")
    assert (done.returncode, done.stderr.count("Did you mean 'watch_in'?"), "'colour'" in done.stderr) == (0, 1, False)
    site.write(
        "salt/_states/own.py",
        "def any(name, **kwargs):\n    return dict(name=name, result=True, changes={}, comment='')",
    )
    site.write("salt/main.sls", "a: {own.any: [listen_ip: b]}")
    assert site.run("state.apply", "main").stderr == ""
