"""Sums from the index: what was spent, and which files were changed. A fork's copied history costs nothing."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec

from threadrail.index.file import IndexFile
from threadrail.index.writer import docid_at
from threadrail_shared.leaf import Position

SLOT_MS = 15 * 60_000  # every time zone's day begins at a multiple of this

_DOCS = "session s cross join doc d on d.session = s.number"
_SPENT = "d.tokens is not null and d.is_copy = 0"


class Spending(NamedTuple):
    session_id: str
    model: str | None
    cost: float
    tokens: int
    time: int = 0


class Edit(NamedTuple):
    """One change to one file. Its names are relative to the session's folder."""

    message_id: str
    position: Position
    path: str
    old_path: str
    additions: int
    deletions: int | None  # None where the call replaced a file without saying what it held


class TurnTotal(NamedTuple):
    cost: float = 0
    tokens: int = 0


class Totals:
    def __init__(self, index: IndexFile) -> None:
        self._index = index

    def of_sessions(self, session_ids: Collection[str]) -> list[Spending]:
        sql = f"""
            select s.id, d.model, total(d.cost), sum(d.tokens) from {_DOCS}
            where s.id in (select value from json_each(?)) and {_SPENT} group by 1, 2
        """
        return [Spending(*row) for row in self._rows(sql, msgspec.json.encode(list(session_ids)).decode())]

    def over_time(self, since: int) -> list[Spending]:
        sql = f"""
            select (select id from session where number = d.session), d.model,
                total(d.cost), sum(d.tokens), min(d.created)
            from doc d where d.docid >= ? and d.created >= ? and {_SPENT} group by d.created / ?, d.session, d.model
        """
        return [Spending(*row) for row in self._rows(sql, docid_at(since), since, SLOT_MS)]

    def of_turns(self, session_id: str, spans: Sequence[tuple[Position, Position]]) -> list[TurnTotal]:
        sql = f"""
            select total(d.cost), coalesce(sum(d.tokens), 0) from {_DOCS}
            where s.id = ? and d.position > ? and d.position <= ? and {_SPENT}
        """
        with self._index.read() as connection:
            return [TurnTotal(*connection.execute(sql, (session_id, *span)).get) for span in spans]
        return [TurnTotal()] * len(spans)

    def edits(self, session_id: str, after: Position, through: Position) -> list[Edit]:
        """Lists a span's edits as the tool calls tell them, in order."""
        sql = f"""
            select d.key, d.position, path, old_path, additions, deletions from {_DOCS} cross join edit e using (docid)
            where s.id = ? and d.position > ? and d.position <= ? order by d.position, e.number
        """
        return list(map(Edit._make, self._rows(sql, session_id, after, through)))

    def steps_with_snapshots(self, session_id: str, after: Position, through: Position) -> list[str]:
        """The messages that changed files according to the agent's own snapshots, newest first."""
        sql = f"""
            select d.key from {_DOCS} cross join snapshot_step using (docid)
            where s.id = ? and d.position > ? and d.position <= ? order by d.position desc
        """
        return [key for (key,) in self._rows(sql, session_id, after, through)]

    def _rows(self, sql: str, *parameters: Any) -> list[Any]:
        with self._index.read() as connection:
            return connection.execute(sql, parameters).fetchall()
        return []
