"""Carries exceptions across to Brine and back, with the lines that raised them."""

from __future__ import annotations

import builtins
import os

Frame = tuple[str, int, int, str]
PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

# The last exception that went to Brine, by the message that Brine gives it.
_sent: dict[str, Exception] = {}


def frame_at(path: str, line: int, text: str) -> Frame:
    return path, line, len(text) - len(text.lstrip()) + 1, text.rstrip()


def _is_sites(path: str) -> bool:
    return not (path.startswith((PACKAGE, STANDARD_LIBRARY)) or "/site-packages/" in path or "/dist-packages/" in path)


def describe(error: BaseException) -> tuple[str, str, list[Frame]]:
    """Its name, its message, and the site's own frames from the innermost."""
    import linecache

    frames = []
    step = error.__traceback__
    while step:
        path = step.tb_frame.f_code.co_filename
        if _is_sites(path) and (text := linecache.getline(path, step.tb_lineno or 0)):
            frames.append(frame_at(path, step.tb_lineno, text))
        step = step.tb_next
    name = type(error).__name__
    try:
        message = str(error)
    except Exception:
        message = "(its message cannot be shown)"
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 1, max(error.offset or 1, 1), (error.text or "").rstrip()))
        message = error.msg
    elif isinstance(error, SystemExit):
        message = f"the module called exit({error.code!r})"
    _sent.clear()
    if isinstance(error, Exception):
        _sent[f"{name}: {message}"] = error
    return name, message, getattr(error, "brine_trace", []) + frames[::-1]


def _os_error(message: str) -> OSError:
    """From "[Errno 2] No such file or directory: '/etc/x'", so that it gets its subclass and attributes."""
    number, _, rest = message.removeprefix("[Errno ").partition("] ")
    reason, has_path, path = rest.partition(": '")
    if not number.isdigit():
        return OSError(message)
    return OSError(int(number), reason, path.removesuffix("'")) if has_path else OSError(int(number), reason)


def with_trace(error: Exception, trace: list[Frame]) -> Exception:
    """`trace` holds the places that Python's own traceback lacks."""
    vars(error)["brine_trace"] = trace
    return error


def rebuild(name: str, message: str, trace: list[Frame]) -> Exception:
    import salt.exceptions

    # One that has only passed through Brine keeps its class.
    if original := _sent.get(message):
        return with_trace(original.with_traceback(None), trace)
    if name == "OSError":
        return with_trace(_os_error(message), trace)
    kind = getattr(builtins, name, None) or getattr(salt.exceptions, name, salt.exceptions.SaltRenderError)
    return with_trace(kind(message), trace)
