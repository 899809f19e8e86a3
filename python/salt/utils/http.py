"""Requests, made by Brine."""

from __future__ import annotations

from typing import Any

from brine_host import dunders


def query(url: str, *args: Any, **options: Any) -> Any:
    """As the execution function http.query."""
    if isinstance(options.get("opts"), dunders.Data):
        del options["opts"]  # They are the default.
    return dunders.builtin("http.query", url, *args, **options)
