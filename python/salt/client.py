"""Calls to the minion that runs the module."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from brine_host import dunders

from salt.config import minion_config


class Caller:
    """Runs functions within the present job, and so with its options whatever `mopts` holds."""

    def __init__(self, c_path: str | None = None, mopts: Any = None) -> None:
        self.opts = minion_config(c_path)
        self.sminion = SimpleNamespace(opts=self.opts, functions=dunders.salt)

    def cmd(self, fun: str, /, *args: Any, **kwargs: Any) -> Any:
        return dunders.salt[fun](*args, **kwargs)

    function = cmd
