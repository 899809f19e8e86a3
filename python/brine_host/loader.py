"""Imports a site's modules by Salt's conventions, and describes their functions to Brine."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from brine_host import dunders, logs
from brine_host.dunders import Function

VARARGS, VARKEYWORDS = 4, 8  # Flags of a code object.


class Loaded(NamedTuple):
    module: ModuleType
    functions: dict[str, Function]


class Declined(Exception):  # noqa: N818
    """The module's __virtual__ said no."""


_modules: dict[tuple[str, str], Loaded] = {}


def forget() -> None:
    _modules.clear()
    dunders.loaded.clear()


def _import(kind: str, path: str) -> ModuleType:
    is_package = os.path.basename(path) == "__init__.py"
    folder, file = os.path.split(os.path.dirname(path) if is_package else path)
    module = ModuleType(f"salt.loaded.ext.{kind}.{file.removesuffix('.py')}")
    module.__file__ = path
    if is_package:
        module.__path__ = [os.path.dirname(path)]
        module.__package__ = module.__name__
    given = dunders.for_module(kind)
    vars(module).update(given)
    sys.modules[module.__name__] = module
    # Compiled from the source each time: a cached copy could hide an edit, and would litter the tree.
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec", dont_inherit=True)
    sys.path.append(folder)
    try:
        exec(code, vars(module))
    finally:
        sys.path.remove(folder)
    # Modules often set these to {} to calm linters. A module's own __opts__ holds its defaults.
    defaults = vars(module)["__opts__"]
    for key in defaults if isinstance(defaults, dict) else ():
        dunders.opts.setdefault(key, defaults[key])
    vars(module).update(given)
    return module


def _chosen_name(module: ModuleType) -> str:
    name = module.__name__.rpartition(".")[2]
    if isinstance(initialize := vars(module).get("__init__"), FunctionType):
        initialize(dunders.opts)
    if "__virtual__" not in vars(module):
        return name
    verdict = vars(module)["__virtual__"]()
    verdict, *reasons = verdict if isinstance(verdict, tuple) else (verdict,)
    if not verdict:
        raise Declined(": ".join([f"'{name}' __virtual__ returned False", *map(str, filter(None, reasons))]))
    return str(vars(module).get("__virtualname__", name if verdict is True else verdict))


def _exported(module: ModuleType) -> dict[str, Function]:
    members = vars(module)
    aliases = members.get("__func_alias__", {})
    return {
        aliases.get(name, name): member
        for name in members.get("__load__", members.get("__all__", sorted(members)))
        if not name.startswith("_")
        and isinstance(member := members[name], (FunctionType, functools.partial))
        and (isinstance(member, functools.partial) or member.__module__.startswith("salt.loaded."))
    }


def get(kind: str, path: str) -> Loaded:
    if (kind, path) not in _modules:
        logs.install()
        importlib.invalidate_caches()
        module = _import(kind, path)
        names = [_chosen_name(module), *vars(module).get("__virtual_aliases__", ())]
        functions = {f"{prefix}.{name}": member for name, member in _exported(module).items() for prefix in names}
        _modules[kind, path] = Loaded(module, functions)
        for name, function in functions.items():
            dunders.loaded.setdefault((kind, name), function)
    return _modules[kind, path]


def _literal(value: Any) -> str:
    """A default as Brine's records write it. One that they cannot is shown as None."""
    if isinstance(value, str):
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    return (
        repr(value) if isinstance(value, (bool, float)) or value in (0, 1, [], {}, ()) or type(value) is int else "None"
    )


def parameters(function: Any) -> list[str]:
    """As in a def: "name", "mode=None", "*args". This avoids importing `inspect`, which is slow."""
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    if not isinstance(function, FunctionType):
        return ["*args", "**kwargs"]
    code = function.__code__
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keyword_only = [next(names) for _ in range(code.co_kwonlyargcount)]
    rest = [f"*{next(names)}"] if code.co_flags & VARARGS else []
    extra = [f"**{next(names)}"] if code.co_flags & VARKEYWORDS else []
    defaults = dict(zip(reversed(positional), reversed(function.__defaults__ or ())))  # noqa: B905
    defaults.update(function.__kwdefaults__ or {})
    return [
        f"{name}={_literal(defaults[name])}" if name in defaults else name
        for name in positional + rest + keyword_only + extra
    ]


def load(kind: str, path: str, utils_folders: list[str]) -> list[dict[str, Any]] | str:
    """The module's functions, or the reason why it declines to load."""
    sys.path += [folder for folder in utils_folders if folder not in sys.path]
    try:
        module, functions = get(kind, path)
    except Declined as reason:
        return str(reason)
    outputters = vars(module).get("__outputter__", {})
    return [
        {
            "name": name,
            "doc": function.__doc__ or "",
            "params": parameters(function),
            "outputter": outputters.get(getattr(function, "__name__", ""), "nested"),
            "watches": "mod_watch" in vars(module),
        }
        for name, function in functions.items()
    ]
