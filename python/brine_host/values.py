"""Turns Python's values into those that Brine can take, and back."""

from __future__ import annotations

import marshal
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

MARSHAL_VERSION = 2
SCALARS: tuple[type, ...] = (bool, int, float, str, bytes)
CONTAINERS = frozenset((tuple, list, dict))

# Objects that are not plain data stay here, and Brine gets their number.
_kept: dict[int, Any] = {}


def encode(value: Any) -> bytes:
    try:
        return marshal.dumps(value, MARSHAL_VERSION)
    except ValueError:
        return marshal.dumps(plain(value), MARSHAL_VERSION)


def decode(data: bytes, has_marks: bool) -> Any:
    """src/python/marshal.h describes the marks."""
    value = marshal.loads(data)
    return _unmarked(value) if has_marks else value


def plain(value: Any) -> Any:
    if value is None or type(value) in SCALARS:
        return value
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, Mapping):
        entries = {plain(key): plain(item) for key, item in value.items()}
        return {...: None, **entries} if isinstance(value, OrderedDict) else entries
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if isinstance(value, (set, frozenset)):
        return set(map(plain, value))
    if isinstance(value, (list, range, Set, Iterator, type({}.values()))):
        return list(map(plain, value))
    for scalar in SCALARS:
        if isinstance(value, scalar):
            return scalar(value)
    _kept[id(value)] = value
    return ..., id(value), type(value).__name__, str(value), repr(value), bool(value)


def _unmarked(value: Any) -> Any:
    if type(value) is dict:
        for key, item in value.items():
            if type(item) in CONTAINERS:
                value[key] = _unmarked(item)
        return OrderedDict(value) if value.pop(..., False) is None else value
    if type(value) not in CONTAINERS:
        return value
    if value and value[0] is ...:
        return _kept[value[1]]
    return type(value)([_unmarked(item) if type(item) in CONTAINERS else item for item in value])


def use(number: int, how: str, arguments: list[Any]) -> list[Any]:
    """Does for a template what it cannot do itself with an object. An empty answer means no, or nothing."""
    target = _kept[number]
    if how == "call":
        return [target(*arguments[0], **arguments[1])]
    if how == "elements":
        return [list(target)] if isinstance(target, Iterable) else []
    [argument] = arguments
    if how == "attribute":
        # Through private attributes a template could reach any part of the interpreter.
        return [getattr(target, argument)] if not argument.startswith("_") and hasattr(target, argument) else []
    if how == "item":
        try:
            return [target[argument]]
        except (LookupError, TypeError):
            return []
    return [True] if (target == argument if how == "equals" else argument in target) else []


def copy_changes(target: Any, changed: Any) -> Any:
    """Makes the lists and dicts in `target` equal to those in `changed`, in place. Returns what stands for it."""
    if isinstance(target, dict) and isinstance(changed, dict):
        merged = {key: copy_changes(target.get(key), item) for key, item in changed.items()}
        target.clear()
        target.update(merged)
    elif isinstance(target, tuple) and isinstance(changed, tuple) and len(target) == len(changed):
        for held, fresh in zip(target, changed):  # noqa: B905
            copy_changes(held, fresh)
    elif isinstance(target, list) and isinstance(changed, list):
        target[:] = [target[i] if target[i : i + 1] == [item] else item for i, item in enumerate(changed)]
    else:
        return changed
    return target
