"""Calls to runners. They work only on a master."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from brine_host import dunders


class RunnerClient:
    def __init__(self, opts: Any) -> None:
        self.opts = opts

    def cmd(
        self, fun: str, arg: Sequence[Any] = (), *, kwarg: Mapping[str, Any] | None = None, print_event: bool = True
    ) -> Any:
        return dunders.runners[fun](*arg, **(kwarg or {}))
