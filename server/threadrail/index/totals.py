"""Sums from the index: what was spent, and which files were changed. A fork's copied history costs nothing."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec

from threadrail.index.file import IndexFile
from threadrail.index.writer import docid_at
from threadrail.model import Position

SLOT_MS = 15 * 60_000  # every time zone's day begins at a multiple of this

_DOCS = "session s cross join doc d on d.session = s.number"
_SPENT = "d.tokens is not null and d.is_copy = 0"


class Spending(NamedTuple):
    session_id: str
    model: str | None
    cost: float
    tokens: int
    time: int = 0


class FileTotal(NamedTuple):
    path: str
    additions: int
    deletions: int
    edits: int


class TurnTotal(NamedTuple):
    cost: float = 0
    tokens: int = 0
    additions: int = 0
    deletions: int = 0
    files: int = 0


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
        within = "s.id = ?1 and d.position > ?2 and d.position <= ?3"
        sql = f"""
            select * from
                (select total(d.cost), coalesce(sum(d.tokens), 0) from {_DOCS} where {within} and {_SPENT}),
                (select coalesce(sum(additions), 0), coalesce(sum(deletions), 0), count(distinct path)
                    from {_DOCS} cross join edit using (docid) where {within})
        """
        with self._index.read() as connection:
            return [TurnTotal(*connection.execute(sql, (session_id, *span)).get) for span in spans]
        return [TurnTotal()] * len(spans)

    def files(self, session_id: str) -> list[FileTotal]:
        sql = f"""
            select path, sum(additions), sum(deletions), count(*) from {_DOCS} cross join edit using (docid)
            where s.id = ? group by 1
        """
        return list(map(FileTotal._make, self._rows(sql, session_id)))

    def editing(self, session_id: str, path: str) -> list[str]:
        """The messages that changed a file, in order."""
        sql = f"select d.key from {_DOCS} cross join edit using (docid) where s.id = ? and path = ? order by d.position"
        return [key for (key,) in self._rows(sql, session_id, path)]

    def _rows(self, sql: str, *parameters: Any) -> list[Any]:
        with self._index.read() as connection:
            return connection.execute(sql, parameters).fetchall()
        return []
