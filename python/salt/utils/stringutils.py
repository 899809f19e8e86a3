"""Text."""

from __future__ import annotations

from typing import Any

from brine_host.dunders import jinja_filter

camel_to_snake_case = jinja_filter("to_snake_case")
check_whitelist_blacklist = jinja_filter("check_whitelist_blacklist")
contains_whitespace = jinja_filter("contains_whitespace")
human_to_bytes = jinja_filter("human_to_bytes")
is_hex = jinja_filter("is_hex")
random = jinja_filter("random_str")
snake_to_camel_case = jinja_filter("to_camelcase")
to_num = jinja_filter("to_num")


def _require_text(value: Any) -> None:
    if not isinstance(value, (str, bytes, bytearray)):
        raise TypeError(f"expected str, bytes, or bytearray not {type(value)}")


def to_bytes(s: str | bytes, encoding: str | None = None, errors: str = "strict") -> bytes:
    _require_text(s)
    return s.encode(encoding or "utf-8", errors) if isinstance(s, str) else bytes(s)


def to_str(s: str | bytes, encoding: str | None = None, errors: str = "strict", normalize: bool = False) -> str:
    _require_text(s)
    text = s if isinstance(s, str) else s.decode(encoding or "utf-8", errors)
    if not normalize:
        return text
    import unicodedata

    return unicodedata.normalize("NFC", text)


to_unicode = to_str


def is_quoted(value: Any) -> str:
    """The quote around it, or nothing."""
    return value[0] if isinstance(value, str) and value.startswith(("'", '"')) and value.endswith(value[0]) else ""


def dequote(value: Any) -> Any:
    return value[1:-1] if is_quoted(value) else value


def expr_match(line: str, expr: str) -> bool:
    """By a glob, or by a regular expression for the whole line."""
    return bool(check_whitelist_blacklist(line, [expr]))
