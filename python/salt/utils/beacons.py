"""A beacon's settings, which come as a list of mappings."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from typing import Any


def list_to_dict(config: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    return {key: value for item in config for key, value in item.items()}


def remove_hidden_options(config: Iterable[Mapping[str, Any]], whitelist: Container[str]) -> list[Mapping[str, Any]]:
    """Without the settings whose names start with an underscore, unless they are listed."""
    return [item for item in config if all(not key.startswith("_") or key in whitelist for key in item)]
