"""Files of plain Python, whose run() returns the data or the text."""

from __future__ import annotations

import os
from typing import Any, TextIO

from salt.exceptions import SaltRenderError

from brine_host import dunders, faults, rendering


def _run(text: str, path: str, saltenv: str, fallbacks: dict[str, Any], variables: dict[str, Any]) -> Any:
    """The file's own globals win over `fallbacks`. As in Salt, they lose to `variables`."""
    given = dunders.for_module("renderers") | rendering.standard_variables(saltenv) | {"__env__": saltenv} | variables
    members = {"__name__": os.path.basename(path).partition(".")[0], "__file__": path, **fallbacks, **given}
    rendering.execute(text, path, members)
    members.update(given)
    if not callable(members.get("run")):
        place = faults.frame_at(path, 1, text.partition("\n")[0])
        raise faults.with_trace(SaltRenderError("A file for the py renderer must define run()"), [place])
    return members["run"]()


def render(source: TextIO, saltenv: str, sls: str, tmplpath: str, context: dict[str, Any], **more: Any) -> Any:
    fallbacks = {**context, **more, "context": context, "tmplpath": tmplpath}
    return _run(source.read(), tmplpath, saltenv, fallbacks, {"sls": sls, "__sls__": sls})


def render_text(source: TextIO, saltenv: str, tmplpath: str, context: dict[str, Any]) -> str:
    text = _run(source.read(), tmplpath, saltenv, {"context": context}, context)
    if not isinstance(text, (str, bytes)):
        raise SaltRenderError(f"run() in {tmplpath} must return text, not {type(text).__name__}")
    return text.decode() if isinstance(text, bytes) else text
