"""Asks the index for its newest matches, a bounded batch at a time."""

import struct
from collections.abc import Collection
from typing import NamedTuple

import apsw
import msgspec
from sqlite_fts4 import rank_bm25

from threadrail.search.query import Query

_IN_SESSIONS = "and s.id in (select value from json_each(:sessions))"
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


def newest_matches(
    connection: apsw.Connection, query: Query, sessions: Collection[str] | None, upper: int, count: int, *, scored: bool
) -> list[Candidate]:
    """Those with a docid of at most `upper`, in the named sessions or in all."""
    lower = 0
    if sessions is not None and len(sessions) == 1:
        lower, highest = connection.execute(_SPAN, tuple(sessions)).get
        upper = min(upper, highest or 0)
    scope = "" if sessions is None else _IN_SESSIONS
    # How rare a phrase is cannot order the hits of that phrase alone, and finding out takes reading all of them.
    layout, rarity = "pcnalx", b""
    if len(query.wanted) + len(query.excluded) == 1:
        layout, rarity = "pcnaly", _ANY_RARITY
    sql = f"""
        select d.docid, s.id, d.key, d.position is not null, d.stamp, d.created,
            {f"matchinfo(words, '{layout}')" if scored else "null"}
        from words cross join doc d on d.docid = words.docid cross join session s on s.number = d.session
        where words match :expression and words.docid between :lower and :upper
            and d.created >= :after and d.created < :before {scope} {_NOT_FOLDED.format(scope)}
        order by words.docid desc limit :count
    """
    parameters = {
        "expression": query.expression,
        "after": query.after,
        "before": query.before,
        "sessions": msgspec.json.encode(list(sessions or ())).decode(),
        "lower": lower or 0,
        "upper": upper,
        "count": count,
    }
    rows = connection.execute(sql, parameters)
    return [Candidate._make((*fields, rank_bm25(info + rarity) if info else 0)) for *fields, info in rows]
