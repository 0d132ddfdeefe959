"""Chooses a bounded run of messages, at a cost that does not depend on where it lies."""

from typing import Any, Literal, NamedTuple

import msgspec

from threadrail.domain.cancellation import stop_if_abandoned
from threadrail.domain.errors import Refusal
from threadrail.domain.log import MessageLog
from threadrail.domain.model import MAX_MESSAGE_BYTES, Header
from threadrail.domain.wire import Identifier, Wire
from threadrail_shared.leaf import Position

WINDOW_MESSAGES = 200
OVERLAP_MESSAGES = 16
AROUND_PREDECESSORS = 80
MAX_WINDOW_BYTES = 24 << 20

_PREDECESSORS = {
    "around": AROUND_PREDECESSORS,
    "before": WINDOW_MESSAGES - OVERLAP_MESSAGES,
    "after": OVERLAP_MESSAGES - 1,
}


class Target(Wire, omit_defaults=True):
    kind: Literal["around", "before", "after", "oldest", "latest"]
    message_id: Identifier | None = None

    def __post_init__(self) -> None:
        if self.kind in _PREDECESSORS and self.message_id is None:
            raise ValueError(f"A target of kind {self.kind!r} needs a messageID")


class Window(NamedTuple):
    headers: list[Header]
    has_older: bool
    has_newer: bool

    @property
    def older(self) -> Target | None:
        return Target("before", self.headers[0].id) if self.has_older else None

    @property
    def newer(self) -> Target | None:
        return Target("after", self.headers[-1].id) if self.has_newer else None


def window_at(log: MessageLog, target: Target) -> Window:
    if target.kind == "latest":
        return last_messages(log, WINDOW_MESSAGES)
    if target.message_id is None or target.kind == "oldest":
        return window_between(log, None, None, WINDOW_MESSAGES)
    predecessors = _PREDECESSORS[target.kind]
    return window_around(log, target.message_id, predecessors, WINDOW_MESSAGES - predecessors - 1)


def last_messages(log: MessageLog, count: int) -> Window:
    found = log.headers(limit=count + 1, newest=True)
    return Window(found[-count:], len(found) > count, False)


def window_around(log: MessageLog, message_id: str, predecessors: int, successors: int) -> Window:
    position = anchor(log, message_id).position
    before = log.headers(through=position, limit=predecessors + 2, newest=True)
    after = log.headers(after=position, limit=successors + 1)
    headers = before[-predecessors - 1 :] + after[:successors]
    return Window(headers, len(before) > predecessors + 1, len(after) > successors)


def window_between(log: MessageLog, first: Position | None, last: Position | None, limit: int) -> Window:
    """Gives the window between two positions, which are included and need not exist. None is the session's own end."""
    edge = [] if first is None else log.headers(through=log.checked(first), limit=2, newest=True)
    earlier = [header for header in edge if header.position != first]
    after = earlier[-1].position if earlier else None
    headers = log.headers(after, None if last is None else log.checked(last), limit=limit)
    return Window(headers, bool(headers and earlier), bool(headers) and headers[-1].position != log.last)


def anchor(log: MessageLog, message_id: str) -> Header:
    """Finds a message that a request has named, and refuses the request if it is gone."""
    header = log.find(message_id)
    if header is None:
        raise Refusal("anchor_missing", "That message is no longer in this session. It was deleted or undone.")
    return header


def native_messages(log: MessageLog, headers: list[Header]) -> list[Any]:
    """Gives the messages already encoded, which keeps that work off the event loop."""
    for header in headers:
        if header.size > MAX_MESSAGE_BYTES:
            raise Refusal("too_large", f"Message {header.id} is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB.")
    if sum(header.size for header in headers) > MAX_WINDOW_BYTES:
        raise Refusal("too_large", f"This window is over the limit of {MAX_WINDOW_BYTES >> 20} MiB.")
    messages = []
    for header in headers:
        stop_if_abandoned()
        messages.append(msgspec.Raw(log.native_json(header)))
    return messages
