"""The messages of one session, in order, as they are at one moment."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

import msgspec
from msgspec.structs import replace

from threadrail.domain import unreadable
from threadrail.domain.errors import Refusal
from threadrail.domain.model import Header, Message, Queued, ReportNotice, Session
from threadrail.domain.report import Report
from threadrail_shared.leaf import Position


class SpanDigest(NamedTuple):
    """Consecutive messages, summed up. The digest changes when one of their IDs, positions or stamps does."""

    size: int
    last: Position | None
    digest: str


class MessageLog(ABC):
    """A span is `after` one position and `through` another. Messages behind a staged undo are in no span.

    A negative limit means all.
    """

    start: ClassVar[Position]  # lies before every message

    def __init__(self, session: Session) -> None:
        self.session = session
        self.find_report: Callable[[str], Report | None] = lambda report_id: None  # `Histories` sets it

    @property
    @abstractmethod
    def last(self) -> Position:
        """The position of the last visible message, or `start`."""

    @property
    @abstractmethod
    def stored_version(self) -> str | None:
        """Changes with every write that the program makes to the session. None where it keeps no such record."""

    @abstractmethod
    def position_of(self, message_id: str) -> Position | None:
        """Finds a message, also behind a staged undo."""

    @abstractmethod
    def headers(
        self, after: Position | None = None, through: Position | None = None, *, limit: int, newest: bool = False
    ) -> list[Header]:
        """Lists the first `limit` messages of a span, or its last ones; oldest first either way."""

    @abstractmethod
    def prompts(
        self, after: Position | None = None, through: Position | None = None, *, limit: int, newest: bool = False
    ) -> list[Header]:
        """Like `headers`, for the user's messages alone."""

    @abstractmethod
    def count(self, after: Position | None = None, through: Position | None = None) -> int: ...

    @abstractmethod
    def digest(self, after: Position, through: Position, limit: int) -> SpanDigest:
        """Sums up the first `limit` messages of a span, without reading their bodies."""

    @abstractmethod
    def entries(self, after: Position, through: Position) -> list[tuple[Any, ...]]:
        """Gives the fields of `leaf.Entry` for each message of a span."""

    @abstractmethod
    def first_since(self, time: int) -> Header | None:
        """Finds the earliest message made at `time` or later, else the last one."""

    @abstractmethod
    def read_message(self, header: Header) -> Message:
        """Decodes a message. Callers use `message` instead."""

    @abstractmethod
    def native(self, header: Header) -> dict[str, Any]:
        """Gives a message in the source's own form."""

    @abstractmethod
    def has_received(self, message_id: str) -> bool:
        """Tells whether the program has stored this prompt, even if it is still queued or is hidden by an undo."""

    def queued(self) -> list[Queued]:
        return []

    def count_undone(self) -> int:
        return 0

    def rewound(self) -> list[Header]:
        """Lists messages that are hidden for good, but whose cost the source counts nowhere else."""
        return []

    def stored_bytes(self, header: Header) -> Iterator[bytes]:
        """Gives all that is stored of a message. The log need not stay open."""
        return iter([self.native_json(header)])

    def message(self, header: Header) -> Message:
        """Reads a message, with the whole of each report that it delivers. One that cannot be read becomes a notice."""
        message = unreadable.or_else(lambda: self.read_message(header), lambda: unreadable.stand_in(header))
        for index, part in enumerate(message.parts):
            if isinstance(part, ReportNotice):
                report = self.find_report(part.report_id)
                if report:
                    message.parts[index] = replace(part, whole=report.content)
        return message

    def native_json(self, header: Header) -> bytes:
        """Encodes one message by itself, so that one that is nested too deeply fails no list of them."""
        return unreadable.or_else(
            lambda: msgspec.json.encode(self.native(header)),
            lambda: msgspec.json.encode({"id": header.id, "unreadable": True}),
        )

    def find(self, message_id: str) -> Header | None:
        """Finds a visible message."""
        position = self.position_of(message_id)
        if position is None:
            return None
        for header in self.headers(through=position, limit=1, newest=True):
            if header.id == message_id:
                return header
        return None

    def current(self, header: Header) -> Message | None:
        """Reads a message by a header from an earlier moment, unless it has gone since."""
        if self.position_of(header.id) != header.position:
            return None
        return self.message(header)

    def checked(self, position: Position) -> Position:
        """Refuses a position that a client has sent back, unless it could be one of this log's."""
        if type(position) is not type(self.start) or (isinstance(position, int) and abs(position) >> 62):
            raise foreign_position()
        return position


def foreign_position() -> Refusal:
    return Refusal("invalid", "That position is not one that this server gave for this session.")
