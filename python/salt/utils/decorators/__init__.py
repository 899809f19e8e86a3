"""Decorators for a module's functions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from brine_host.dunders import Function, builtin
from brine_host.imports import submodule


class _Need(NamedTuple):
    """brine_host.loader asks each whether it is met, once the module has loaded."""

    dependency: Any
    fallback: Function | None
    version: str | None
    accepts_status: Callable[[int], bool] | None

    def is_met(self, module_globals: dict[str, Any]) -> bool:
        if self.accepts_status:
            return self.accepts_status(_status_of(self.dependency))
        found = module_globals.get(self.dependency) if isinstance(self.dependency, str) else self.dependency
        if not (found and self.version):
            return bool(found)
        from salt.utils.versions import compare

        return compare(getattr(found, "__version__", ""), ">=", self.version)


@functools.cache
def _status_of(command: str) -> int:
    from salt.exceptions import CommandExecutionError

    try:
        return int(builtin("cmd.retcode", command, python_shell=False, output_loglevel="quiet", ignore_retcode=True))
    except CommandExecutionError:
        return -1


def depends(
    *dependencies: Any,
    fallback_function: Function | None = None,
    version: str | None = None,
    retcode: int | None = None,
    nonzero_retcode: bool | None = None,
) -> Callable[[Function], Function]:
    """Offers the function only if each dependency holds: a boolean, an imported name or, with a status, a command."""

    def accepts(status: int) -> bool:
        return status == retcode if retcode is not None else (status != 0) == nonzero_retcode

    def mark(function: Function) -> Function:
        are_commands = retcode is not None or nonzero_retcode is not None
        needs = [_Need(each, fallback_function, version, accepts if are_commands else None) for each in dependencies]
        vars(function)["brine_needs"] = needs + vars(function).get("brine_needs", [])
        return function

    return mark


Depends = depends


def memoize(func: Function) -> Function:
    """Arguments are told apart by their repr, so that lists and dicts can be among them."""
    results: dict[str, Any] = {}

    @functools.wraps(func)
    def remembering(*args: Any, **kwargs: Any) -> Any:
        key = repr((args, sorted(kwargs.items())))
        if key not in results:
            results[key] = func(*args, **kwargs)
        return results[key]

    return remembering


def __getattr__(name: str) -> ModuleType | Function:
    if name in ("which", "which_bin"):
        function: Function = getattr(submodule(__name__, "path"), name)
        return function
    return submodule(__name__, name)
