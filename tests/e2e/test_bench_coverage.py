"""Every state and runner of the reference is timed by the wide benchmark, or is listed with the reason why not."""

import importlib
import re
import sys

import pytest
from conftest import CHECKOUT


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "bench")
    monkeypatch.delitem(sys.modules, "fleet")  # The tests have one of that name too.
    return importlib.import_module


def families(kind):
    """Sets of names for one function: those called the same as another, or described alike on one page."""
    family_of = {}
    for page in (CHECKOUT / "docs/reference" / kind).glob("*.md"):
        first_with = {}
        for section in page.read_text().split("\n## ")[1:]:
            name, text = section.strip().split("\n\n", 1)
            alias = re.match(r"The same as `?(\w+\.\w+)`?\.$", text, re.MULTILINE)
            other = alias[1] if alias else first_with.setdefault(text, name)
            family = family_of.get(name, {name}) | family_of.get(other, {other})
            family_of |= dict.fromkeys(family, family)
    return {frozenset(family) for family in family_of.values()}


def assert_covered(kind, timed, reasons):
    untimed = {name for names in reasons.values() for name in names}
    assert untimed == {min(family) for family in families(kind) if not family & timed}


def test_states(bench):
    texts = [*map(str, bench("cases").ENTRIES.values()), *bench("wide_master").FILES.values()]
    timed = set(re.findall(r"""[{"](\w+\.\w+)[:"]""", "".join(texts)))
    assert_covered("states", timed, bench("untimed").STATES)


def test_runners(bench):
    master = bench("wide_master")
    commands = [command.split() for command in master.COMMANDS + master.ONCE + master.WITH_GIT]
    assert_covered("runners", {words[1] for words in commands if words[0] == "brine-run"}, bench("untimed").RUNNERS)
