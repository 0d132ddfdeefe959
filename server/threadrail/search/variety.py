"""Lists hits for a person: a repeated line once, and a few from each session."""

from collections import Counter
from typing import NamedTuple

from threadrail.search.hits import Hit
from threadrail.search.service import Results, Search, SearchRequest

HITS_PER_SESSION = 4
READS_PER_SESSION = 16


class VariedResults(NamedTuple):
    results: Results
    repeats: Counter[tuple[str, str | None, str]]  # by `repeat_key`; only those that were read are counted
    crowded: set[str]  # the sessions that have more hits


def repeat_key(hit: Hit) -> tuple[str, str | None, str]:
    return hit.session_id, hit.file, hit.line


def varied_search(search: Search, request: SearchRequest, max_misses: int | None) -> VariedResults:
    """Within one session, or where only one has hits, all of them are listed."""
    varied = _folded(search, request, max_misses, is_capped=request.session_id is None)
    sessions = {hit.session_id for hit in varied.results.hits}
    if varied.crowded and len(sessions) == 1 and varied.results.cursor is None:
        return _folded(search, request, max_misses, is_capped=False)
    return varied


def _folded(search: Search, request: SearchRequest, max_misses: int | None, *, is_capped: bool) -> VariedResults:
    repeats: Counter[tuple[str, str | None, str]] = Counter()
    read: Counter[str] = Counter()
    kept: Counter[str] = Counter()
    crowded: set[str] = set()

    def keep(hit: Hit) -> bool:
        session_id, is_new = hit.session_id, repeat_key(hit) not in repeats
        is_full = read[session_id] == READS_PER_SESSION or (is_new and kept[session_id] == HITS_PER_SESSION)
        if is_capped and is_full:
            crowded.add(session_id)
            return False
        repeats[repeat_key(hit)] += 1
        read[session_id] += 1
        kept[session_id] += is_new
        return is_new

    return VariedResults(search.run(request, keep=keep, skipped=crowded, max_misses=max_misses), repeats, crowded)
