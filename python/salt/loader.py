"""Tables of functions. Each is that of the present job."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from brine_host import dunders

_MATCHERS = ("compound", "glob", "grain", "grain_pcre", "ipcidr", "list", "pcre", "pillar", "pillar_pcre")
_MATCHERS_OF_IDS = ("compound", "glob", "list", "pcre")


def minion_mods(opts: Any, *_args: Any, **_kwargs: Any) -> dunders.Functions:
    return dunders.salt


def utils(opts: Any, *_args: Any, **_kwargs: Any) -> dunders.Functions:
    return dunders.utils


def grains(opts: Any, *_args: Any, **_kwargs: Any) -> dict[str, Any]:
    return dunders.grains.copy()


def matchers(opts: Mapping[str, Any], *_args: Any, **_kwargs: Any) -> dict[str, dunders.Function]:
    """They match the id in `opts`, with the grains and pillar of the present job."""
    default_id = opts.get("id")

    def match(kind: str, tgt: Any, opts: Any = None, minion_id: str | None = None, **more: Any) -> Any:
        if kind in _MATCHERS_OF_IDS:
            more["minion_id"] = minion_id or (opts or {}).get("id") or default_id
        return dunders.builtin(f"match.{kind}", tgt, **more)

    return {f"{kind}_match.match": functools.partial(match, kind) for kind in _MATCHERS}
