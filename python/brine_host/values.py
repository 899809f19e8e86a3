"""Turns Python's values into those that Brine can take, and back."""

from __future__ import annotations

import marshal
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

MARSHAL_VERSION = 2
SCALARS = (bool, int, float, str, bytes)

# Objects that are not plain data stay here, and Brine gets their number.
_kept: list[Any] = []


def encode(value: Any) -> bytes:
    try:
        return marshal.dumps(value, MARSHAL_VERSION)
    except ValueError:
        return marshal.dumps(plain(value), MARSHAL_VERSION)


def decode(data: bytes) -> Any:
    value = marshal.loads(data)
    return _with_objects(value) if _kept else value


def plain(value: Any) -> Any:
    if value is None or type(value) in SCALARS:
        return value
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if isinstance(value, (set, frozenset)):
        return set(map(plain, value))
    if isinstance(value, (list, range, Set, Iterator, type({}.values()))):
        return list(map(plain, value))
    for scalar in SCALARS:
        if isinstance(value, scalar):
            return scalar(value)
    _kept.append(value)
    return ..., len(_kept) - 1, type(value).__name__, str(value), repr(value), bool(value)


def _with_objects(value: Any) -> Any:
    if isinstance(value, tuple):
        return _kept[value[1]] if value and value[0] is ... else tuple(map(_with_objects, value))
    if isinstance(value, list):
        return list(map(_with_objects, value))
    if isinstance(value, dict):
        return {key: _with_objects(item) for key, item in value.items()}
    return value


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
