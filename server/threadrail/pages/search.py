"""What the search box and the find bar show."""

import time
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta
from starlette.responses import Response, StreamingResponse

from threadrail.domain.cancellation import in_thread
from threadrail.domain.wire import MessageAddress, QueryText, SessionAddress
from threadrail.history.histories import Histories
from threadrail.history.windows import anchor
from threadrail.http.endpoints import Endpoints
from threadrail.render.templating import macros
from threadrail.search.finder import Finder, Stretch, parts_with
from threadrail.search.hits import Hit
from threadrail.search.partial import words_of
from threadrail.search.query import Query, parse
from threadrail.search.service import MAX_MISSES, Search, SearchRequest
from threadrail.search.snippets import Sought, occurrence_of, passage_in
from threadrail.search.variety import repeat_key, varied_search
from threadrail_shared.replies import Counts, Occurrence, RenderedResults

PROGRESS_SECONDS = 0.1

_LINES = msgspec.json.Encoder()


class PageSearch(SearchRequest):
    thorough: bool = False  # it may read every message


class FindRequest(SessionAddress):
    q: QueryText  # empty to prepare for one
    near: Annotated[int, Meta(ge=0)] = 0  # the index of the message around which to look first


class LocateRequest(MessageAddress):
    q: QueryText
    partial: bool = False


def search_page_endpoints(histories: Histories, search: Search, finder: Finder) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/ui/search")
    def rendered(request: PageSearch) -> RenderedResults:
        results, repeats, crowded = varied_search(search, request, None if request.thorough else MAX_MISSES)
        groups: dict[str, list[tuple[Hit, int]]] = {}
        for hit in results.hits or results.partial:
            groups.setdefault(hit.session_id, []).append((hit, repeats[repeat_key(hit)]))
        status = ""
        if not results.complete:
            status = "The index is still being built: there may be more."
        elif results.partial:
            status = "No message has all of this. These have the most of it."
        elif not results.hits and results.cursor is None:
            status = "Nothing was found."
        query, templates = parse(request.q), macros("hits.html")
        is_verbatim = not query.is_words_alone and (query.is_empty or any(hit.verbatim for hit in results.hits))
        return RenderedResults(
            html=str(templates.hits(groups, crowded, bool(results.partial))),
            reading=str(templates.reading(query.terms, is_verbatim)),
            status=status,
            hasMore=results.cursor is not None,
            complete=results.complete,
        )

    @endpoints.query("/ui/locate")
    def locate(request: LocateRequest) -> Occurrence:
        query = parse(request.q)
        sought = Sought("", Query(words_of(query))) if request.partial else Sought(request.q, query)
        with histories.open(request.session_id) as log:
            message = log.message(anchor(log, request.message_id))
        return occurrence_of(passage_in(message, log.session.directory, sought), sought)

    def count_for_a_while(request: FindRequest, pending: list[Stretch], total: int) -> Counts:
        deadline, found = time.monotonic() + PROGRESS_SECONDS, []
        while pending and time.monotonic() < deadline:
            stretch = pending.pop()
            found.append((stretch.first, finder.counts(request.session_id, stretch, request.q)))
        return Counts(stretches=found, done=total - sum(each.size for each in pending), total=total)

    @endpoints.query("/ui/find")
    def find(request: FindRequest) -> Response:
        """Lines of JSON, so that a long count shows its progress."""
        pending = finder.stretches(request.session_id)
        pending.sort(key=lambda each: abs(each.first + each.size / 2 - request.near), reverse=True)
        count = partial(count_for_a_while, request, pending, sum(each.size for each in pending))

        async def lines() -> AsyncIterator[bytes]:
            yield _LINES.encode_lines([await in_thread(count)])
            while pending:
                yield _LINES.encode_lines([await in_thread(count)])

        return StreamingResponse(lines(), media_type="application/x-ndjson")

    @endpoints.query("/ui/find/parts")
    def find_parts(request: LocateRequest) -> list[int]:
        with histories.open(request.session_id) as log:
            return parts_with(log.message(anchor(log, request.message_id)), log.session, request.q)

    return endpoints
