"""Sends what modules log to Brine's log, and gives loggers the extra levels that Salt's have."""

from __future__ import annotations

import logging
import sys
from typing import Any

from brine_host import link

LEVELS = {
    "garbage": 1,
    "trace": 5,
    "debug": logging.DEBUG,
    "profile": 15,
    "info": logging.INFO,
    "warning": logging.WARNING,
    "error": logging.ERROR,
    "critical": logging.CRITICAL,
}


class SaltLogger(logging.Logger):
    def garbage(self, *args: Any, **kwargs: Any) -> None:
        self.log(LEVELS["garbage"], *args, **kwargs)

    def trace(self, *args: Any, **kwargs: Any) -> None:
        self.log(LEVELS["trace"], *args, **kwargs)

    def profile(self, *args: Any, **kwargs: Any) -> None:
        self.log(LEVELS["profile"], *args, **kwargs)

    def _log(self, *args: Any, **kwargs: Any) -> None:
        traceback_level = kwargs.pop("exc_info_on_loglevel", None)
        if traceback_level and self.isEnabledFor(traceback_level):
            kwargs["exc_info"] = True
        kwargs.pop("once", None)
        super()._log(*args, **kwargs)


class Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        reached = [name for name, number in LEVELS.items() if number <= record.levelno]
        try:
            link.ask("log", reached[-1] if reached else "garbage", self.format(record))
        except link.ClosedError:
            print(self.format(record), file=sys.stderr)
        except Exception:
            self.handleError(record)  # A faulty format must not fail the module.

    def handle(self, record: logging.LogRecord) -> bool:
        """Takes no lock: the link has its own, and a second would let two threads wait for each other."""
        self.emit(record)
        return True


def install() -> None:
    if any(isinstance(handler, Forwarder) for handler in logging.root.handlers):
        return
    logging.setLoggerClass(SaltLogger)
    logging.root.addHandler(Forwarder())
    logging.root.setLevel(LEVELS.get(link.ask("lowest_log_level", *LEVELS), logging.CRITICAL + 1))
