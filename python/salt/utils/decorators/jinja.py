"""Brine's Jinja has a fixed set of filters, tests and globals. A module that adds one loads, and is told so."""

from __future__ import annotations

import logging
from collections.abc import Callable

from brine_host.dunders import Function


def _refusing(kind: str) -> Callable[..., Callable[[Function], Function]]:
    def decorator(name: str | None = None) -> Callable[[Function], Function]:
        def refuse(function: Function) -> Function:
            logging.getLogger(__name__).warning(
                "Brine does not support jinja_%s, so templates cannot use '%s' of %s. Call it through `salt`",
                kind,
                name or function.__name__,
                function.__code__.co_filename,
            )
            return function

        return refuse

    return decorator


jinja_filter = _refusing("filter")
jinja_global = _refusing("global")
jinja_test = _refusing("test")
