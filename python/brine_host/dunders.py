"""The globals that a module is given: views of Brine's data and functions."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any

from brine_host import link, loans, values

Function = Callable[..., Any]

context: dict[str, Any] = {}


def _recall(*request: Any) -> Any:
    if request not in link.known:
        answer = link.ask(*request)
        link.known[request] = answer
        return answer
    return link.known[request]


class Data(MutableMapping[Any, Any]):
    """Grains, pillar and the like. Only the keys that are read cross over."""

    def __init__(self, source: str) -> None:
        self._source = source

    def value(self) -> dict[Any, Any]:
        whole: dict[Any, Any] = _recall("all", self._source)
        return whole

    def __getitem__(self, key: Any) -> Any:
        if self._source == "opts" and key in ("grains", "pillar"):
            return Data(key)
        found = link.known.get(("get", self._source, key))
        if found is None:
            is_here = ("all", self._source) in link.known
            found = [self.value()[key]] if is_here else _recall("get", self._source, key)
        if not found:
            raise KeyError(key)
        if self._source in ("grains", "pillar", "opts") and isinstance(found[0], (list, dict)):
            loans.note(self._source, key, found[0])
        return found[0]

    def __setitem__(self, key: Any, value: Any) -> None:
        loans.cancel(self._source, key)
        link.ask("set", self._source, key, value)
        self._forget(key)

    def __delitem__(self, key: Any) -> None:
        loans.cancel(self._source, key)
        link.ask("set", self._source, key)
        self._forget(key)

    def _forget(self, key: Any) -> None:
        link.known.pop(("get", self._source, key), None)
        link.known.pop(("all", self._source), None)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.value())

    def __len__(self) -> int:
        return len(self.value())

    def __repr__(self) -> str:
        return repr(self.value())

    def copy(self) -> dict[Any, Any]:
        return dict(self.value())

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[Any, Any]:
        import copy

        return copy.deepcopy(self.value(), memo)


class LowState(Sequence[Any]):
    def __getitem__(self, index: Any) -> Any:
        return _recall("all", "lowstate")[index]

    def __len__(self) -> int:
        return len(_recall("all", "lowstate"))


def native(kind: str, name: str, *, pass_over_site: bool = False) -> Function:
    """One of Brine's own functions. Unless `pass_over_site` is set, a module of the site may stand in for it."""

    def call(*args: Any, **kwargs: Any) -> Any:
        loans.write_back()
        umask = os.umask(0o077)
        os.umask(umask)
        result, changed, retcode = link.ask("call", kind, name, args, kwargs, pass_over_site, umask)
        if changed:
            values.copy_changes((args, kwargs), changed)
        if retcode or "retcode" in context:
            context["retcode"] = retcode
        return result

    call.__name__ = name.partition(".")[2]
    return call


class Functions(Mapping[str, Function]):
    """__salt__ and its kin."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(_recall("locate", self._kind, name))

    def __getitem__(self, name: str) -> Function:
        address = isinstance(name, str) and _recall("locate", self._kind, name)
        if not address:
            return self._missing(name)
        if address is True:
            return native(self._kind, name)
        from brine_host import loader  # It imports this module.

        return loader.find(address)

    def _missing(self, name: str) -> Function:
        raise KeyError(link.ask("why_missing", self._kind, str(name)))

    def __getattr__(self, module: str) -> Any:
        if module.startswith("_"):
            raise AttributeError(module)
        return _Module(self, module)

    def __iter__(self) -> Iterator[str]:
        return iter(self.function_names())

    def __len__(self) -> int:
        return len(self.function_names())

    def function_names(self, module: str = "", *, with_unavailable: bool = False) -> list[str]:
        return list(_recall("names", self._kind, module, with_unavailable))

    def value(self) -> Functions:
        return self


class _Module:
    """Allows __salt__.cmd.run for __salt__["cmd.run"]."""

    def __init__(self, functions: Functions, name: str) -> None:
        self._functions = functions
        self._name = name

    def __getattr__(self, function: str) -> Function:
        try:
            return self._functions[f"{self._name}.{function}"]
        except KeyError as error:
            raise AttributeError(*error.args) from None


class Package:
    """The functions of a part of the `salt` package, by names such as "yaml.serialize"."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getitem__(self, name: str) -> Function:
        import importlib

        module, _, attribute = name.partition(".")
        try:
            function: Function = getattr(importlib.import_module(f"{self._name}.{module}"), attribute)
        except (ImportError, AttributeError) as error:
            raise KeyError(str(error)) from None
        return function

    def __contains__(self, name: str) -> bool:
        try:
            return callable(self[name])
        except KeyError:
            return False


class Utils(Functions):
    """The site's _utils, and behind them salt.utils."""

    def _missing(self, name: str) -> Function:
        return Package("salt.utils")[name]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or str(name) in Package("salt.utils")


salt = Functions("modules")
runners = Functions("runners")
states = Functions("states")
utils = Utils("utils")
opts = Data("opts")
grains = Data("grains")
pillar = Data("pillar")
low = Data("low")


def builtin(function: str, /, *args: Any, **kwargs: Any) -> Any:
    """Calls one of Brine's execution functions, whatever the site has in its place."""
    return native("modules", function, pass_over_site=True)(*args, **kwargs)


def utility(function: str, *args: Any) -> Any:
    """Calls one of the functions in src/plugins/python_utils.cpp."""
    return native("utils", f"brine.{function}", pass_over_site=True)(*args)


def jinja_filter(name: str) -> Function:
    return lambda *args, **kwargs: utility("filter", name, args, kwargs)


def for_module(kind: str) -> dict[str, Any]:
    names: dict[str, Any] = {
        "__salt__": salt,
        "__states__": states,
        "__utils__": utils,
        "__opts__": opts,
        "__grains__": grains,
        "__pillar__": pillar,
        "__context__": context,
        "__serializers__": Package("salt.serializers"),
        "__proxy__": {},
        "__ret__": Functions("returners"),
    }
    if kind == "runners":
        names["__salt__"] = runners
    if kind == "states":
        names |= {"__low__": low, "__lowstate__": LowState(), "__running__": Data("running"), "__instance_id__": "1"}
    return names
