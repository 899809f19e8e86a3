"""Compiling the pillar."""

import pytest


def compile_files(site, top="[a, b]", **files):
    site.write("pillar/top.sls", f"base: {{'*': {top}}}")
    for name, text in files.items():
        site.write(f"pillar/{name}.sls", text)
    return site.call("pillar.items", unmask=True)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"x": 1, "y": 2, "l": [2]}),
        ({"pillar_merge_lists": True}, {"x": 1, "y": 2, "l": [1, 2]}),
        ({"pillar_source_merging_strategy": "overwrite"}, {"y": 2, "l": [2]}),
    ],
)
def test_merge_strategies(site, options, expected):
    site.configure(**options)
    assert compile_files(site, a="k: {x: 1, l: [1]}", b="k: {y: 2, l: [2]}") == {"k": expected}


@pytest.mark.parametrize(("includes_win", "expected"), [(False, "own"), (True, "included")])
def test_who_wins_between_a_file_and_its_includes(site, includes_win, expected):
    site.configure(pillar_includes_override_sls=includes_win)
    assert compile_files(site, "[a]", a="include: [b]\nk: own", b="k: included")["k"] == expected


def test_one_file_included_twice_with_keys_and_defaults(site):
    includes = "include: [b: {key: 'sites:x', defaults: {port: 1}}, b: {key: 'sites:y', defaults: {port: 2}}]"
    assert compile_files(site, "[a]", a=includes, b="port: {{ port }}") == {
        "sites": {"x": {"port": 1}, "y": {"port": 2}}
    }


def test_a_later_file_reads_an_earlier_one(site):
    assert (
        compile_files(site, a="domain: example.test", b="host: www.{{ pillar.domain }}")["host"] == "www.example.test"
    )


def test_templated_top_with_order_and_ignore_missing(site):
    site.write("pillar/a.sls", "k: a")
    site.write("pillar/node.sls", "k: node")
    site.write(
        "pillar/top.sls",
        "base:\n  '*': [order: 2, a]\n  'node*': [order: 1, ignore_missing: True, absent, {{ grains.id[:4] }}]",
    )
    assert site.call("pillar.items", unmask=True) == {"k": "a"}


def test_environments_merge_unless_one_is_chosen(site):
    site.configure(pillar_roots={"base": [f"{site.root}/pillar"], "dev": [f"{site.root}/dev"]})
    site.write("dev/top.sls", "dev: {'*': [a]}")
    site.write("dev/a.sls", "k: dev")
    assert compile_files(site, "[a]", a="k: base\nonly: base") == {"k": "dev", "only": "base"}
    assert site.call("pillar.items", pillarenv="dev", unmask=True) == {"k": "dev"}
    assert site.apply("a: {test.nop: [name: {{ pillar.k }}]}", pillarenv="base")["a"]["name"] == "base"


def test_command_line_pillar_merges_on_top(site):
    site.set_pillar({"app": {"port": 1, "host": "a"}})
    results = site.apply(
        "a: {test.nop: [name: '{{ pillar.app.host }}:{{ pillar.app.port }}']}", pillar={"app": {"port": 2}}
    )
    assert results["a"]["name"] == "a:2"


@pytest.mark.parametrize(
    "files", [{"a": "k: 1"}, {"a": "k: 1", "b": "k: {{ nowhere }}"}, {"a": "k: 1", "b": "- a list"}]
)
def test_no_state_runs_on_a_broken_pillar(site, files):
    assert len(compile_files(site, **files)["_errors"]) == 1
    site.write("salt/t.sls", f"{site.out}/a: file.touch")
    done = site.run("state.apply", "t", "--retcode-passthrough")
    assert done.returncode == 5
    assert "Pillar failed to render" in done.stdout
    assert not (site.out / "a").exists()
