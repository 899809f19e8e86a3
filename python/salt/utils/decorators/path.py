"""Decorators for functions that need a program."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from brine_host.dunders import Function

from salt.exceptions import CommandNotFoundError
from salt.utils import path


def _needing(programs: list[str], message: str) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            if not path.which_bin(programs):
                raise CommandNotFoundError(message)
            return function(*args, **kwargs)

        return checked

    return decorate


def which(exe: str) -> Callable[[Function], Function]:
    return _needing([exe], f"The '{exe}' binary was not found in $PATH.")


def which_bin(exes: list[str]) -> Callable[[Function], Function]:
    return _needing(exes, f"None of provided binaries({exes}) were found in $PATH.")
