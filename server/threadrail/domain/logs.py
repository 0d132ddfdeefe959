"""Logs that show where something failed, and never with which values, since those can be prompts and secrets."""

import logging
import sys
import threading
import traceback
from collections.abc import Iterator
from typing import Any

OWN_LOGGERS = ("threadrail", "__main__")

logger = logging.getLogger(__name__)


class ValueFreeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = f"{record.name} reported a problem, in {record.filename}, line {record.lineno}."
        if record.name.startswith(OWN_LOGGERS):  # libraries put values into their messages
            message = record.getMessage()
        lines = [f"{self.formatTime(record)} {record.levelname} {message}\n"]
        if record.exc_info and record.exc_info[1]:
            lines += _frames(record.exc_info[1], set())
        return "".join(lines).rstrip()


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(ValueFreeFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    sys.excepthook = lambda _, error, __: _log_uncaught(error)
    threading.excepthook = lambda hook: _log_uncaught(hook.exc_value)


def _log_uncaught(error: Any) -> None:
    logger.error("An error was not handled.", exc_info=error)


def _frames(error: BaseException, seen: set[int]) -> Iterator[str]:
    """Describes an error, after those that led to it and before those that it holds."""
    if id(error) in seen:
        return
    seen.add(id(error))
    earlier = error.__cause__ or error.__context__
    if earlier:
        yield from _frames(earlier, seen)
    yield "Traceback (most recent call last):\n"
    yield from traceback.format_tb(error.__traceback__)
    yield f"{type(error).__name__}\n"
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _frames(member, seen)
