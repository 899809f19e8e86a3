"""What Brine can ask of Python."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import builtins
import faulthandler
import io
import os
import sys
from collections import OrderedDict
from typing import Any

from brine_host import dunders, imports, link, loader, loans, rendering, states, values

CHANGEABLE = values.CONTAINERS | {OrderedDict}


def _render(function: dunders.Function, data: Any, *args: Any, **kwargs: Any) -> Any:
    """Renderers pass text to each other as a stream."""
    if any(spec.startswith("**") for spec in loader.parameters(function)):
        kwargs["renderers"] = rendering.Renderers()
    result = function(io.StringIO(data) if isinstance(data, str) else data, *args, **kwargs)
    return result.getvalue() if isinstance(result, io.StringIO) else result


def call(address: loader.Address, given: tuple[Any, Any], state: Any) -> tuple[Any, Any, Any]:
    """Returns the result, the arguments if the function changed them, and the retcode that it set."""
    kind, path, provides, name = address
    module, functions = loader.get(kind, path, provides)
    function = functions[name]
    args, kwargs = given
    outer_retcode = dunders.context.pop("retcode", None)
    try:
        if state:
            return states.run(module, name, function, kwargs, state), None, None
        if kind == "renderers":
            return _render(function, *args, **kwargs), None, None
        can_change = not CHANGEABLE.isdisjoint(map(type, (*args, *kwargs.values())))
        before = values.encode(given) if can_change else None
        result = function(*args, **kwargs)
        has_changed = can_change and values.encode(given) != before
        return result, given if has_changed else None, dunders.context.get("retcode")
    finally:
        loans.end_call()
        dunders.context.pop("retcode", None)
        if outer_retcode is not None:
            dunders.context["retcode"] = outer_retcode


def _exit_with_last_words(status: int, leave: Any = os._exit, owner: int = os.getpid()) -> None:
    if os.getpid() == owner:
        faulthandler.dump_traceback(link.LAST_WORDS)
    leave(status)


def main() -> None:
    for descriptor in (link.SOCKET, link.LAST_WORDS):
        os.set_inheritable(descriptor, False)
    faulthandler.enable(link.LAST_WORDS)
    faulthandler.register(_signal.SIGTERM, link.LAST_WORDS, chain=True)
    if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)  # Ctrl-C ends it with Brine, and without a traceback.
    os._exit = _exit_with_last_words  # type: ignore[assignment]
    sys.stdout = sys.stderr  # It is the same file, but this one loses nothing in a crash.
    vars(builtins)["__salt_system_encoding__"] = "utf-8"
    imports.install()
    link.handlers.update(load=loader.load, call=call, use=values.use, forget=loader.forget)
    link.serve()
