"""States written as Python calls, such as File.managed("/etc/motd", contents="Hello")."""

from __future__ import annotations

import os
import re
from collections import OrderedDict
from types import SimpleNamespace
from typing import Any, NamedTuple, TextIO

from salt.exceptions import SaltRenderError

from brine_host import dunders, rendering

_SALT_IMPORT = re.compile(
    r"^(?P<indent>[ \t]*)"
    r"(?:import[ \t]+(?P<whole>salt://\S+)|from[ \t]+(?P<url>salt://\S+)[ \t]+import (?P<names>[^#\n]*)).*$",
    re.MULTILINE,
)
_REQUISITE = re.compile(r"(require|watch|prereq|onchanges|onfail|listen|use)(_in|_any|_all)?")


class _Extended(NamedTuple):
    state_id: Any


class _Requisite:
    """A reference to a state. In a `with` block, every state that is declared gets it."""

    def __init__(self, sls: _Sls, kind: str, module: str, state_id: Any) -> None:
        self._sls = sls
        self.kind = kind
        self.target = {module: state_id}

    def __enter__(self) -> None:
        self._sls.surrounding.append(self)

    def __exit__(self, *exception: object) -> None:
        self._sls.surrounding.pop()


class _Sls:
    """What a file has declared so far."""

    def __init__(self) -> None:
        self.data: dict[Any, Any] = OrderedDict()
        self.surrounding: list[_Requisite] = []
        self.import_depth = 0  # States at the top level of an imported file do not count.

    def include(self, *names: str) -> None:
        if not self.import_depth:
            self.data.setdefault("include", []).extend(names)

    def declare(self, module: str, function: str, state_id: Any, arguments: dict[str, Any]) -> _Requisite:
        is_extension = isinstance(state_id, _Extended)
        state_id = state_id.state_id if is_extension else state_id
        if not self.import_depth:
            states = self.data.setdefault("extend", OrderedDict()) if is_extension else self.data
            body = states.setdefault(state_id, OrderedDict())
            if f"{module}.{function}" in body:
                raise SaltRenderError(f"The ID '{state_id}' already has a state {module}.{function}")
            body[f"{module}.{function}"] = self._as_list(arguments)
        return _Requisite(self, "require", module, state_id)

    def _as_list(self, arguments: dict[str, Any]) -> list[dict[str, Any]]:
        for key in filter(_REQUISITE.fullmatch, arguments):
            given = arguments[key] if isinstance(arguments[key], (list, tuple)) else [arguments[key]]
            arguments[key] = [item.target if isinstance(item, _Requisite) else item for item in given]
        for requisite in self.surrounding:
            arguments.setdefault(requisite.kind, []).append(requisite.target)
        return [{key: arguments[key]} for key in sorted(arguments)]


class _StateModule:
    """File, Pkg and the rest. Its attributes declare states, and calling it refers to one."""

    def __init__(self, sls: _Sls, module: str) -> None:
        self._sls = sls
        self._module = module

    def __call__(self, id_: Any, requisite: str = "require") -> _Requisite:
        return _Requisite(self._sls, requisite, self._module, id_)

    def __getattr__(self, function: str) -> dunders.Function:
        if f"{self._module}.{function}" not in dunders.states.function_names(self._module, with_unavailable=True):
            raise AttributeError(f"There is no state {self._module}.{function}")
        return lambda id_, **arguments: self._sls.declare(self._module, function, id_, arguments)


class _Map:
    """A subclass takes the attributes of its inner classes that match the grains, then those of a pillar key."""

    def __init_subclass__(cls) -> None:
        cases = [
            (getattr(case, "__grain__", "os_family"), getattr(case, "__match__", name), case)
            for name, case in vars(cls).items()
            if isinstance(case, type) and not name.startswith("_")
        ]
        priority = list(getattr(cls, "priority", ()))
        cases.sort(key=lambda case: priority.index(case[0]) if case[0] in priority else len(priority))
        chosen: dict[str, Any] = {}
        for grain, wanted, case in cases:
            if dunders.salt["grains.get"](grain) == wanted:
                chosen |= {name: value for name, value in vars(case).items() if not name.startswith("_")}
        if pillar_key := getattr(cls, "merge", None):
            chosen |= dunders.salt["pillar.get"](pillar_key) or {}
        for name, value in chosen.items():
            setattr(cls, name, value)


def _as_python(statement: re.Match[str]) -> str:
    """One line for one, so that errors keep their line numbers."""
    if url := statement["whole"]:
        name = os.path.splitext(os.path.basename(url))[0]
        return f"{statement['indent']}globals()[{name!r}] = __salt_import__({url!r})"
    pairs = [(words[0], words[-1]) for words in map(str.split, statement["names"].split(",")) if words]
    return statement["indent"] + "; ".join(
        f"{alias} = __salt_import__({statement['url']!r}, {name!r})" for name, alias in pairs
    )


def _vocabulary(sls: _Sls) -> dict[str, Any]:
    def getter(function: str) -> dunders.Function:
        return lambda *args, **kwargs: dunders.salt[function](*args, **kwargs)

    modules = {name.partition(".")[0] for name in dunders.states.function_names(with_unavailable=True)}
    return {
        **{"".join(map(str.capitalize, module.split("_"))): _StateModule(sls, module) for module in modules},
        **{module: getter(f"{module}.get") for module in ("pillar", "grains", "mine", "config")},
        **dunders.for_module("renderers"),
        "salt": dunders.salt,
        "include": sls.include,
        "extend": _Extended,
        "Map": _Map,
    }


def render(source: TextIO, saltenv: str, sls: str, tmplpath: str, context: dict[str, Any], argline: str = "") -> Any:
    declared = _Sls()
    imported: dict[str, dict[str, Any]] = {}

    def run(path: str, text: str, members: dict[str, Any]) -> None:
        members.update(given)
        rendering.execute(_SALT_IMPORT.sub(_as_python, text), path, members)

    def import_file(url: str, name: str | None = None) -> Any:
        if url not in imported:
            if not (found := rendering.read_source(url, saltenv)):
                raise ImportError(f"Could not find the file '{url}'")
            declared.import_depth += 1
            try:
                run(*found, imported.setdefault(url, {}))
            finally:
                declared.import_depth -= 1
        if name is None:
            return SimpleNamespace(**imported[url])
        if name not in imported[url]:
            raise ImportError(f"'{name}' was not found in '{url}'")
        return imported[url][name]

    given = context | _vocabulary(declared) | {"__sls__": sls, "__env__": saltenv, "__salt_import__": import_file}
    run(tmplpath, source.read(), {})
    return declared.data
