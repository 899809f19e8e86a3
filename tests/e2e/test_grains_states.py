"""The states that keep values in the static grains file."""

import pytest
import yaml


@pytest.mark.parametrize(
    ("before", "function", "name", "arguments", "comment", "changes", "after"),
    [
        ({}, "present", "a", {"value": 1}, "Set grain a to 1", {"a": 1}, {"a": 1}),
        (
            {"a": {"b": 1}},
            "present",
            "a|c",
            {"value": 2, "delimiter": "|"},
            "Set grain a:c to 2",
            {"a": {"b": 1, "c": 2}},
            {"a": {"b": 1, "c": 2}},
        ),
        ({"a": [1]}, "present", "a", {"value": 2, "force": True}, "Set grain a to 2", {"a": 2}, {"a": 2}),
        ({"a": 1}, "absent", "a", {}, "Value for grain a was set to None", {"grain": "a", "value": None}, {"a": None}),
        ({"a": 1, "b": 2}, "absent", "a", {"destructive": True}, "Grain a was deleted", {"deleted": "a"}, {"b": 2}),
        ({}, "list_present", "a", {"value": "x"}, "Append value x to grain a", {"new": {"a": ["x"]}}, {"a": ["x"]}),
        (
            {"a": {"b": [1]}},
            "list_present",
            "a:b",
            {"value": [2]},
            "Append value [2] to grain a:b",
            {"new": {"a": {"b": [1, 2]}}},
            {"a": {"b": [1, 2]}},
        ),
        (
            {"a": [1, 2]},
            "list_absent",
            "a",
            {"value": [2, 3]},
            "Value 2 was deleted from grain a\nValue 3 is absent from grain a",
            {"deleted": [2]},
            {"a": [1]},
        ),
        ({"a": [1]}, "append", "a", {"value": 2}, "Value 2 was added to grain a", {"added": 2}, {"a": [1, 2]}),
        (
            {"a": 1},
            "append",
            "a",
            {"value": 2, "convert": True},
            "Value 2 was added to grain a",
            {"added": 2},
            {"a": [1, 2]},
        ),
    ],
)
def test_changes(site, before, function, name, arguments, comment, changes, after):
    file = site.write("etc/grains", yaml.safe_dump(before))
    preview, applied = site.converge(f"grains.{function}", name, **arguments)
    assert (preview["result"], applied["comment"], applied["changes"]) == (None, comment, changes)
    assert yaml.safe_load(file.read_text()) == after


@pytest.mark.parametrize(
    ("function", "name", "arguments", "comment"),
    [
        ("exists", "nothing", {}, "Grain does not exist"),
        ("present", "roles", {"value": "x"}, "Use 'force=True' to overwrite"),
        ("absent", "roles", {}, "Use 'force=True' to overwrite"),
        ("list_present", "rack", {"value": "x"}, "Grain rack is not a valid list"),
        ("list_absent", "rack", {"value": "x"}, "Grain rack is not a valid list"),
        ("append", "rack", {"value": "x"}, "Grain rack is not a valid list"),
        ("append", "nothing", {"value": "x"}, "Grain nothing does not exist"),
    ],
)
def test_failures(site, function, name, arguments, comment):
    file = site.write("etc/grains", "roles: [web]\nrack: 4\n")
    result = site.state(f"grains.{function}", name, **arguments)
    assert (result["result"], file.read_text()) == (False, "roles: [web]\nrack: 4\n")
    assert comment in result["comment"]


def test_later_states_see_the_grain(site):
    results = site.apply("""
        first: {grains.list_present: [name: roles, value: web]}
        second: {grains.list_present: [name: roles, value: [web, db]]}
        third: {grains.exists: [name: 'roles:1']}
    """)
    assert results["second"]["changes"] == {"new": {"roles": ["web", "db"]}}
    assert results["third"]["result"] is True
