"""Giving a function another name, or another module."""

from __future__ import annotations

import functools
from types import FunctionType
from typing import Any


def namespaced_function(function: Any, global_dict: dict[str, Any]) -> Any:
    """A function that counts as one of the module whose globals are given."""

    @functools.wraps(function)
    def adopted(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    adopted.__module__ = global_dict["__name__"]
    return adopted


def alias_function(fun: FunctionType, name: str, doc: str | None = None) -> Any:
    alias = namespaced_function(fun, {"__name__": fun.__module__})
    alias.__name__, alias.__doc__ = name, doc or fun.__doc__
    return alias
