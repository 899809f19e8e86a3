"""What modules written for Salt import. It is Brine's own, and has none of Salt's code."""

from types import ModuleType

from brine_host.imports import submodule


def __getattr__(name: str) -> ModuleType:
    return submodule(__name__, name)
