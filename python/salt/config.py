"""The configuration of the running job."""

from __future__ import annotations

import os
from typing import Any

from brine_host import dunders


def _own_config(role: str, path: str | None) -> dict[str, Any]:
    """A copy of the present job's options. The usual path stands for its file, wherever that is."""
    if path and os.path.abspath(path) not in (f"/etc/salt/{role}", dunders.opts["conf_file"]):
        raise NotImplementedError(f"Brine's salt.config reads only the config of the running {role}, not {path}")
    return dunders.opts.copy()


def minion_config(path: str | None = None) -> dict[str, Any]:
    return _own_config("minion", path)


def master_config(path: str | None = None) -> dict[str, Any]:
    if dunders.opts["__role"] != "master":
        raise NotImplementedError("Brine gives the master's config only to code that the master runs")
    return _own_config("master", path)


client_config = master_config
