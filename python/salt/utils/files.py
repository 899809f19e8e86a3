"""Opening, making and removing files."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import IO, Any

from brine_host.dunders import builtin, jinja_filter

TEMPFILE_PREFIX = "__salt.tmp."

is_binary = jinja_filter("is_bin_file")
is_empty = jinja_filter("is_empty")
is_text = jinja_filter("is_text_file")
list_files = jinja_filter("list_files")


def fopen(file: Any, mode: str = "r", *args: Any, binary: bool = False, **options: Any) -> IO[Any]:
    """Text is UTF-8 whatever the locale, and its line ends stay as they are."""
    if binary and "b" not in mode:
        mode = mode.replace("t", "") + "b"
    if "b" not in mode and len(args) < 2:
        options = {"encoding": "utf-8", **options, "newline": options.get("newline") or ""}
    return open(file, mode, *args, **options)  # noqa: SIM115


@contextlib.contextmanager
def flopen(file: Any, mode: str = "r", **options: Any) -> Iterator[IO[Any]]:
    """With a lock: shared for reading, else exclusive. A file is emptied only once the lock is held."""
    import fcntl

    def keep_contents(path: str, flags: int) -> int:
        return os.open(path, flags & ~os.O_TRUNC, 0o666)

    with fopen(file, mode, opener=keep_contents, **options) as stream:
        fcntl.flock(stream, fcntl.LOCK_EX if stream.writable() else fcntl.LOCK_SH)
        if "w" in mode:
            stream.truncate()
        yield stream


@contextlib.contextmanager
def fpopen(*args: Any, uid: int = -1, gid: int = -1, mode: int | None = None, **options: Any) -> Iterator[IO[Any]]:
    """With an owner and permissions, which are set before anything is written."""
    with fopen(*args, **options) as stream:
        if (uid, gid) != (-1, -1):
            os.fchown(stream.fileno(), uid, gid)
        if mode is not None:
            os.fchmod(stream.fileno(), mode)
        yield stream


def get_umask() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


@contextlib.contextmanager
def set_umask(mask: int | None) -> Iterator[None]:
    outer = get_umask() if mask is None else os.umask(mask)
    try:
        yield
    finally:
        os.umask(outer)


def mkstemp(*args: Any, close_fd: bool = True, **options: Any) -> Any:
    """The path of a new file, or its descriptor and path if it is to stay open."""
    import tempfile

    descriptor, path = tempfile.mkstemp(*args, **{"prefix": TEMPFILE_PREFIX, **options})
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def safe_rm(tgt: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(tgt)


def rm_rf(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        builtin("file.remove", os.path.abspath(path))
    else:
        os.remove(path)


def normalize_mode(mode: Any) -> Any:
    return builtin("config.manage_mode", mode)
