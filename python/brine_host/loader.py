"""Imports a site's modules by Salt's conventions, and describes their functions to Brine."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from brine_host import dunders, faults, imports, link, logs
from brine_host.dunders import Function

VARARGS, VARKEYWORDS = 4, 8  # Flags of a code object.


class Loaded(NamedTuple):
    module: ModuleType
    functions: dict[str, Function]


class Declined(Exception):  # noqa: N818
    """The module's __virtual__ said no."""


# The kind, the file, the module that it provides if it is a provider, and the function.
Address = tuple[str, str, str, str]

_modules: dict[tuple[str, str, str], Loaded] = {}
_shared_globals = {"__env__": "base"}
_utils_folders: list[str] = []


def forget() -> None:
    """Lets new and changed files count, and packages that have been installed since the start."""
    import linecache
    import site

    _modules.clear()
    link.known.clear()
    linecache.clearcache()
    folders = tuple(folder + os.sep for folder in _utils_folders)
    for name, module in list(sys.modules.items()):
        if name.startswith("salt.loaded.") or str(getattr(module, "__dict__", {}).get("__file__")).startswith(folders):
            del sys.modules[name]
    for folder in filter(os.path.isdir, site.getsitepackages()):
        site.addsitedir(folder)


def share_environment(saltenv: str) -> str:
    """Sets __env__ in every module, and returns what it was."""
    previous, _shared_globals["__env__"] = _shared_globals["__env__"], saltenv
    if saltenv != previous:
        for loaded in _modules.values():
            vars(loaded.module).update(_shared_globals)
    return previous


def _compile(name: str, path: str) -> Any:
    if path.startswith(faults.PACKAGE):
        return imports.CachingLoader(name, path).get_code(name)
    # Compiled from the source each time: a cached copy could hide an edit, and would litter the tree.
    with open(path, "rb") as source:
        return compile(source.read(), path, "exec", dont_inherit=True)


def prepare_imports() -> None:
    """Before any code of the site runs. It imports what is in _utils by name."""
    logs.install()
    importlib.invalidate_caches()
    for folder in link.ask("utils_folders"):
        if folder not in _utils_folders:
            _utils_folders.append(folder)
            sys.path.append(folder)


def _import(kind: str, path: str) -> ModuleType:
    is_package = os.path.basename(path) == "__init__.py"
    folder, file = os.path.split(os.path.dirname(path) if is_package else path)
    module = ModuleType(f"salt.loaded.ext.{kind}.{file.removesuffix('.py')}")
    module.__file__ = path
    if is_package:
        module.__path__ = [os.path.dirname(path)]
        module.__package__ = module.__name__
    given = dunders.for_module(kind) | _shared_globals
    members = vars(module)
    members.update(given)
    sys.modules[module.__name__] = module
    code = _compile(module.__name__, path)
    # While it loads, a module can import its neighbours. Brine's own mako.py must not find itself that way.
    adds_folder = not path.startswith(faults.PACKAGE)
    if adds_folder:
        sys.path.append(folder)
    try:
        exec(code, members)
    finally:
        if adds_folder:
            sys.path.remove(folder)
    # A module's own __opts__ holds its defaults.
    if isinstance(defaults := members["__opts__"], dict):
        for key in defaults:
            dunders.opts.setdefault(key, defaults[key])
    # Salt gives grains no __salt__, so they make their own. Other modules set these to {} only to calm linters.
    if kind == "grains" and isinstance(members["__salt__"], dict) and members["__salt__"]:
        del given["__salt__"]
    members.update(given)
    return module


def _chosen_name(module: ModuleType) -> str:
    name = module.__name__.rpartition(".")[2]
    if "__virtual__" not in vars(module):
        return name
    verdict = vars(module)["__virtual__"]()
    verdict, *reasons = verdict if isinstance(verdict, tuple) else (verdict,)
    if not verdict:
        raise Declined(": ".join([f"'{name}' __virtual__ returned False", *map(str, filter(None, reasons))]))
    return str(vars(module).get("__virtualname__", name if verdict is True else verdict))


def _is_offered(kind: str, member: Any) -> bool:
    """A function that a module has only imported is not its own, except in _utils."""
    if isinstance(member, FunctionType):
        return kind == "utils" or str(member.__module__).startswith("salt.loaded.")
    return isinstance(member, functools.partial)


def _exported(kind: str, module: ModuleType) -> dict[str, Function]:
    members = vars(module)
    aliases = members.get("__func_alias__", {})
    functions = {}
    for name in members.get("__load__", members.get("__all__", sorted(members))):
        if name.startswith("_") or not _is_offered(kind, function := members.get(name)):
            continue
        # Left by salt.utils.decorators.depends.
        unmet = [need for need in getattr(function, "brine_needs", ()) if not need.is_met(members)]
        if function := unmet[0].fallback if unmet else function:
            functions[aliases.get(name, name)] = function
    return functions


def get(kind: str, path: str, provides: str) -> Loaded:
    if (kind, path, provides) not in _modules:
        prepare_imports()
        module = _import(kind, path)
        if isinstance(initialize := vars(module).get("__init__"), FunctionType):
            initialize(dunders.opts)
        names = [provides] if provides else [_chosen_name(module), *vars(module).get("__virtual_aliases__", ())]
        functions = {f"{prefix}.{name}": member for name, member in _exported(kind, module).items() for prefix in names}
        _modules[kind, path, provides] = Loaded(module, functions)
    return _modules[kind, path, provides]


def find(address: Address) -> Function:
    kind, path, provides, name = address
    return get(kind, path, provides).functions[name]


def _literal(value: Any) -> str:
    """A default as Brine's records write it. One that they cannot is shown as None."""
    if isinstance(value, str):
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    is_short_number = type(value) in (int, float) and abs(value) < 2**63
    is_empty = type(value) in (list, dict, tuple) and not value
    return repr(value) if isinstance(value, bool) or is_short_number or is_empty else "None"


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


def load(kind: str, path: str, provides: str) -> list[dict[str, Any]] | str:
    """The module's functions, or the reason why it declines to load."""
    try:
        module, functions = get(kind, path, provides)
    except Declined as reason:
        return str(reason)
    outputters = vars(module).get("__outputter__", {})
    return [
        {
            "name": name,
            "address": (kind, path, provides, name),
            "doc": function.__doc__ or "",
            "params": parameters(function),
            "outputter": outputters.get(getattr(function, "__name__", ""), "nested"),
            "watches": "mod_watch" in vars(module),
        }
        for name, function in functions.items()
    ]
