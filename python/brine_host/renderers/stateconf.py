"""SLS files with settings at their head, IDs that are local to the file, and a state that stands for its end."""

from __future__ import annotations

import getopt
import os
import re
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any, NamedTuple

from salt.exceptions import SaltRenderError

from brine_host import dunders, faults, rendering

_USAGE = "Usage: #!stateconf [-Gosp] [DATA_RENDERER [OPTIONS] . TEMPLATE_RENDERER [OPTIONS]]"
_DEFAULTS = {
    "end_marker": r"#\s*-+\s*end of state config\s*-+",
    "start_state": ".start",
    "goal_state": ".goal",
    "state_func": "stateconf.set",
}
_WAITING = ("require", "watch", "listen", "onchanges", "onfail")
_AWAITED = tuple(f"{kind}_in" for kind in _WAITING)
_REQUISITES = (*_WAITING, *_AWAITED, "use", "use_in")


def _option(name: str) -> str:
    return str(dunders.opts.get(f"stateconf_{name}", _DEFAULTS[name]))


class _State(NamedTuple):
    id: Any
    module: str
    arguments: list[Any]

    def given(self) -> dict[str, Any]:
        return {key: value for item in self.arguments if isinstance(item, dict) for key, value in item.items()}

    def references(self, kinds: tuple[str, ...]) -> Iterator[dict[str, Any]]:
        for kind, items in self.given().items():
            if kind in kinds and isinstance(items, list):
                yield from (item for item in items if isinstance(item, dict))

    def reference(self) -> dict[str, Any]:
        return {self.module: self.id}


def _states(data: dict[Any, Any]) -> list[_State]:
    """What is malformed is passed over here. The compiler reports it."""
    return [
        _State(state_id, key.partition(".")[0], arguments)
        for state_id, body in data.items()
        if isinstance(body, dict) and state_id != "extend" and not str(state_id).startswith("__")
        for key, arguments in body.items()
        if isinstance(key, str) and isinstance(arguments, list)
    ]


def _is_local(name: Any) -> bool:
    return isinstance(name, str) and name.startswith(".")


def _full_sls(name: str, sls: str) -> str:
    """From a.b, ".c" is a.c and "..c" is c."""
    rest = name.lstrip(".")
    kept = sls.count(".") + 1 - (len(name) - len(rest))
    if kept < 0:
        raise SaltRenderError(f"The relative name '{name}' goes beyond the top of the tree")
    return ".".join([*sls.split(".")[:kept], rest])


def _full_id(name: Any, sls: str) -> Any:
    """In a.b, ".x" is a.b::x and ".c::x" is a.c::x."""
    if not _is_local(name):
        return name
    return _full_sls(name, sls) if "::" in name else "::".join(_full_sls(name, f"{sls}.").rsplit(".", 1))


def _resolve_includes(data: dict[Any, Any], sls: str, saltenv: str) -> None:
    for position, item in enumerate(data.get("include") or ()):
        for environment, name in item.items() if isinstance(item, dict) else [(saltenv, item)]:
            if _is_local(name):
                data["include"][position] = {environment: _full_sls(name, sls)}
    for item in data.get("exclude") or ():
        if isinstance(item, dict) and _is_local(item.get("sls")):
            item["sls"] = _full_sls(item["sls"], sls)


def _chain(states: list[_State]) -> None:
    """Makes each state require the one before it."""
    positions = {(state.module, str(state.id)): position for position, state in enumerate(states)}
    for position, state in enumerate(states):
        if "names" in state.given():
            raise SaltRenderError(f"State '{state.id}' has `names`, which cannot be ordered by stateconf -o")
        for kinds, direction in ((_WAITING, 1), (_AWAITED, -1)):
            for module, name in (pair for reference in state.references(kinds) for pair in reference.items()):
                if (positions.get((module, str(name)), position) - position) * direction > 0:
                    raise SaltRenderError(f"The requisite of '{state.id}' on '{name}' goes against the file's order")
        if position > 0:
            if "require" not in state.given():
                state.arguments.append({"require": []})
            state.given()["require"].insert(0, states[position - 1].reference())


def _add_marker(data: dict[Any, Any], option: str, requisite: str, states: list[_State]) -> None:
    if (state_id := _option(option)) in data:
        raise SaltRenderError(f"The ID '{state_id}' is taken, but stateconf needs it for its {option}")
    data[state_id] = {_option("state_func"): [{requisite: [state.reference() for state in states]}]}


