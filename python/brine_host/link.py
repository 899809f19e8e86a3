"""Calls between Python and Brine, which nest both ways. src/python/bridge.cpp is the other end."""

from __future__ import annotations

import marshal
import os
from _thread import RLock
from collections.abc import Callable
from typing import Any

from brine_host import faults, values

SOCKET = 3
LAST_WORDS = 4
HEADER_SIZE = 4

handlers: dict[str, Callable[..., Any]] = {}
# What has been read from Brine, for as long as it holds.
known: dict[Any, Any] = {}

_reader = open(SOCKET, "rb", closefd=False)  # noqa: SIM115
_turn = RLock()


def _send(kind: str, body: Any) -> None:
    data = values.encode((kind, body))
    rest = memoryview(len(data).to_bytes(HEADER_SIZE, "little") + data)
    while rest:
        rest = rest[os.write(SOCKET, rest) :]


def _receive() -> tuple[str, Any]:
    header = _reader.read(HEADER_SIZE)
    if not header:
        raise EOFError
    news, message = marshal.loads(_reader.read(int.from_bytes(header, "little")))
    if news:
        known.clear()
        umask, variables = news
        os.umask(umask)
        for name, value in variables.items():
            if value is None:
                os.environb.pop(name, None)
            else:
                os.environb[name] = value
    kind, body = values.decode(message)
    return kind, body


def _answer(operation: str, arguments: list[Any]) -> None:
    try:
        _send("return", handlers[operation](*arguments))
    except BaseException as error:
        _send("raise", faults.describe(error))


def ask(operation: str, *arguments: Any) -> Any:
    """Asks Brine for one of the services in src/python/services.cpp."""
    with _turn:
        _send(operation, arguments)
        while True:
            kind, body = _receive()
            if kind == "return":
                return body
            if kind == "raise":
                raise faults.rebuild(*body)
            _answer(kind, body)


def serve() -> None:
    try:
        while True:
            _answer(*_receive())
    except (EOFError, ConnectionError):
        return
