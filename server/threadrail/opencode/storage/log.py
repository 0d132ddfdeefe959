"""The messages of one session, in order, inside one read transaction."""

import hashlib
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import msgspec

from threadrail.cancellation import stop_if_abandoned
from threadrail.domain import unreadable
from threadrail.errors import Refusal
from threadrail.model import MAX_MESSAGE_BYTES, Header, Message, Position, Queued, Session
from threadrail.opencode.storage.database import Connection

Parameters = dict[str, Any]


class Run(NamedTuple):
    """Consecutive messages, summed up."""

    size: int
    last: Position | None
    digest: str


class MessageLog(ABC):
    """A span is `after` a position and `through` another. Rows behind a staged undo are in no span.

    Subclasses give the SQL for their tables, in which the message row is `m`.
    """

    start: ClassVar[Position]  # lies before every message
    _end: ClassVar[Position]
    _is_prompt: ClassVar[str]
    _table: ClassVar[str]
    _position: ClassVar[str]
    _order: ClassVar[tuple[str, ...]]
    _span: ClassVar[str]

    def __init__(self, connection: Connection, session: Session) -> None:
        self.session = session
        self._connection = connection

    @abstractmethod
    def entries(self, after: Position, through: Position) -> list[tuple[Any, ...]]:
        """The fields of `leaf.Entry` for each message, without decoding any body."""

    def message(self, header: Header) -> Message:
        return unreadable.or_else(lambda: self._message(header), lambda: unreadable.stand_in(header))

    @abstractmethod
    def _message(self, header: Header) -> Message: ...

    @abstractmethod
    def native(self, header: Header) -> dict[str, Any]:
        """The message as OpenCode's own API gives it."""

    def native_json(self, header: Header) -> bytes:
        """Encodes one message by itself, so that one that is nested too deeply fails no list of them."""
        return unreadable.or_else(
            lambda: msgspec.json.encode(self.native(header)),
            lambda: msgspec.json.encode({"id": header.id, "unreadable": True}),
        )

    @abstractmethod
    def has_received(self, message_id: str) -> bool:
        """Whether the agent has stored this prompt, even if it is still queued or is hidden by an undo."""

    def queued(self) -> list[Queued]:
        return []

    @abstractmethod
    def _stamp(self) -> str:
        """SQL for `Header.stamp`: the update times of a row and its parts, a dash, and their bytes."""

    @abstractmethod
    def _bounds(self, after: Position, through: Position) -> Parameters: ...

    @cached_property
    def last(self) -> Position:
        """The position of the last visible message, or `start`."""
        boundary = self.session.undo_message_id and self._stored_position(self.session.undo_message_id)
        if boundary is None or boundary == "":
            sql = f"select {self._position} from {self._table} m where session_id = :session {self._sorted(True)}"
            found = self._connection.value(f"{sql} limit 1", self._parameters())
            return self.start if found is None else found
        if self.session.undo_part_id:
            return boundary
        earlier = self._select(self._position, self._parameters() | self._bounds(self.start, boundary), 2, True)
        positions: list[Position] = [position for (position,) in earlier]
        return positions[1] if len(positions) > 1 else self.start

    @cached_property
    def counter(self) -> str | None:
        """Changes with every write that OpenCode makes to the session. Imported 1.x sessions have none."""
        if "event_sequence" not in self._connection.columns:
            return None
        count = self._connection.value(
            "select seq from event_sequence where aggregate_id = :session", self._parameters()
        )
        return None if count is None else f"{self.session.created}.{count}.{self.last}.{self.session.undo}"

    def checked(self, position: Position) -> Position:
        """For a position that a client sent back."""
        if type(position) is not type(self.start) or (isinstance(position, int) and abs(position) >> 62):
            raise foreign_position()
        return position

    def find(self, message_id: str) -> Header | None:
        position = self._stored_position(message_id)
        found = [] if position is None else self.headers(through=position, limit=1, newest=True)
        return found[0] if found and found[0].id == message_id else None

    def current(self, header: Header) -> Message | None:
        """For a header from an earlier transaction, whose message may have gone since."""
        return self.message(header) if self._stored_position(header.id) == header.position else None

    def headers(
        self, after: Position | None = None, through: Position | None = None, *, limit: int, newest: bool = False
    ) -> list[Header]:
        """The first `limit` of a span, or its last; oldest first either way."""
        return self._headers(self._visible(after, through), limit, newest)

    def run(self, after: Position, through: Position, limit: int) -> Run:
        stop_if_abandoned()
        rows = self._query(f"m.id, {self._position} as position, {self._stamp()} as stamp", False)
        size, last, joined = self._connection.value(
            f"select count(*), max(position), cast(group_concat(id || ' ' || position || ' ' || stamp) as blob)"
            f" from ({rows})",
            self._visible(after, through) | {"limit": limit},
        )
        return Run(size, last, hashlib.sha1(joined or b"").hexdigest()[:20])

    def count(self, after: Position | None = None, through: Position | None = None) -> int:
        sql = f"select count(*) from {self._table} m where m.session_id = :session and {self._span}"
        return int(self._connection.value(sql, self._visible(after, through)))

    def count_undone(self) -> int:
        if not self.session.undo:
            return 0
        sql = f"select count(*) from {self._table} m where m.session_id = :session and {self._span}"
        return int(self._connection.value(sql, self._parameters() | self._bounds(self.last, self._end)))

    def prompts(
        self, after: Position | None = None, through: Position | None = None, *, limit: int, newest: bool = False
    ) -> list[Header]:
        """Like `headers`, for the user's messages alone."""
        return self._headers(self._visible(after, through), limit, newest, self._is_prompt)

    def first_since(self, time: int) -> Header | None:
        """The earliest message made at `time` or later, else the last one."""
        sql = f"select id from {self._table} where session_id = :session and time_created >= :time"
        found = self._connection.value(f"{sql} order by time_created, id limit 1", self._parameters() | {"time": time})
        return (found and self.find(found)) or next(iter(self.headers(limit=1, newest=True)), None)

    def _parameters(self) -> Parameters:
        return {"session": self.session.stored_id, "max_bytes": MAX_MESSAGE_BYTES}

    def _visible(self, after: Position | None, through: Position | None) -> Parameters:
        end = self.last if through is None else min(through, self.last)
        return self._parameters() | self._bounds(self.start if after is None else after, end)

    def _stored_position(self, message_id: str) -> Position | None:
        sql = f"select {self._position} from {self._table} m where id = :id and session_id = :session"
        position: Position | None = self._connection.value(sql, self._parameters() | {"id": message_id})
        return position

    def _sorted(self, newest: bool) -> str:
        return "order by " + ", ".join(f"m.{column} desc" if newest else f"m.{column}" for column in self._order)

    def _query(self, columns: str, newest: bool, condition: str = "1") -> str:
        source = f"{self._table} m where m.session_id = :session and {self._span} and {condition}"
        return f"select {columns} from {source} {self._sorted(newest)} limit :limit"

    def _select(self, columns: str, parameters: Parameters, limit: int = -1, newest: bool = False) -> Any:
        return self._connection.rows(self._query(columns, newest), parameters | {"limit": limit})

    def _headers(self, span: Parameters, limit: int, newest: bool, condition: str = "1") -> list[Header]:
        sql = self._query(f"m.id, {self._position}, {self._stamp()}", newest, condition)
        found = list(map(Header._make, self._connection.rows(sql, span | {"limit": limit})))
        return found[::-1] if newest else found


def foreign_position() -> Refusal:
    return Refusal("invalid", "That position is not one that this server gave for this session.")


def bounded(column: str) -> str:
    """SQL for a row's bytes, or NULL past the budget. SQLite knows the length without reading the value."""
    return f"iif(octet_length({column}) <= :max_bytes, cast({column} as blob), null)"


def stamp_with_parts(parts: str) -> str:
    return f"""(
        select (m.time_updated + coalesce(sum(p.time_updated), 0))
            || '-' || (octet_length(m.data) + coalesce(sum(octet_length(p.data)), 0))
        from {parts}
    )"""
