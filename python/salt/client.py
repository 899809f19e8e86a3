"""Calls to the minion that runs the module and, from a master, to all minions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from brine_host import dunders

from salt.config import master_config, minion_config


class Caller:
    """Runs functions within the present job, and so with its options whatever `mopts` holds."""

    def __init__(self, c_path: str | None = None, mopts: Any = None) -> None:
        self.opts = minion_config(c_path)
        self.sminion = SimpleNamespace(opts=self.opts, functions=dunders.salt)

    def cmd(self, fun: str, /, *args: Any, **kwargs: Any) -> Any:
        return dunders.salt[fun](*args, **kwargs)

    function = cmd


class LocalClient:
    """Runs functions on minions. It works only on a master."""

    def __init__(self, c_path: str | None = None, mopts: Any = None) -> None:
        self.opts = master_config(c_path)

    def __enter__(self) -> LocalClient:
        return self

    def __exit__(self, *_exception: object) -> None:
        pass

    def cmd(self, tgt: Any, fun: str, arg: Sequence[Any] = (), *more: Any, **options: Any) -> dict[str, Any]:
        """What the minions that answered returned. The arguments are those of the runner salt.execute."""
        returns: dict[str, Any] = dunders.runners["salt.execute"](tgt, fun, list(arg), *more, **options)
        return returns

    def cmd_iter(self, *args: Any, **options: Any) -> Iterator[dict[str, Any]]:
        for minion, returned in self.cmd(*args, **options, full_return=True).items():
            yield {minion: returned}


get_local_client = LocalClient
