"""Merging dicts, and setting keys deep inside them."""

from __future__ import annotations

from typing import Any

from brine_host.dunders import builtin, jinja_filter


def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False) -> Any:
    merged = builtin("slsutil.update", dest, upd, recursive_update, merge_lists)
    if not isinstance(dest, dict):  # Such as __opts__, of which Brine has changed only a copy.
        dest.update({key: merged[key] for key in upd})
    return dest


def merge(obj_a: Any, obj_b: Any, strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False) -> Any:
    return builtin("slsutil.merge", obj_a, obj_b, strategy, renderer, merge_lists)


def merge_recurse(obj_a: Any, obj_b: Any, merge_lists: bool = False) -> Any:
    return merge(obj_a, obj_b, "recurse", merge_lists=merge_lists)


def merge_overwrite(obj_a: Any, obj_b: Any, merge_lists: bool = False) -> Any:
    return merge(obj_a, obj_b, "overwrite", merge_lists=merge_lists)


def merge_list(obj_a: Any, obj_b: Any) -> Any:
    return merge(obj_a, obj_b, "list")


def _in_place(name: str) -> Any:
    def change(in_dict: dict[Any, Any], *args: Any, **kwargs: Any) -> dict[Any, Any]:
        jinja_filter(name)(in_dict, *args, **kwargs)
        return in_dict

    return change


append_dict_key_value = _in_place("append_dict_key_value")
extend_dict_key_value = _in_place("extend_dict_key_value")
set_dict_key_value = _in_place("set_dict_key_value")
update_dict_key_value = _in_place("update_dict_key_value")
