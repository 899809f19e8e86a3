"""Comparing, searching and converting nested data."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from brine_host.dunders import jinja_filter, utility

compare_dicts = jinja_filter("compare_dicts")
compare_lists = jinja_filter("compare_lists")
exactly_n = jinja_filter("exactly_n_true")
exactly_one = jinja_filter("exactly_one_true")
flatten = jinja_filter("flatten")
is_iter = jinja_filter("is_iter")
is_list = jinja_filter("is_list")
json_query = jinja_filter("json_query")
mysql_to_dict = jinja_filter("mysql_to_dict")
sorted_ignorecase = jinja_filter("sorted_ignorecase")
traverse_dict_and_list = traverse_dict = jinja_filter("traverse")


def is_true(value: Any = None) -> bool:
    return bool(utility("is_true", value))


def subdict_match(
    data: Any, expr: str, delimiter: str = ":", regex_match: bool = False, exact_match: bool = False
) -> bool:
    return bool(utility("subdict_match", data, expr, delimiter, regex_match, exact_match))


def is_dictlist(data: Any) -> bool:
    return isinstance(data, list) and all(isinstance(item, dict) and len(item) == 1 for item in data)


def repack_dictlist(
    data: Any,
    strict: bool = False,
    recurse: bool = False,
    key_cb: Callable[[Any], Any] | None = None,
    val_cb: Callable[[Any, Any], Any] | None = None,
) -> dict[Any, Any]:
    """A list of names and one-entry dicts, as one dict. Anything else gives an empty one."""
    items = utility("load_yaml", data) if isinstance(data, str) else data
    if not isinstance(items, list):
        return {}
    packed = {}
    for item in items:
        if isinstance(item, (str, int, float)):
            key, value = item, None
        elif not is_dictlist([item]):
            return {}
        else:
            [(key, value)] = item.items()
            if recurse and is_dictlist(value):
                value = repack_dictlist(value, recurse=True)
            elif strict and is_dictlist(value):
                return {}
            elif val_cb:
                value = val_cb(key, value)
        packed[key_cb(key) if key_cb else key] = value
    return packed


def stringify(data: Iterable[Any]) -> list[str]:
    return [str(item) for item in data]


def _converter(kind: type, method: str) -> Callable[..., Any]:
    def convert_all(
        data: Any,
        encoding: str | None = None,
        errors: str = "strict",
        keep: bool = False,
        *,
        preserve_dict_class: bool = False,
        preserve_tuples: bool = False,
        to_str: bool = False,
    ) -> Any:
        """With `keep`, text that cannot be converted stays as it is. `to_str` meant something only in Python 2."""

        def convert(value: Any) -> Any:
            if isinstance(value, Mapping):
                is_ordered = preserve_dict_class and isinstance(value, OrderedDict)
                return (OrderedDict if is_ordered else dict)(map(convert, value.items()))
            if isinstance(value, (list, tuple)):
                return (tuple if preserve_tuples and isinstance(value, tuple) else list)(map(convert, value))
            try:
                return getattr(value, method)(encoding or "utf-8", errors) if isinstance(value, kind) else value
            except UnicodeError:
                if keep:
                    return value
                raise

        return convert(data)

    return convert_all


decode = decode_dict = decode_list = _converter(bytes, "decode")
encode = encode_dict = encode_list = _converter(str, "encode")
