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
FEW_SESSIONS = 20
ROUNDING_DOLLARS = 1e-6

_DOCS = "session s cross join doc d on d.session = s.number"
_SPENT = "d.tokens is not null and d.is_counted"
_SUMS = "total(d.cost), total(d.tokens), max(d.is_estimate), total(d.tokens) filter (where d.cost is null)"
_KINDS = "total(d.input), total(d.output), total(d.reasoning), total(d.cache_read), total(d.cache_write)"


class Spending(NamedTuple):
    session_id: str
    model: str | None
    cost: float
    tokens: float
    estimated: bool = False
    unpriced: float = 0  # the tokens that the cost leaves out
    time: int = 0
    kinds: Sequence[float] = ()  # as in `Usage`, where they were asked for


class Edit(NamedTuple):
    """One change to one file. Its names are relative to the session's folder."""

    message_id: str
    position: Position
    path: str
    old_path: str
    additions: int
    deletions: int | None  # None where the call replaced a file without saying what it held


class Totals:
    def __init__(self, index: IndexFile) -> None:
        self._index = index

    def of_sessions(self, sessions: Collection[Session], *, by_kind: bool = False) -> list[Spending]:
        """Sums up by model, with what a source has counted beyond the messages that it still has."""
        sql = f"""
            select d.is_counted, s.id, d.model, {_SUMS}, 0 {f", {_KINDS}" if by_kind else ""} from {_DOCS}
            where s.id in (select value from json_each(?)) and d.tokens is not null group by 2, 1, 3
        """
        own: defaultdict[str, list[Spending]] = defaultdict(list)
        copied: defaultdict[str, list[Spending]] = defaultdict(list)
        for is_counted, *fields in self._rows(sql, _ids(sessions)):
            spending = _spending(fields)
            (own if is_counted else copied)[spending.session_id].append(spending)
        rests = filter(None, (_rest(session, own[session.id], copied[session.id]) for session in sessions))
        return [*chain.from_iterable(own.values()), *rests]

    def costs(self, sessions: Collection[Session]) -> dict[str, float]:
        costs: defaultdict[str, float] = defaultdict(float)
        for each in self.of_sessions(sessions) if sessions else ():
            costs[each.session_id] += each.cost
        return costs

    def over_time(
        self, since: int, until: int, sessions: Collection[Session], *, by_kind: bool = False
    ) -> list[Spending]:
        """Sums up by quarter of an hour. What no message accounts for is dated by the start of its session."""
        rows = _DOCS if len(sessions) <= FEW_SESSIONS else "doc d cross join session s on s.number = d.session"
        sql = f"""
            select s.id, d.model, {_SUMS}, min(d.created) {f", {_KINDS}" if by_kind else ""} from {rows}
            where d.docid >= ? and d.created >= ? and d.created < ? and {_SPENT}
                and s.id in (select value from json_each(?))
            group by d.created / {SLOT_MS}, d.session, d.model
        """
        spent = map(_spending, self._rows(sql, docid_at(since), since, until, _ids(sessions)))
        with_totals = [each for each in sessions if each.spent and since <= each.created < until]
        rests = (each for each in self.of_sessions(with_totals, by_kind=by_kind) if each.model == WITHOUT_MESSAGE)
        return [*spent, *rests]

    def of_turns(self, session_id: str, spans: Sequence[tuple[Position, Position]]) -> list[Spending]:
        sql = (
            f"select ?1, null, {_SUMS} from {_DOCS} where s.id = ?1 and d.position > ? and d.position <= ? and {_SPENT}"
        )
        with self._index.read() as connection:
            return [Spending(*connection.execute(sql, (session_id, *span)).get) for span in spans]
        return [Spending(session_id, None, 0, 0)] * len(spans)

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


def _ids(sessions: Collection[Session]) -> str:
    return msgspec.json.encode([each.id for each in sessions]).decode()


def _spending(row: Sequence[Any]) -> Spending:
    return Spending._make((*row[:7], row[7:]))


def _rest(session: Session, own: list[Spending], copied: list[Spending]) -> Spending | None:
    """Some programs count a fork's copied messages in its total, and others do not."""
    total = session.spent
    if total is None:
        return None
    for counted in (own + copied, own):
        cost = session.cost - sum(each.cost for each in counted)
        tokens = total.tokens - sum(each.tokens for each in counted)
        if cost > ROUNDING_DOLLARS:
            columns = zip(total.kinds, *(each.kinds for each in counted if each.kinds), strict=True)
            kinds = [max(0, whole - sum(parts)) for whole, *parts in columns]
            return Spending(session.id, WITHOUT_MESSAGE, cost, max(0, tokens), time=session.created, kinds=kinds)
        if cost > -ROUNDING_DOLLARS:
            break
    return None
