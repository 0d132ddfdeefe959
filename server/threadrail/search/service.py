"""Searches all sessions. The index proposes, and each hit is checked against the source before it is shown."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from threadrail.domain.model import Session
from threadrail.domain.wire import Identifier, PathText, QueryText, Wire, typed_path
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.index.file import IndexFile
from threadrail.index.writer import with_docids
from threadrail.reports.store import ReportStore
from threadrail.search.candidates import NEWEST, Candidate, Scope, newest_matches
from threadrail.search.finder import Finder
from threadrail.search.hits import Hit, HitReader
from threadrail.search.partial import best_partial_matches, words_of
from threadrail.search.query import Query, as_typed, parse
from threadrail.search.snippets import SNIPPET_CHARS, Sought
from threadrail_shared.words import fold

RANKED_BATCH = 300  # relevance orders this many of the newest hits, then the next so many
HITS_IN_A_ROW = 3  # of one session, before the other sessions of a batch have their turn
MAX_MISSES = 1000  # messages that one request reads in vain, as for a text without words
PARTIAL_CANDIDATES = 40
PARTIAL_HITS = 10


class SearchRequest(Wire):
    q: QueryText = ""
    session_id: Identifier | None = None
    directory: PathText | None = None
    sort: Literal["relevance", "time"] = "relevance"
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20
    cursor: Annotated[str, Meta(pattern=r"^[0-3]:[0-9]{1,18}:[0-9]{1,4}$")] | None = None


class Results(Wire):
    """Where there is no hit at all, `partial` has the messages with the most of the query's words."""

    hits: list[Hit]
    cursor: str | None
    complete: bool
    partial: list[Hit] = []


class Tier(NamedTuple):
    """Hits that all come before those of the next tier."""

    query: Query
    scope: Scope
    verbatim: bool | None = None  # whether its hits must hold the very text, or must not


