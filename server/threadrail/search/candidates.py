"""Asks the index for its newest matches, a bounded batch at a time."""

import struct
from collections.abc import Collection
from typing import NamedTuple

import apsw
import msgspec
from sqlite_fts4 import rank_bm25

from threadrail.search.query import Query

NEWEST = 1 << 60

_IN_SESSIONS = "and s.id in (select value from json_each(:sessions))"
_NOT_IN_SESSIONS = "and s.id not in (select value from json_each(:skipped))"
_COLUMNS = "d.docid, s.id, d.key, d.position is not null, d.stamp, d.created"
# Of the copies of a message, the original stands for all; if that is gone, the oldest fork's.
_NOT_FOLDED = """
    and not (d.is_copy and exists (
        select 1 from doc o join session s on s.number = o.session
        where o.content_id = d.content_id and (o.is_copy, o.docid) < (d.is_copy, d.docid) {}
    ))
"""
_ANY_RARITY = struct.pack("II", 1, 1)
_SPAN = "select min(docid), max(docid) from session join doc on session = number where id = ?"


class Candidate(NamedTuple):
    docid: int
    session_id: str
    key: str
    is_message: bool
    stamp: str
    created: int
    score: float = 0  # the lower, the better


class Scope(NamedTuple):
    sessions: Collection[str] | None = None  # None stands for all
    skipped: Collection[str] = ()  # it may grow between batches


def newest_matches(
    connection: apsw.Connection, query: Query, scope: Scope, upper: int, count: int, *, scored: bool
) -> list[Candidate]:
    """Lists those with a docid of at most `upper`."""
    # How rare a phrase is cannot order the hits of that phrase alone, and finding out takes reading all of them.
    layout, rarity = "pcnalx", b""
    if len(query.wanted) + len(query.excluded) <= 1:
        layout, rarity = "pcnaly", _ANY_RARITY
    sql = f"""
        select {_COLUMNS}, {f"matchinfo(words, '{layout}')" if scored else "null"}
        from words cross join doc d on d.docid = words.docid cross join session s on s.number = d.session
        where words match :expression and words.docid between :lower and :upper and {_conditions(scope)}
        order by words.docid desc limit :count
    """
    rows = connection.execute(sql, _parameters(connection, query, scope, upper) | {"count": count})
    return [Candidate._make((*fields, rank_bm25(info + rarity) if info else 0)) for *fields, info in rows]


def newest_docids(connection: apsw.Connection, query: Query, scope: Scope, count: int) -> list[int]:
    """Lists matches quickly, without asking which are live, in time or in scope."""
    sql = """
        select json_group_array(docid) from (
            select docid from words where words match :expression and docid between :lower and :upper
            order by docid desc limit :count
        )
    """
    found = connection.execute(sql, _parameters(connection, query, scope, NEWEST) | {"count": count}).get
    return msgspec.json.decode(found, type=list[int])


def candidates_among(
    connection: apsw.Connection, query: Query, scope: Scope, docids: list[int], count: int
) -> list[Candidate]:
    """Keeps the first documents of a list that are live, in the query's time and in scope."""
    sql = f"""
        select {_COLUMNS} from json_each(:docids) j cross join doc d on d.docid = j.value
        cross join session s on s.number = d.session where {_conditions(scope)} limit :count
    """
    parameters = _parameters(connection, query, scope, NEWEST) | {"docids": _json(docids), "count": count}
    return [Candidate(*row) for row in connection.execute(sql, parameters)]


def _conditions(scope: Scope) -> str:
    within = "" if scope.sessions is None else _IN_SESSIONS
    skipping = _NOT_IN_SESSIONS if scope.skipped else ""
    return f"d.created >= :after and d.created < :before {within} {skipping} {_NOT_FOLDED.format(within)}"


def _parameters(connection: apsw.Connection, query: Query, scope: Scope, upper: int) -> dict[str, str | int]:
    lower = 0
    if scope.sessions is not None and len(scope.sessions) == 1:
        lower, highest = connection.execute(_SPAN, tuple(scope.sessions)).get
        upper = min(upper, highest or 0)
    return {
        "expression": query.expression,
        "after": query.after,
        "before": query.before,
        "sessions": _json(scope.sessions or ()),
        "skipped": _json(scope.skipped),
        "lower": lower or 0,
        "upper": upper,
    }


def _json(values: Collection[str | int]) -> str:
    return msgspec.json.encode(list(values)).decode()
