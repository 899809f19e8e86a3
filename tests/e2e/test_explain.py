"""pillar.explain, state.explain, and the warnings about what a tree probably does not mean."""

import pytest


def test_pillar_explain_names_each_place_that_set_a_value(site):
    site.write("pillar/top.sls", "base: {'*': [common, web]}")
    site.write("pillar/common.sls", "other: 1\napp:\n  port: 80\n  name: shop\n")
    site.write("pillar/web.sls", "{% set port = 443 %}\n\napp:\n  port: {{ port }}\n")
    site.configure(ext_pillar=[{"cmd_json": """echo '{"app": {"port": 8443}}'"""}])
    explained = site.call("pillar.explain", "app:port")
    assert explained["value"] == 8443
    steps = [(step["from"].rpartition("/")[2], step["value"], step["effect"]) for step in explained["history"]]
    assert steps[:2] == [("common.sls:3", 80, "overridden"), ("web.sls:4", 443, "overridden")]
    assert "cmd_json" in steps[2][0]
    assert steps[2][1:] == (8443, "in effect")
    assert site.run("pillar.explain", "app:none").returncode == 1


def test_pillar_explain_masks_a_password_that_was_overridden(site):
    site.write("pillar/top.sls", "base: {'*': [a, b]}")
    site.write("pillar/a.sls", "password: the first one")
    site.write("pillar/b.sls", "password: the second one")
    shown = site.run("pillar.explain", "password").stdout
    assert "a.sls:1" in shown
    assert " one" not in shown


def test_state_explain(site):
    site.write("salt/top.sls", "base:\n  'node*':\n    - role\n")
    site.write("salt/role.sls", "include: [app]\nextend:\n  run:\n    test.nop: [require: [setup]]\n")
    site.write("salt/app.sls", "setup: test.nop\n\nrun: test.nop\n")
    explained = site.call("state.explain", "run")
    assert "'node*' gives role" in explained["top"][0]
    assert explained["includes"] == "role -> app"
    assert explained["declared_at"].endswith("app.sls:3")
    assert explained["extended_at"][0].endswith("role.sls:3")
    assert explained["states"][0]["waits_for"][0].startswith("require: test.nop setup (")
    assert "There is no state 'walk'" in site.run("state.explain", "walk").stderr


def test_the_master_explains_a_minions_pillar(fleet):
    fleet.write("pillar/top.sls", "base: {'*': [data]}")
    fleet.write("pillar/data.sls", "\nother: 1\nport: 80\n")
    fleet.start("web")
    assert fleet.returns("web", "pillar.explain", "port")["web"]["history"][0]["from"].endswith("data.sls:2")


@pytest.mark.parametrize("text", ["1.10", "7_1", "0123", "2222:22", "NO"])
def test_a_lossy_conversion_is_a_warning(site, text):
    site.write("pillar/top.sls", "base: {'*': [data]}")
    site.write("pillar/data.sls", f"mode: 0644\nquoted: '{text}'\nport: 80\nvalue: {text}\n")
    [warning] = [line for line in site.run("pillar.items").stderr.splitlines() if "YAML reads" in line]
    assert f"YAML reads {text} as" in warning


def test_two_states_that_fight_over_a_file_are_a_warning(site):
    site.write(
        "salt/main.sls", "{% for n in 1, 2 %}\ns{{ n }}: {file.managed: [name: /a, contents: v{{ n }}]}\n{% endfor %}"
    )
    warning = site.run("state.apply", "main", "test=True").stderr
    assert all(text in warning for text in ("'s1'", "'s2'", "/a"))
