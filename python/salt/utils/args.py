"""The arguments of functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from brine_host.dunders import utility

from salt.exceptions import SaltInvocationError


def clean_kwargs(**kwargs: Any) -> dict[str, Any]:
    """Without those that the command line adds."""
    return {key: value for key, value in kwargs.items() if not key.startswith("__")}


def invalid_kwargs(invalid_kwargs: Iterable[str], raise_exc: bool = True) -> str:
    if isinstance(invalid_kwargs, dict):
        invalid_kwargs = [f"{key}={value}" for key, value in invalid_kwargs.items()]
    message = f"The following keyword arguments are not valid: {', '.join(invalid_kwargs)}"
    if raise_exc:
        raise SaltInvocationError(message)
    return message


def split_input(val: Any, mapper: Callable[[Any], Any] | None = None) -> list[Any]:
    items = val if isinstance(val, list) else [item.strip() for item in str(val).split(",")]
    return [mapper(item) if mapper else item for item in items]


def shlex_split(s: Any, **options: Any) -> Any:
    import shlex

    return shlex.split(s, **options) if isinstance(s, str) else s


def yamlify_arg(arg: Any) -> Any:
    return utility("load_argument", arg) if isinstance(arg, str) else arg


def test_mode(**kwargs: Any) -> bool:
    return any(key.lower() == "test" and utility("is_true", value) for key, value in kwargs.items())
