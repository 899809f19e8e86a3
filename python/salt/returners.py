"""What custom returners use to find their settings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from brine_host import dunders


def _setting(sections: list[str], name: str) -> Any:
    """The first value that is set, written either as `section.name` or under `section`."""
    option = dunders.salt["config.option"]
    for section in sections:
        group = option(section)
        value = group[name] if isinstance(group, Mapping) and name in group else option(f"{section}.{name}")
        if value not in (None, ""):
            return value
    return None


def get_returner_options(
    virtualname: str,
    ret: Mapping[str, Any] | None = None,
    attrs: Mapping[str, str] | None = None,
    *,
    defaults: Mapping[str, Any] | None = None,
    profile_attr: str | None = None,
    profile_attrs: Mapping[str, str] | None = None,
    **_dunders: Any,
) -> dict[str, Any]:
    """A returner's settings. `attrs` maps the keys of the answer to the settings' names."""
    job = ret or {}
    sections = [f"{job['ret_config']}.{virtualname}", virtualname] if job.get("ret_config") else [virtualname]
    options = {key: value for key, value in (defaults or {}).items() if key in (attrs or {})}
    for key, name in (attrs or {}).items():
        if (value := _setting(sections, name)) is not None:
            options[key] = value
    profile = options.get(profile_attr or "")
    if profile and (credentials := dunders.salt["config.option"](profile)):
        options |= {key: credentials.get(f"{virtualname}.{name}") for key, name in (profile_attrs or {}).items()}
    return {**options, **job.get("ret_kwargs", {})}