class Search:
    def __init__(
        self,
        histories: Histories,
        catalog: Catalog,
        index: IndexFile,
        finder: Finder,
        reports: ReportStore,
        is_ready: Callable[[], bool],
    ) -> None:
        self._histories = histories
        self._catalog = catalog
        self._index = index
        self._finder = finder
        self._reader = HitReader(histories, reports)
        self._is_ready = is_ready

    def run(
        self,
        request: SearchRequest,
        snippet_chars: int = SNIPPET_CHARS,
        keep: Callable[[Hit], bool] = lambda hit: True,
        skipped: Collection[str] = (),
        max_misses: int | None = MAX_MISSES,
    ) -> Results:
        """Lists the hits that `keep` accepts.

        It may add to the `skipped` sessions as it goes, but the cursor then only tells that there is more.
        """
        was_ready, faults = self._is_ready(), self._index.faults
        sought = Sought(request.q, parse(request.q))
        tiers = self._tiers(request, sought.query, skipped)
        results, misses = Results([], None, False), 0
        for cursor, tier, candidate in self._candidates(request, tiers):
            if candidate.session_id in skipped:
                continue
            hit = self._reader.read(candidate, sought, snippet_chars)
            if hit and tier.verbatim not in (None, hit.verbatim):
                hit = None
            if (hit and len(results.hits) == request.limit) or misses == max_misses:
                results.cursor = cursor
                break
            if hit and keep(hit):
                results.hits.append(hit)
            else:
                misses += 1
        if tiers and not (results.hits or results.cursor or request.cursor):
            partial = filter(keep, self._partial(sought.query, tiers[-1].scope, snippet_chars))
            results.partial = list(partial)[: min(request.limit, PARTIAL_HITS)]
        # The search itself may have come upon damage.
        results.complete = (was_ready or request.session_id is not None) and self._index.faults == faults
        return results

    def _tiers(self, request: SearchRequest, query: Query, skipped: Collection[str]) -> list[Tier]:
        """Puts first the very text, where it could be read as operators or has no words.

        By relevance, words in their typed order come before scattered ones, and whole words before longer ones. Most
        searches then never have to expand a prefix.
        """
        if not request.q.strip():
            return []
        queries = [] if query.is_empty else [query]
        if request.sort == "relevance" and queries:
            whole, *longer = query.split_by_prefix() or [query]
            queries = [*(whole.split_by_order() or [whole]), *longer]
        scope = Scope(self._sessions(request, query), skipped)
        if query.is_words_alone:
            return [Tier(each, scope) for each in queries]
        very_text = Tier(as_typed(request.q), Scope(self._sessions(request, Query()), skipped), verbatim=True)
        return [very_text, *(Tier(each, scope, verbatim=False) for each in queries)]

    def _candidates(self, request: SearchRequest, tiers: list[Tier]) -> Iterator[tuple[str, Tier, Candidate]]:
        """Yields candidates, each with the cursor that begins at it: a tier, the top of a batch, and a place in it."""
        unindexed = self._unindexed(request.session_id, tiers)
        number, upper, offset = map(int, (request.cursor or f"0:{NEWEST}:0").split(":"))
        while number < len(tiers):
            tier, batch = tiers[number], []
            scored = request.sort == "relevance" and bool(tier.query.wanted)
            if tier.scope.sessions != []:
                with self._index.read() as connection:
                    batch = newest_matches(connection, tier.query, tier.scope, upper, RANKED_BATCH + 1, scored=scored)
            batch, onward = _merged(batch, unindexed[number], upper)
            top = batch[0].docid if batch else 0
            batch.sort(key=lambda each: (each.score, -each.created))
            batch = _in_turns(batch) if scored else batch
            yield from ((f"{number}:{top}:{place}", tier, each) for place, each in enumerate(batch[offset:], offset))
            number, upper, offset = number + (onward is None), onward or NEWEST, 0

    def _partial(self, query: Query, scope: Scope, chars: int) -> list[Hit]:
        candidates = []
        with self._index.read() as connection:
            candidates = best_partial_matches(connection, query, scope, PARTIAL_CANDIDATES)
        sought = Sought("", Query(words_of(query)))
        hits = filter(None, (self._reader.read(each, sought, chars) for each in candidates))
        # A long output has many words by chance, but seldom in one snippet.
        return sorted(hits, key=_words_shown, reverse=True)

    def _sessions(self, request: SearchRequest, query: Query) -> list[str] | None:
        """Lists the sessions to search. None stands for all."""
        if not (request.session_id or request.directory or query.places):
            return None
        named = [self._histories.session(request.session_id)] if request.session_id else None
        directory = request.directory and typed_path(request.directory)
        return [
            session.id
            for session in named or self._catalog.listing().by_id.values()
            if directory in (None, session.directory, session.project_root)
            and all(_is_in(session, kind, name) == wanted for kind, name, wanted in query.places)
        ]

    def _unindexed(self, session_id: str | None, tiers: list[Tier]) -> list[dict[str, Candidate]]:
        """Finds each tier's hits in one session that the index lacks, with about the docids that they will get."""
        if session_id is None or not tiers:
            return [{} for _ in tiers]
        found = self._finder.unindexed_hits(session_id, [tier.query for tier in tiers])
        return [
            {
                document.key: Candidate(docid, session_id, document.key, True, document.stamp, document.created)
                for docid, document in with_docids(documents if tier.scope.sessions else [], lambda each: each.created)
            }
            for tier, documents in zip(tiers, found, strict=True)
        ]


def _in_turns(ranked: list[Candidate]) -> list[Candidate]:
    """Lets the sessions take turns, so that none fills the list."""
    seen: Counter[str] = Counter()
    turns = {}
    for candidate in ranked:
        turns[candidate] = seen[candidate.session_id] // HITS_IN_A_ROW
        seen[candidate.session_id] += 1
    return sorted(ranked, key=turns.__getitem__)


def _words_shown(hit: Hit) -> int:
    """Counts the letters of the different words that a snippet marks, so that short ones count little."""
    return sum(map(len, {fold(hit.snippet[start:end]) for start, end in hit.matches}))


def _merged(
    indexed: list[Candidate], unindexed: dict[str, Candidate], upper: int
) -> tuple[list[Candidate], int | None]:
    """The next batch, newest first, and the docid at which the one after it begins."""
    both = sorted([*indexed, *(each for each in unindexed.values() if each.docid <= upper)], reverse=True)
    onward = both[RANKED_BATCH].docid if len(both) > RANKED_BATCH else None
    return [each for each in both if each.docid > (onward or 0) and unindexed.get(each.key, each) is each], onward


def _is_in(session: Session, kind: str, name: str) -> bool:
    if kind == "source":
        return fold(name).removesuffix("code").strip(" -_") in (session.source, session.source.removesuffix("code"))
    if kind == "project":
        return any(fold(typed_path(name)) in fold(path) for path in (session.directory, session.project_root))
    return name == session.id or fold(name) in fold(session.title)
