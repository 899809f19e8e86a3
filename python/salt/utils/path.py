"""Paths and programs."""

from __future__ import annotations

import os
from collections.abc import Iterable

from brine_host.dunders import builtin, jinja_filter

which = jinja_filter("which")
join = jinja_filter("path_join")
islink = os.path.islink
readlink = os.readlink
os_walk = os.walk


def which_bin(exes: Iterable[str]) -> str | None:
    found: str | None = builtin("cmd.which_bin", list(exes))
    return found


def expand(path: str) -> str:
    return os.path.realpath(os.path.expanduser(os.path.expandvars(path)))
