"""Brine's states, by the names of Salt's files. brine_host.imports makes each module."""

from types import ModuleType

from brine_host.imports import submodule


def __getattr__(name: str) -> ModuleType:
    return submodule(__name__, name)
