"""Formats in which data is read and written."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from brine_host.dunders import builtin
from brine_host.imports import submodule

from salt.exceptions import SaltException, SaltRenderError


class SerializationError(SaltException):
    pass


class DeserializationError(SaltRenderError, RuntimeError):
    pass


class _Format:
    def __init__(self, name: str) -> None:
        self._name = name

    def serialize(self, obj: Any, **options: Any) -> Any:
        try:
            return builtin("slsutil.serialize", self._name, obj, **options)
        except (SaltException, TypeError, ValueError) as error:
            raise SerializationError(error) from None

    def deserialize(self, stream_or_string: Any, **options: Any) -> Any:
        text = stream_or_string.read() if hasattr(stream_or_string, "read") else stream_or_string
        try:
            return builtin(
                "slsutil.deserialize", self._name, text.decode() if isinstance(text, bytes) else text, **options
            )
        except (SaltException, ValueError) as error:
            raise DeserializationError(error) from None


def __getattr__(name: str) -> ModuleType:
    return submodule(__name__, name)
