"""Reads many messages, in bounded memory and in transactions that each last only a moment."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from threadrail.cancellation import stop_if_abandoned
from threadrail.model import Header, Position
from threadrail.opencode.storage.log import MessageLog
from threadrail.opencode.storage.store import Store

T = TypeVar("T")

BATCH_MESSAGES = 200
BATCH_BYTES = 4 << 20


def batches(
    store: Store,
    session_id: str,
    read: Callable[[MessageLog, Header], T],
    after: Position | None = None,
    through: Position | None = None,
) -> Iterator[list[T]]:
    """What is appended after the first batch is left out, so that a running session has an end."""
    while True:
        stop_if_abandoned()
        batch, room = [], BATCH_BYTES
        with store.open(session_id) as log:
            through = log.last if through is None else through
            for header in log.headers(after, through, limit=BATCH_MESSAGES):
                batch.append(read(log, header))
                after, room = header.position, room - header.size
                if room < 0:
                    break
        if not batch:
            return
        yield batch
