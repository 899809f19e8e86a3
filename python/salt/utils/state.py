from typing import Any


def gen_tag(low: dict[str, Any]) -> str:
    """The key under which a state's result is kept."""
    return "_|-".join(str(low[key]) for key in ("state", "__id__", "name", "fun"))
