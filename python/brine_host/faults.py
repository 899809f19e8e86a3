"""Carries exceptions across to Brine and back, with the lines that raised them."""

from __future__ import annotations

import builtins
import os
from typing import Any

Frame = tuple[str, int, int, str]
PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def _frame(path: str, line: int) -> Frame:
    import linecache

    text = linecache.getline(path, line).rstrip()
    return path, line, len(text) - len(text.lstrip()) + 1, text


def describe(error: BaseException) -> tuple[str, str, list[Frame]]:
    """Its name, its message, and the site's own frames from the innermost."""
    frames = []
    step = error.__traceback__
    while step:
        path = step.tb_frame.f_code.co_filename
        if not path.startswith((PACKAGE, STANDARD_LIBRARY, "<")):
            frames.append(_frame(path, step.tb_lineno))
        step = step.tb_next
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 1, max(error.offset or 1, 1), (error.text or "").rstrip()))
        message = error.msg
    elif isinstance(error, SystemExit):
        message = f"the module called exit({error.code!r})"
    return type(error).__name__, message, getattr(error, "brine_trace", []) + frames[::-1]


def rebuild(name: str, message: str, trace: list[Frame]) -> Exception:
    import salt.exceptions

    kind = getattr(builtins, name, None) or getattr(salt.exceptions, name, salt.exceptions.SaltRenderError)
    error: Any = kind(message)
    error.brine_trace = trace
    assert isinstance(error, Exception)
    return error
