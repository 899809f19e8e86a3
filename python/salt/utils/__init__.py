"""Helpers for modules. They are also behind __utils__."""

from types import ModuleType

from brine_host.imports import submodule


def __getattr__(name: str) -> ModuleType:
    return submodule(__name__, name)
