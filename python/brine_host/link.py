"""Calls between Python and Brine, which nest both ways. src/python/bridge.cpp is the other end."""

from __future__ import annotations

import marshal
import os
import posix
import select
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from brine_host import faults, values

SOCKET = 3
LAST_WORDS = 4
HEADER_SIZE = 4
QUESTION, RETURN, RAISE = b"?", b"=", b"!"
# A question may use this many frames beyond the recursion limit, which so never cuts an exchange in half.
SPARE_FRAMES = 50

handlers: dict[str, Callable[..., Any]] = {}
# What has been read from Brine, for as long as it holds.
known: dict[Any, Any] = {}


class ClosedError(RuntimeError):
    """Brine cannot be reached from here."""


class _Spinner:
    """Waits a moment for the socket without sleeping. Interpreter::is_readable_soon does the same, and says why."""

    SECONDS = 200e-6
    MOST_PENALTY = 255

    def __init__(self) -> None:
        self._socket = select.poll()
        self._socket.register(SOCKET, select.POLLIN)
        self._to_skip = self._penalty = 0

    def wait(self) -> None:
        if self._to_skip:
            self._to_skip -= 1
            return
        deadline = time.monotonic() + self.SECONDS
        while not self._socket.poll(0):
            if time.monotonic() > deadline:
                self._to_skip = self._penalty = min(2 * self._penalty + 1, self.MOST_PENALTY)
                return
        self._penalty = 0


class _Link:
    """A thread holds `turn` whenever it is not running the site's code, so a module's threads may ask too."""

    def __init__(self) -> None:
        self.turn = threading.Condition()
        self._reader = open(SOCKET, "rb", closefd=False)  # noqa: SIM115
        self._spinner = _Spinner()
        self._is_open = True
        self.open_questions = 0
        self._environment = dict(posix.environ)  # os.environ keeps posix.environ up to date.

    def close(self) -> None:
        self._is_open = False

    def leave_to_parent(self) -> None:
        self.turn = threading.Condition()
        if self._is_open:
            self._is_open = False
            os.close(SOCKET)

    def ask(self, question: Any) -> Any:
        if not self._is_open:
            raise ClosedError("Brine cannot be called from a forked process, or after the job has ended")
        self._send(QUESTION, self._encode(question))
        self.open_questions += 1
        try:
            while True:
                kind, body = self.receive()
                if kind == "return":
                    return body
                if kind == "raise":
                    raise faults.rebuild(*body)
                self.answer(kind, body)
        finally:
            self.open_questions -= 1
            self.turn.notify_all()

    def answer(self, operation: str, arguments: list[Any]) -> None:
        level = self.open_questions
        self.turn.release()
        try:
            kind, message = RETURN, self._encode(handlers[operation](*arguments))
        except BaseException as error:
            kind, message = RAISE, self._encode(faults.describe(error))
        self.turn.acquire()
        # Brine takes answers in the reverse order of its requests, whichever threads they fell to.
        while self.open_questions > level:
            self.turn.wait()
        self._send(kind, message)

    def receive(self) -> tuple[str, Any]:
        self._spinner.wait()
        header = self._reader.read(HEADER_SIZE)
        if not header:
            raise EOFError
        news, kind, has_marks, body = marshal.loads(self._reader.read(int.from_bytes(header, "little")))
        if news:
            self._take_news(*news)
        return kind, values.decode(body, has_marks)

    def _encode(self, body: Any) -> bytes:
        return values.encode((self._changed_variables(), body))

    def _send(self, kind: bytes, message: bytes) -> None:
        whole = (len(kind) + len(message)).to_bytes(HEADER_SIZE, "little") + kind + message
        sent = os.write(SOCKET, whole)
        while sent < len(whole):
            sent += os.write(SOCKET, memoryview(whole)[sent:])

    def _take_news(self, umask: int | None, variables: dict[bytes, bytes | None]) -> None:
        known.clear()
        if umask is not None:
            os.umask(umask)
        for name, value in variables.items():
            for table in (os.environb, self._environment):
                if value is None:
                    table.pop(name, None)
                else:
                    table[name] = value

    def _changed_variables(self) -> dict[bytes, bytes | None] | None:
        if posix.environ == self._environment:
            return None
        before, now = self._environment, dict(posix.environ)
        self._environment = now
        return {name: now.get(name) for name in before.keys() | now.keys() if before.get(name) != now.get(name)}


_link = _Link()
os.register_at_fork(after_in_child=_link.leave_to_parent)


def ask(operation: str, *arguments: Any) -> Any:
    """Asks Brine for one of the services in src/python/services.cpp."""
    with _link.turn:
        sys.setrecursionlimit(sys.getrecursionlimit() + SPARE_FRAMES)
        try:
            return _link.ask((operation, arguments))
        finally:
            sys.setrecursionlimit(sys.getrecursionlimit() - SPARE_FRAMES)


def is_nested() -> bool:
    """Whether Brine's present request serves a question from Python."""
    return _link.open_questions > 0


def serve() -> None:
    with _link.turn:
        try:
            while True:
                _link.answer(*_link.receive())
        except (EOFError, OSError):
            _link.close()
