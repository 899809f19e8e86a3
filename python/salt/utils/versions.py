"""Comparing version numbers."""

from __future__ import annotations

import functools
import logging
import operator
import re
from collections.abc import Callable
from typing import Any

_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_STAGES = {"dev": -4, "a": -3, "alpha": -3, "b": -2, "beta": -2, "c": -1, "rc": -1, "post": 1}


@functools.total_ordering
class LooseVersion:
    """Any text. Numbers compare as numbers, and come before words."""

    def __init__(self, vstring: str) -> None:
        self.vstring = str(vstring)
        parts = re.findall(r"[0-9]+|[a-z]+|[^0-9a-z.]+", self.vstring)
        self.version = [int(part) if part.isdecimal() else part for part in parts]

    def _key(self) -> tuple[Any, ...]:
        return tuple((isinstance(part, str), part) for part in self.version)

    def _key_of(self, other: object) -> tuple[Any, ...]:
        return type(self)(str(other))._key()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (str, LooseVersion)) and self._key() == self._key_of(other)

    def __lt__(self, other: object) -> bool:
        return self._key() < self._key_of(other)

    def __hash__(self) -> int:
        return hash(self._key())

    def __str__(self) -> str:
        return self.vstring

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.vstring!r})"


class Version(LooseVersion):
    """A release, with at most one stage: 1.0 equals 1.0.0, and comes after 1.0rc1."""

    def __init__(self, version: str) -> None:
        super().__init__(version)
        match = re.fullmatch(
            rf"v?(\d+(?:\.\d+)*)(?:[-_.]?({'|'.join(_STAGES)})[-_.]?(\d*))?", self.vstring.strip().lower()
        )
        if not match:
            raise ValueError(f"Invalid version: {version!r}")
        self.release = tuple(map(int, match[1].split(".")))
        self.major, self.minor, self.micro = (*self.release, 0, 0)[:3]
        significant = re.sub(r"(\.0+)+$", "", match[1])
        self._order = tuple(map(int, significant.split("."))), _STAGES.get(match[2], 0), int(match[3] or 0)

    def _key(self) -> tuple[Any, ...]:
        return self._order


StrictVersion = parse = Version


def version_cmp(pkg1: Any, pkg2: Any, ignore_epoch: bool = False) -> int:
    first, second = (LooseVersion(str(text).split(":", 1)[-1] if ignore_epoch else text) for text in (pkg1, pkg2))
    return (first > second) - (first < second)


def compare(
    ver1: Any = "",
    oper: str = "==",
    ver2: Any = "",
    cmp_func: Callable[..., int | None] | None = None,
    ignore_epoch: bool = False,
) -> bool:
    if oper not in _OPERATORS:
        raise ValueError(f"Invalid operator '{oper}' for version comparison")
    order = (cmp_func or version_cmp)(ver1, ver2, ignore_epoch=ignore_epoch)
    return order is not None and bool(_OPERATORS[oper](order, 0))


def warn_until(version: Any, message: str, *_args: Any, **_kwargs: Any) -> None:
    logging.getLogger(__name__).warning("%s", message.replace("{version}", str(version)))
