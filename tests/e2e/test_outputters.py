"""The exact text of each outputter."""

import textwrap

import pytest

DATA = {"b": [1, {"c": None}, ["x"]], "a": "one\ntwo"}
STATES = """
    same: test.succeed_without_changes
    moved: {test.succeed_with_changes: [name: elsewhere]}
    broken: test.fail_without_changes
"""


def shown(site, data, *options):
    site.set_pillar({"data": data})
    return site.run("pillar.get", "data", "unmask=True", *options).stdout


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            [],
            "local:\n    ----------\n    a:\n        one\n        two\n    b:\n        - 1\n        |_\n"
            "          ----------\n          c:\n              None\n        |_\n          - x\n",
        ),
        (["--out=json", "--out-indent=-1"], '{"local": {"b": [1, {"c": null}, ["x"]], "a": "one\\ntwo"}}\n'),
        (["--out=yaml"], "local:\n  a: 'one\n\n    two'\n  b:\n  - 1\n  - c: null\n  - - x\n"),
        (["--out=pprint"], "{'local': {'a': 'one\\ntwo', 'b': [1, {'c': None}, ['x']]}}\n"),
        (["--out=raw"], "{'local': {'b': [1, {'c': None}, ['x']], 'a': 'one\\ntwo'}}\n"),
        (["--out=txt"], "local: {'b': [1, {'c': None}, ['x']], 'a': 'one\\ntwo'}\n"),
        (["--out=quiet"], ""),
    ],
)
def test_data_outputters(site, options, expected):
    assert shown(site, DATA, *options) == expected


def test_list_outputters(site):
    assert shown(site, ["b", "a"], "--out=newline_values_only") == "b\na\n"
    assert shown(site, ["b", "a"], "--out=key") == "Local Keys:\na\nb\n"
    rule = "    " + "-" * 20
    lines = ["local:", "----------", rule, "    | Full Name | Port |", rule, "    |    web    |  80  |", rule]
    assert shown(site, [{"port": 80, "full_name": "web"}], "--out=table").splitlines() == lines


def test_colour_and_escape_sequences_in_data(site):
    assert shown(site, "a\x1b[2J", "--force-color") == "\x1b[0;36mlocal\x1b[0;0m:\n    \x1b[0;32ma?[2J\x1b[0;0m\n"


def report(site, *options, **config):
    site.configure(state_output_profile=False, **config)
    site.write("salt/t.sls", STATES)
    return site.run("state.apply", "t", *options).stdout


def test_highstate_in_full(site):
    expected = """\
        local:
        ----------
                  ID: moved
            Function: test.succeed_with_changes
                Name: elsewhere
              Result: True
             Comment: Success!
             Changes:   $
                      ----------
                      testing:
                          ----------
                          new:
                              Something pretended to change
                          old:
                              Unchanged
        ----------
                  ID: broken
            Function: test.fail_without_changes
              Result: False
             Comment: Failure!
             Changes:   $

        Summary for local
        ------------
        Succeeded: 2 (changed=1)
        Failed:    1
        ------------
        Total states run:     3
        """
    assert report(site, "--state-verbose=False") == textwrap.dedent(expected).replace("$", "")


@pytest.mark.parametrize(
    ("mode", "terse", "full"),
    [
        ("full", [], ["same", "moved", "broken"]),
        ("terse", ["same", "elsewhere", "broken"], []),
        ("mixed_id", ["same", "moved"], ["broken"]),
        ("changes", ["same"], ["moved", "broken"]),
        ("filter", ["broken"], []),
    ],
)
def test_highstate_modes(site, mode, terse, full):
    lines = report(
        site, f"--state-output={mode}", state_output_exclude=["True"], state_output_terse=["False"]
    ).splitlines()
    assert [line.split()[1] for line in lines if line.startswith("  Name: ")] == terse
    assert [line.split()[1] for line in lines if line.startswith("          ID: ")] == full


def test_highstate_compresses_names(site):
    site.configure(state_compress_ids=True, state_output="terse_id", state_output_pct=True, state_output_profile=False)
    site.write("salt/t.sls", "all: {test.succeed_with_changes: [names: [a, b, c]]}")
    text = site.run("state.apply", "t").stdout
    assert "Name: all (3) - Function: test.succeed_with_changes - Result: Changed\n" in text
    assert "Succeeded: 3 (changed=3)\nFailed:    0\nSuccess %: 100.0\n" in text
