"""Searches all sessions. The index proposes, and each hit is checked against the source before it is shown."""

from collections.abc import Callable, Iterator
from typing import Annotated, Literal

from msgspec import Meta

from threadrail.domain.cancellation import stop_if_abandoned
from threadrail.domain.errors import Refusal
from threadrail.domain.model import Message, Reasoning, ReportNotice, Session, Tool
from threadrail.domain.unreadable import or_stand_in
from threadrail.domain.wire import Identifier, PathText, QueryText, Wire, typed_path
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.index.documents import TITLE_KEY, report_texts, title_stamp
from threadrail.index.file import IndexFile
from threadrail.index.writer import with_docids
from threadrail.reports.store import ReportStore
from threadrail.search.candidates import Candidate, newest_matches
from threadrail.search.finder import Finder
from threadrail.search.query import Query, parse
from threadrail.search.snippets import SNIPPET_CHARS, message_snippet, plain_snippet
from threadrail_shared.words import fold

RANKED_BATCH = 300  # relevance orders this many of the newest hits, then the next so many
NEWEST = 1 << 60


class SearchRequest(Wire):
    q: QueryText = ""
    session_id: Identifier | None = None
    directory: PathText | None = None
    sort: Literal["relevance", "time"] = "relevance"
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20
    cursor: Annotated[str, Meta(pattern=r"^[012]:[0-9]{1,18}:[0-9]{1,4}$")] | None = None


class Hit(Wire):
    """`messageID` is null for a title, and for a report that no transcript shows. `matches` count code points."""

    session_id: str
    message_id: str | None
    snippet: str
    matches: list[tuple[int, int]]
    source: str
    created: int
    title: str
    directory: str
    part: int | None = None
    report_id: str | None = None


class Results(Wire):
    hits: list[Hit]
    cursor: str | None
    complete: bool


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
        self._reports = reports
        self._is_ready = is_ready

    def run(self, request: SearchRequest, snippet_chars: int = SNIPPET_CHARS) -> Results:
        query, was_ready, faults = parse(request.q), self._is_ready(), self._index.faults

        def complete() -> bool:
            """Tells whether all was searched. The search itself may have come upon damage."""
            return (was_ready or request.session_id is not None) and self._index.faults == faults

        sessions = self._sessions(request, query)
        if query.is_empty or sessions == []:
            return Results([], None, complete())
        hits: list[Hit] = []
        for cursor, candidate in self._candidates(request, query, sessions):
            hit = self._hit(candidate, query, snippet_chars)
            if hit:
                if len(hits) == request.limit:
                    return Results(hits, cursor, complete())
                hits.append(hit)
        return Results(hits, None, complete())

    def _candidates(
        self, request: SearchRequest, query: Query, sessions: list[str] | None
    ) -> Iterator[tuple[str, Candidate]]:
        """Yields candidates, each with the cursor that begins at it: a tier, the top of a batch, and a place in it.

        By relevance, whole words come before longer ones. Most searches then never have to expand a prefix.
        """
        unindexed = self._unindexed(request.session_id, query) if request.session_id else {}
        scored, halves = request.sort == "relevance", query.split_by_prefix()
        tiers = (query, *(halves or ()))
        begins_with_whole_words = bool(halves) and scored and not unindexed
        cursor = request.cursor or f"{int(begins_with_whole_words)}:{NEWEST}:0"
        tier, upper, skipped = map(int, cursor.split(":"))
        while tier < len(tiers):
            batch = []
            with self._index.read() as connection:
                batch = newest_matches(connection, tiers[tier], sessions, upper, RANKED_BATCH + 1, scored=scored)
            batch, onward = _merged(batch, {} if tier else unindexed, upper)
            top = batch[0].docid if batch else 0
            batch.sort(key=lambda each: (each.score, -each.created))
            yield from ((f"{tier}:{top}:{offset}", each) for offset, each in enumerate(batch[skipped:], skipped))
            if onward is None and tier == 0:
                return
            tier, upper, skipped = tier + (onward is None), onward or NEWEST, 0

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

    def _unindexed(self, session_id: str, query: Query) -> dict[str, Candidate]:
        """Finds the hits that the index lacks, each with about the docid that it will get."""
        documents = self._finder.unindexed_hits(session_id, query)
        return {
            document.key: Candidate(docid, session_id, document.key, True, document.stamp, document.created)
            for docid, document in with_docids(documents, lambda document: document.created)
        }

    def _hit(self, candidate: Candidate, query: Query, chars: int) -> Hit | None:
        stop_if_abandoned()
        try:
            with self._histories.open(candidate.session_id) as log:
                session, header = log.session, log.find(candidate.key) if candidate.is_message else None
                message = log.message(header) if header and header.stamp == candidate.stamp else None
        except Refusal as refusal:
            if refusal.reason != "session_missing":
                raise
            return None
        is_report = not candidate.is_message and candidate.key != TITLE_KEY
        report = self._reports.find(candidate.key) if is_report else None
        if message:
            snippet = or_stand_in(lambda shown: message_snippet(shown, query, chars), message)
            source = _source(message, snippet.part)
        elif candidate.key == TITLE_KEY and candidate.stamp == title_stamp(session):
            snippet, source = plain_snippet([session.title], query, chars), "title"
        elif report:
            snippet, source = plain_snippet(report_texts(report.content), query, chars), "report"
        else:
            return None
        return Hit(
            session.id,
            message.id if message else None,
            snippet.text,
            snippet.matches,
            source,
            candidate.created,
            session.title,
            session.directory,
            snippet.part,
            report.id if report else None,
        )


def _source(message: Message, part: int | None) -> str:
    match None if part is None else message.parts[part]:
        case Tool(name=name):
            return name
        case Reasoning():
            return "reasoning"
        case ReportNotice():
            return "report"
    return message.role


def _merged(
    indexed: list[Candidate], unindexed: dict[str, Candidate], upper: int
) -> tuple[list[Candidate], int | None]:
    """The next batch, newest first, and the docid at which the one after it begins."""
    both = sorted([*indexed, *(each for each in unindexed.values() if each.docid <= upper)], reverse=True)
    onward = both[RANKED_BATCH].docid if len(both) > RANKED_BATCH else None
    return [each for each in both if each.docid > (onward or 0) and unindexed.get(each.key, each) is each], onward


def _is_in(session: Session, kind: str, name: str) -> bool:
    if kind == "project":
        return any(fold(typed_path(name)) in fold(path) for path in (session.directory, session.project_root))
    return name == session.id or fold(name) in fold(session.title)
