"""Finds the modules of the `salt` package, and names the one that is missing."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from brine_host import dunders

# Salt's files whose names are not those of their functions.
MODULE_NAMES = {
    "aptpkg": "pkg",
    "cmdmod": "cmd",
    "debian_service": "service",
    "dpkg_lowpkg": "lowpkg",
    "groupadd": "group",
    "linux_shadow": "shadow",
    "localemod": "locale",
    "logmod": "log",
    "mod_random": "random",
    "sysmod": "sys",
    "systemd_service": "service",
    "useradd": "user",
}
# Private functions of cmdmod that grains modules use. They log nothing.
QUIET_COMMANDS = {"_run_quiet": "cmd.run", "_run_all_quiet": "cmd.run_all", "_retcode_quiet": "cmd.retcode"}


class CachingLoader(SourceFileLoader):
    """For Brine's own files. Nothing else is cached, as a site's tree must stay free of __pycache__."""

    def get_code(self, fullname: str) -> CodeType | None:
        outer, sys.dont_write_bytecode = sys.dont_write_bytecode, False
        try:
            return super().get_code(fullname)
        finally:
            sys.dont_write_bytecode = outer


def _quiet(function: str) -> dunders.Function:
    def run(cmd: Any, **options: Any) -> Any:
        return dunders.builtin(function, cmd, **{"output_loglevel": "quiet", "ignore_retcode": True, **options})

    return run


class _FunctionsLoader:
    """Makes salt.modules.NAME and salt.states.NAME. As in Salt, they hold the built-in functions first of all."""

    def __init__(self, kind: str, file_name: str) -> None:
        self._kind = kind
        self._module = MODULE_NAMES.get(file_name, file_name) if kind == "modules" else file_name
        self._functions = dunders.Functions(kind)

    def names(self) -> list[str]:
        return [name.partition(".")[2] for name in self._functions.function_names(self._module, with_unavailable=True)]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        def find(attribute: str) -> Any:
            if attribute == "__all__":
                return self.names()
            if self._module == "cmd" and self._kind == "modules" and attribute in QUIET_COMMANDS:
                return _quiet(QUIET_COMMANDS[attribute])
            function = attribute.removesuffix("_")  # Salt's list_ is list.
            name = f"{self._module}.{function}"
            if attribute.startswith("_") or not (function in self.names() or name in self._functions):
                raise AttributeError(f"Brine's {module.__name__} has no '{attribute}'")
            vars(module)[attribute] = dunders.native(self._kind, name, pass_over_site=True)
            return vars(module)[attribute]

        vars(module)["__getattr__"] = find


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in ("salt", "brine_host") or name.startswith("salt.loaded."):
            return None
        package, _, last = name.rpartition(".")
        if package in ("salt.modules", "salt.states"):
            loader: Any = _FunctionsLoader(package.removeprefix("salt."), last)
            if loader.names():
                return ModuleSpec(name, loader)
        elif spec := PathFinder.find_spec(name, path):
            spec.loader = CachingLoader(name, str(spec.origin)) if spec.origin else None
            return spec
        raise ModuleNotFoundError(f"No module named '{name}': Brine's salt package does not have it", name=name)


def submodule(package: str, name: str) -> ModuleType:
    """For a package's __getattr__. Salt has imported most of itself before any module runs, and many rely on that."""
    if not name.startswith("__"):
        try:
            __import__(f"{package}.{name}")
            return sys.modules[f"{package}.{name}"]
        except ModuleNotFoundError:
            pass
    raise AttributeError(f"Brine's {package} has no '{name}'")


def install() -> None:
    sys.dont_write_bytecode = True
    sys.meta_path.insert(0, _Finder())
