"""Sums from the index: what was spent, and which files were changed. A fork's copied history costs nothing."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from threadrail.domain.model import Session
from threadrail.index.file import IndexFile
from threadrail.index.writer import docid_at
from threadrail_shared.leaf import Position

SLOT_MS = 15 * 60_000  # every time zone's day begins at a multiple of this
WITHOUT_MESSAGE = "Titles and removed messages"  # in place of a model
ROUNDING_DOLLARS = 1e-6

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

    def of_sessions(self, sessions: Collection[Session]) -> list[Spending]:
        """Sums up by model, with what a source has counted beyond the messages that it still has."""
        sql = f"""
            select d.is_copy, s.id, d.model, total(d.cost), sum(d.tokens) from {_DOCS}
            where s.id in (select value from json_each(?)) and d.tokens is not null group by 2, 1, 3
        """
        own: defaultdict[str, list[Spending]] = defaultdict(list)
        copied: defaultdict[str, list[Spending]] = defaultdict(list)
        for is_copy, *fields in self._rows(sql, msgspec.json.encode([each.id for each in sessions]).decode()):
            spending = Spending(*fields)
            (copied if is_copy else own)[spending.session_id].append(spending)
        rests = filter(None, (_rest(session, own[session.id], copied[session.id]) for session in sessions))
        return [*chain.from_iterable(own.values()), *rests]

    def over_time(self, since: int, sessions: Collection[Session]) -> list[Spending]:
        """What no message accounts for is dated by the start of its session."""
        begun = self.of_sessions([session for session in sessions if session.created >= since])
        return self._messages_over_time(since) + [each for each in begun if each.model == WITHOUT_MESSAGE]

    def _messages_over_time(self, since: int) -> list[Spending]:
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


def _rest(session: Session, own: list[Spending], copied: list[Spending]) -> Spending | None:
    """Some programs count a fork's copied messages in its total, and others do not."""
    for counted in (own + copied, own):
        cost = session.cost - sum(each.cost for each in counted)
        tokens = session.tokens - sum(each.tokens for each in counted)
        if cost > ROUNDING_DOLLARS:
            return Spending(session.id, WITHOUT_MESSAGE, cost, max(0, tokens), session.created)
        if cost > -ROUNDING_DOLLARS:
            break
    return None
