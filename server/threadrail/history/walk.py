"""Reads many messages, in bounded memory and in transactions that each last only a moment."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from msgspec.structs import replace

from threadrail.domain.cancellation import stop_if_abandoned
from threadrail.domain.log import MessageLog
from threadrail.domain.model import Header, Message
from threadrail.history.histories import Histories
from threadrail_shared.leaf import Position

T = TypeVar("T")

BATCH_MESSAGES = 200
BATCH_BYTES = 4 << 20


def batches(
    histories: Histories,
    session_id: str,
    read: Callable[[MessageLog, Header], T],
    after: Position | None = None,
    through: Position | None = None,
    *,
    with_undone: bool = False,
) -> Iterator[list[T]]:
    """Reads a span in batches. What is appended after the first is left out, so that a running session has an end."""
    while True:
        stop_if_abandoned()
        batch, room = [], BATCH_BYTES
        with histories.open(session_id, with_undone=with_undone) as log:
            through = log.last if through is None else through
            for header in log.headers(after, through, limit=BATCH_MESSAGES):
                batch.append(read(log, header))
                after, room = header.position, room - header.size
                if room < 0:
                    break
        if not batch:
            return
        yield batch


def read_without_text(log: MessageLog, header: Header) -> Message:
    """A message as far as it bears on files, small enough to hold thousands."""
    message = log.message(header)
    tools = [
        replace(tool, input={}, output="", task="", changes=tuple(replace(change, patch="") for change in tool.changes))
        for tool in message.tools
    ]
    return replace(message, parts=list(tools))
