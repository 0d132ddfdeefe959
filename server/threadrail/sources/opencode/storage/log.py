"""What the message tables of both generations have in common."""

import hashlib
import zlib
from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar

from threadrail.domain.cancellation import stop_if_abandoned
from threadrail.domain.log import MessageLog, SpanDigest
from threadrail.domain.model import MAX_MESSAGE_BYTES, Header, Session
from threadrail.sources.opencode.storage.database import Connection
from threadrail_shared.leaf import Position

Parameters = dict[str, Any]

MINUTE = "cast(m.time_created / 60000 as integer)"


class SqlLog(MessageLog):
    """A session's messages inside one read transaction.

    Subclasses give the SQL for their tables, in which the message row is `m`.
    """

    _end: ClassVar[Position]
    _is_prompt: ClassVar[str]
    _table: ClassVar[str]
    _position: ClassVar[str]
    _order: ClassVar[tuple[str, ...]]
    _span: ClassVar[str]

    def __init__(self, connection: Connection, session: Session) -> None:
        super().__init__(session)
        self._connection = connection

    @abstractmethod
    def _stamp(self) -> str:
        """SQL for `Header.stamp`: the update times of a row and its parts, a dash, and their bytes."""

    @abstractmethod
    def _bounds(self, after: Position, through: Position) -> Parameters: ...

    @cached_property
    def last(self) -> Position:
        boundary = self.position_of(self.session.undo_message_id) if self.session.undo_message_id else None
        if boundary is None:
            sql = f"select {self._position} from {self._table} m where session_id = :session {self._sorted(True)}"
            found: Position | None = self._connection.value(f"{sql} limit 1", self._parameters())
            return self.start if found is None else found
        if self.session.undo_part_id:
            return boundary
        earlier = self._select(self._position, self._parameters() | self._bounds(self.start, boundary), 2, True)
        positions: list[Position] = [position for (position,) in earlier]
        return positions[1] if len(positions) > 1 else self.start

    @cached_property
    def stored_version(self) -> str | None:
        """Builds on OpenCode's count of the session's events. Imported 1.x sessions have none."""
        if "event_sequence" not in self._connection.columns:
            return None
        sql = "select seq from event_sequence where aggregate_id = :session"
        count = self._connection.value(sql, self._parameters())
        if count is None:
            return None
        session = self.session
        # OpenCode moves a session to another project without an event.
        scope = zlib.crc32(repr((session.directory, session.project_id, session.workspace_id)).encode())
        return f"{session.created}.{count}.{self.last}.{scope:x}.{session.undo}"

    def headers(
        self, after: Position | None = None, through: Position | None = None, *, limit: int, newest: bool = False
    ) -> list[Header]:
        return self._headers(self._visible(after, through), limit, newest)

    def digest(self, after: Position, through: Position, limit: int) -> SpanDigest:
        stop_if_abandoned()
        rows = self._query(f"m.id, {self._position} as position, {self._stamp()} as stamp", False)
        size, last, joined = self._connection.value(
            f"select count(*), max(position), cast(group_concat(id || ' ' || position || ' ' || stamp) as blob)"
            f" from ({rows})",
            self._visible(after, through) | {"limit": limit},
        )
        return SpanDigest(size, last, hashlib.sha1(joined or b"").hexdigest()[:20])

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
        return self._headers(self._visible(after, through), limit, newest, self._is_prompt)

    def first_since(self, time: int) -> Header | None:
        sql = f"select id from {self._table} where session_id = :session and time_created >= :time"
        found = self._connection.value(f"{sql} order by time_created, id limit 1", self._parameters() | {"time": time})
        return (found and self.find(found)) or next(iter(self.headers(limit=1, newest=True)), None)

    def _parameters(self) -> Parameters:
        return {"session": self.session.stored_id, "max_bytes": MAX_MESSAGE_BYTES}

    def _visible(self, after: Position | None, through: Position | None) -> Parameters:
        end = self.last if through is None else min(through, self.last)
        return self._parameters() | self._bounds(self.start if after is None else after, end)

    def position_of(self, message_id: str) -> Position | None:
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


def bounded(column: str) -> str:
    """SQL for a row's bytes, or NULL past the budget. SQLite knows the length without reading the value."""
    return f"iif(octet_length({column}) <= :max_bytes, cast({column} as blob), null)"


def stamp_with_parts(parts: str) -> str:
    return f"""(
        select (m.time_updated + coalesce(sum(p.time_updated), 0))
            || '-' || (octet_length(m.data) + coalesce(sum(octet_length(p.data)), 0))
        from {parts}
    )"""
