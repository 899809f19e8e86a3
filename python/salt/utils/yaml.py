"""YAML in Salt's dialect. It needs no PyYAML."""

from __future__ import annotations

from types import SimpleNamespace
from typing import IO, Any

from brine_host.dunders import utility

from salt.exceptions import SaltRenderError


class YAMLError(Exception):
    pass


parser = SimpleNamespace(ParserError=YAMLError)
scanner = SimpleNamespace(ScannerError=YAMLError)


def safe_load(stream: Any) -> Any:
    try:
        return utility("load_yaml", stream.read() if hasattr(stream, "read") else stream)
    except SaltRenderError as error:
        raise YAMLError(str(error)) from None


def safe_dump(data: Any, stream: IO[str] | None = None, **options: Any) -> str | None:
    text: str = utility("dump_yaml", data, options)
    if stream is None:
        return text
    stream.write(text)
    return None


load = safe_load
dump = safe_dump
