"""Follows docs/python-modules.md from top to bottom."""

import re
import shlex

from conftest import CHECKOUT

PAGE = (CHECKOUT / "docs/python-modules.md").read_text()
IMPORTS = PAGE.partition("## What can be imported")[2].partition("\n## ")[0]


def check_session(site, session):
    for command, expected in re.findall(r"^\$ brine-call (.*)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE):
        done = site.run(*shlex.split(command))
        shown = (done.stdout + done.stderr).replace(str(site.root), "/srv")
        assert re.fullmatch(".*".join(map(re.escape, expected.split("...\n"))), shown, re.DOTALL), shown


def test_examples(site):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
    assert blocks
    for language, text in blocks:
        if language == "console":
            check_session(site, text)
        else:
            heading, _, body = text.partition("\n")
            assert heading.startswith("# /srv/")
            site.write(heading.removeprefix("# /srv/"), body)


def test_everything_listed_can_be_imported(site):
    statements = [
        f"from {module} import {name}"
        for modules, names in re.findall(r"^\| (`salt\.[a-z_.`, ]+) \| ([^|]*) \|$", IMPORTS, re.MULTILINE)
        for module in re.findall("`(.+?)`", modules)
        for name in re.findall("`(.+?)`", names)
    ]
    assert len(statements) > 100
    site.write("salt/_modules/own.py", "\n".join([*statements, "def get():", "    return True"]))
    assert site.call("own.get") is True
