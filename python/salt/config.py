"""The minion's configuration."""

from __future__ import annotations

import os
from typing import Any

from brine_host import dunders


def minion_config(path: str | None = None) -> dict[str, Any]:
    """A copy of the present job's options. The usual path stands for its file, wherever that is."""
    if path and os.path.abspath(path) not in ("/etc/salt/minion", dunders.opts["conf_file"]):
        raise NotImplementedError(f"Brine's salt.config reads only the config of the running minion, not {path}")
    return dunders.opts.copy()
