"""What the renderers share."""

from __future__ import annotations

import io
import linecache
from collections.abc import Mapping
from typing import Any

from brine_host import dunders, link


def standard_variables(saltenv: str) -> dict[str, Any]:
    """What every template can read."""
    return {
        "salt": dunders.salt,
        "grains": dunders.grains,
        "pillar": dunders.pillar,
        "opts": dunders.opts,
        "saltenv": saltenv,
    }


def execute(text: str, path: str, members: dict[str, Any]) -> None:
    """Runs Python source, which may be in no file, so that errors can show its lines."""
    text = text.removeprefix("\N{BYTE ORDER MARK}")
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    exec(compile(text, path, "exec", dont_inherit=True), members)


def read_source(url: str, saltenv: str) -> tuple[str, str] | None:
    """The path and the text of a salt:// file. While pillar is compiled, it is one of the pillar tree."""
    found: tuple[str, str] | None = link.ask("read_source", saltenv, url)
    return found


def run_pipe(pipe: str, text: str, path: str, variables: Mapping[str, Any], saltenv: str) -> Any:
    """Runs text through renderers such as "jinja|yaml", whatever its own first line names."""
    if text.startswith("#!") and not text.startswith("#!/"):
        text = "##" + text[2:]
    return link.ask("render", pipe, text, path, variables, saltenv)


class Renderers:
    """The argument `renderers`, by which one renderer calls another."""

    def __getitem__(self, name: str) -> dunders.Function:
        def render(data: Any, saltenv: str = "base", sls: str = "", argline: str = "", **more: Any) -> Any:
            text = data.read() if hasattr(data, "read") else data
            if not isinstance(text, str):
                return dunders.Functions("renderers")[f"{name}.render"](data, saltenv, sls, argline=argline, **more)
            variables = {"sls": sls, **(more.get("context") or {})}
            path = more.get("tmplpath") or "<string>"
            result = run_pipe(f"{name} {argline}".strip(), text, path, variables, saltenv)
            return io.StringIO(result) if isinstance(result, str) else result

        return render
