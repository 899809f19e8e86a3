"""Notices when a module changes a list or dict that it has read from pillar, grains or options, and tells Brine."""

from __future__ import annotations

from typing import Any

from brine_host import link

# Each call compares what it has read with a copy. Beyond this size, that would cost more than the call itself.
MOST_ITEMS = 1000


class _TooLargeError(Exception):
    pass


def _copy(value: Any) -> Any:
    """Shares all but the lists and dicts. None if there are too many items."""
    room = MOST_ITEMS

    def copy(part: Any) -> Any:
        nonlocal room
        if not isinstance(part, (list, dict)):
            return part
        room -= len(part)
        if room < 0:
            raise _TooLargeError
        return {key: copy(item) for key, item in part.items()} if isinstance(part, dict) else list(map(copy, part))

    try:
        return copy(value)
    except _TooLargeError:
        return None


class _Loan:
    def __init__(self, value: Any) -> None:
        self.value = value
        self.original = _copy(value)


# Those of the calls that are under way, by source and key.
_open: dict[tuple[str, Any], _Loan] = {}


def note(source: str, key: Any, value: Any) -> None:
    loan = link.known.get(("loan", source, key))
    if not loan or loan.value is not value:
        loan = link.known["loan", source, key] = _Loan(value)
    if loan.original is not None:
        _open[source, key] = loan


def cancel(source: str, key: Any) -> None:
    _open.pop((source, key), None)


def write_back() -> None:
    for (source, key), loan in list(_open.items()):
        if loan.value != loan.original:
            loan.original = _copy(loan.value)
            link.ask("set", source, key, loan.value)


def end_call() -> None:
    if _open:
        write_back()
        if not link.is_nested():
            _open.clear()
