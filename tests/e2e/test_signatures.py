"""Each built-in takes the arguments that Salt's does: the same names, in the same order, with the same defaults."""

import ast
import sys
from itertools import takewhile

import pytest
from conftest import CHECKOUT

sys.path.insert(0, str(CHECKOUT / "tools"))
from salt_interface import DOC_FUNCTIONS, brines_records, salts_signatures  # noqa: E402

REQUIRED, COMPUTED = object(), object()


def default_of(parameter):
    _, has_default, text = parameter.spec.partition("=")
    try:
        value = ast.literal_eval(text) if has_default else REQUIRED
    except ValueError:
        return COMPUTED
    return list(value) if isinstance(value, tuple) else value


def has_same_default(salts, own):
    theirs, ours = default_of(salts), default_of(own)
    is_unset = ours is None and not theirs and not isinstance(theirs, bool)
    return theirs == ours or is_unset or theirs is REQUIRED or (theirs is COMPUTED and ours is not REQUIRED)


def differences(kind, salts, parameters):
    own = {parameter.name: parameter for parameter in parameters}
    for parameter in salts:
        if parameter.name not in own:
            yield f"lacks {parameter.name}"
        elif not has_same_default(parameter, own[parameter.name]):
            yield f"has {own[parameter.name].spec} for {parameter.spec}"
    # States are given their arguments by name.
    positional = list(takewhile(lambda name: not name.startswith("*"), own))
    if kind != "states" and positional[: len(salts)] != [parameter.name for parameter in salts]:
        yield f"takes ({', '.join(positional)}) for ({', '.join(parameter.name for parameter in salts)})"


@pytest.mark.parametrize("kind", DOC_FUNCTIONS)
def test_signatures(kind):
    salts, records = salts_signatures(kind), brines_records(CHECKOUT / "build/bin/brine-run", kind)
    shared = sorted(salts.keys() & records.keys())
    found = [f"{name} {each}" for name in shared for each in differences(kind, salts[name], records[name].parameters)]
    assert len(shared) > 50
    assert not found, "\n".join(found)