def _with_full_ids(data: dict[Any, Any], sls: str) -> dict[Any, Any]:
    """As in Salt, the states with local IDs come after the others."""
    for state in _states(data):
        for reference in state.references(_REQUISITES):
            reference.update({module: _full_id(name, sls) for module, name in reference.items()})
        holds_settings = state.module == _option("state_func").partition(".")[0]
        if _is_local(state.id) and not holds_settings and "name" not in state.given():
            state.arguments.insert(0, {"name": state.id[1:]})
    renamed: dict[Any, Any] = OrderedDict()
    for state_id in sorted(data, key=_is_local):
        if (full_id := _full_id(state_id, sls)) in renamed:
            raise SaltRenderError(f"The ID '{state_id}' stands for '{full_id}', which is already taken")
        renamed[full_id] = data[state_id]
    return renamed


class _Settings:
    """Those of every file so far, by full ID. An includer is rendered first, so its `extend` can override them."""

    def __init__(self) -> None:
        self._declared: dict[str, dict[str, Any]] = {}
        self._extended: dict[str, dict[str, Any]] = {}

    def note(self, data: dict[Any, Any]) -> None:
        for table, states in ((self._declared, data), (self._extended, data.get("extend") or {})):
            for state in _states(states):
                if state.module == _option("state_func").partition(".")[0]:
                    table.setdefault(str(state.id), {}).update(state.given())

    def seen_from(self, sls: str) -> dict[str, Any]:
        return {
            state_id.removeprefix(f"{sls}::"): settings | self._extended.get(state_id, {})
            for state_id, settings in self._declared.items()
        }


def _rewrite(data: Any, sls: str, saltenv: str, flags: set[str]) -> dict[Any, Any]:
    if not isinstance(data, dict):
        raise SaltRenderError(f"SLS {sls} does not render to a dictionary")
    data.update({state_id: {body: []} for state_id, body in data.items() if isinstance(body, str)})
    _resolve_includes(data, sls, saltenv)
    if "-o" in flags:
        _chain(_states(data))
    if "-s" in flags and _states(data):
        _add_marker(data, "start_state", "require_in", _states(data)[:1])
    if "-G" not in flags:
        _add_marker(data, "goal_state", "require", _states(data))
    if isinstance(data.get("extend"), dict):
        data["extend"] = _with_full_ids(data["extend"], sls)
    return _with_full_ids(data, sls)


def _parse(argline: str) -> tuple[set[str], str]:
    """The flags, and the pipe of renderers."""
    try:
        flags, words = getopt.getopt(argline.split(), "Gosp")
    except getopt.GetoptError as error:
        raise SaltRenderError(f"{error}. {_USAGE}") from None
    data_renderer, _, template_renderer = (" ".join(words) or "yaml . jinja").partition(" . ")
    if not template_renderer:
        raise SaltRenderError(_USAGE)
    # Mappings always keep their order, which is all that yaml's -o asks for.
    pipe = f"{template_renderer}|{data_renderer.replace('yaml -o', 'yaml')}".replace("\\.", ".")
    return {flag for flag, _ in flags}, pipe


def _render(source: Any, saltenv: str, sls: str, path: str, context: dict[str, Any], argline: str) -> Any:
    flags, pipe = _parse(argline)
    settings = dunders.context.setdefault("stateconf.settings", _Settings())
    if "-p" not in flags:
        text = source.read()
        variables = context | {"sls_dir": os.path.dirname(sls.replace(".", "/")) or sls or "."}
        if marker := re.search(_option("end_marker"), text):
            head = rendering.run_pipe(pipe, text[: marker.start()], path, variables, saltenv)
            settings.note(_rewrite(head, sls, saltenv, {"-G"}))
        source = rendering.run_pipe(pipe, text, path, variables | settings.seen_from(sls), saltenv)
    data = _rewrite(source, sls, saltenv, flags)
    settings.note(data)
    return data


def render(source: Any, saltenv: str, sls: str, tmplpath: str, context: dict[str, Any], argline: str = "") -> Any:
    try:
        return _render(source, saltenv, sls, tmplpath, context, argline)
    except SaltRenderError as error:
        place = faults.frame_at(tmplpath, 1, f"#!stateconf {argline}")
        raise faults.with_trace(error, getattr(error, "brine_trace", None) or [place]) from None
