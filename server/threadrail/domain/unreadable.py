"""Keeps a message that cannot be read or shown from failing the page, export or index that it is part of."""

import logging
from collections.abc import Callable
from typing import TypeVar

import apsw

from threadrail.domain.cancellation import Abandoned
from threadrail.domain.errors import Refusal
from threadrail.domain.model import Header, Message, Notice

T = TypeVar("T")

TITLE = "Threadrail could not show this message"

logger = logging.getLogger(__name__)


def stand_in(header: Header) -> Message:
    return Message(header=header, role="system", parts=[Notice("unreadable", TITLE)])


def or_else(work: Callable[[], T], instead: Callable[[], T]) -> T:
    """Does work on one message, and gives the other result if that message makes it fail."""
    try:
        return work()
    except (Abandoned, Refusal, apsw.Error):  # none of these is the message's fault
        raise
    except Exception:
        logger.exception("A message could not be shown.")
        return instead()


def or_stand_in(convert: Callable[[Message], T], message: Message) -> T:
    """Converts a message, or else a notice that says that it could not be shown."""
    return or_else(lambda: convert(message), lambda: convert(stand_in(message.header)))
