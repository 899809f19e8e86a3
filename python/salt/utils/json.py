"""The standard library's JSON, except that text beyond ASCII is not escaped."""

from __future__ import annotations

import json
from json import load, loads
from typing import IO, Any

__all__ = ["dump", "dumps", "find_json", "load", "loads"]


def dumps(obj: Any, **options: Any) -> str:
    return json.dumps(obj, **{"ensure_ascii": False, **options})


def dump(obj: Any, fp: IO[str], **options: Any) -> None:
    fp.write(dumps(obj, **options))


def find_json(raw: str) -> Any:
    """The first object or array that starts a line of the text."""
    offset = 0
    for line in raw.splitlines(keepends=True):
        if line.lstrip().startswith(("{", "[")):
            try:
                return json.JSONDecoder().raw_decode(raw, offset + len(line) - len(line.lstrip()))[0]
            except ValueError:
                pass
        offset += len(line)
    raise ValueError("The text holds no JSON")
