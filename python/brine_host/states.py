"""Calls a Python state as Salt's engine does."""

from __future__ import annotations

from collections.abc import Mapping
from types import ModuleType
from typing import Any

from brine_host import dunders, loader
from brine_host.dunders import Function

_initialized: set[ModuleType] = set()


def _taken_by(function: Function, arguments: dict[str, Any]) -> dict[str, Any]:
    names = [spec.partition("=")[0] for spec in loader.parameters(function)]
    if any(name.startswith("**") for name in names):
        return arguments
    return {key: value for key, value in arguments.items() if key in names}


def _checked(result: Any) -> dict[str, Any]:
    from salt.exceptions import SaltException

    if not isinstance(result, dict):
        raise SaltException("Malformed state return. Data must be a dictionary type.")
    if missing := [key for key in ("name", "result", "changes", "comment") if key not in result]:
        raise SaltException(f"The following keys were not present in the state return: {', '.join(missing)}.")
    if not isinstance(result["changes"], Mapping):
        raise SaltException("'Changes' should be a dictionary.")
    return result


def run(module: ModuleType, name: str, function: Function, arguments: dict[str, Any], state: dict[str, Any]) -> Any:
    outer_environment = loader.share_environment(state["saltenv"])
    try:
        return _call(module, name, function, arguments, state["is_handler"])
    finally:
        loader.share_environment(outer_environment)


def _call(module: ModuleType, name: str, function: Function, arguments: dict[str, Any], is_handler: bool) -> Any:
    members = vars(module)
    members["__user__"] = dunders.opts["user"]
    # It is asked again for each state until it returns true.
    if "mod_init" in members and module not in _initialized and members["mod_init"](dunders.low.copy()):
        _initialized.add(module)
    if is_handler:
        function = members["mod_watch"]
        arguments = {**arguments, "sfun": name.partition(".")[2]}
    return _checked(function(**_taken_by(function, arguments)))
