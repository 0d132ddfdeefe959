"""Search for scripts, for the page, and for agents."""

from itertools import groupby
from typing import Annotated

import msgspec
from msgspec import Meta
from starlette.responses import Response

from threadrail.api import Endpoints
from threadrail.history.windows import anchor
from threadrail.model import Session
from threadrail.opencode.storage.store import Store
from threadrail.render.formats import moment
from threadrail.render.templating import render
from threadrail.reports.report import FindReport
from threadrail.reports.tools import AgentTool
from threadrail.search.finder import Finder
from threadrail.search.query import parse
from threadrail.search.service import Results, Search, SearchRequest
from threadrail.search.snippets import message_snippet
from threadrail.wire import Camel, MessageAddress, QueryText, SessionAddress, Wire
from threadrail_web.core.words import Phrase

RECALLED_CHARS = 600


class RenderedResults(Wire):
    html: str
    cursor: str | None
    complete: bool


class FindRequest(SessionAddress):
    q: QueryText


class LocateRequest(MessageAddress):
    q: QueryText


class Location(Wire):
    part: int | None
    phrases: list[Phrase]


class RecallRequest(Camel):
    query: Annotated[str, Meta(pattern=r"\S", max_length=2000)]
    limit: Annotated[int, Meta(ge=1, le=20)] = 8


class Recalled(Camel):
    message_id: str | None
    source: str
    time: str
    snippet: str


class Recollection(Camel):
    hits: list[Recalled]
    has_more: bool


def search_endpoints(store: Store, search: Search, finder: Finder, find_report: FindReport) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/api/search")
    def search_sessions(request: SearchRequest) -> Results:
        """Searches all sessions. `complete` is false while the index is being built, except within one session."""
        return search.run(request)

    @endpoints.get("/ui/search")
    def rendered(request: SearchRequest) -> RenderedResults:
        results = search.run(request)
        order = list(dict.fromkeys(hit.session_id for hit in results.hits))
        grouped = groupby(sorted(results.hits, key=lambda hit: order.index(hit.session_id)), lambda hit: hit.session_id)
        html = render("hits.html", groups=[list(hits) for _, hits in grouped])
        return RenderedResults(html, results.cursor, results.complete)

    @endpoints.query("/ui/find")
    def find(request: FindRequest) -> Response:
        query = parse(request.q)
        content = msgspec.json.encode(query.highlights) + b"\n" + finder.hits(request.session_id, query)
        return Response(content, media_type="application/octet-stream")

    @endpoints.query("/ui/locate")
    def locate(request: LocateRequest) -> Location:
        query = parse(request.q)
        with store.open(request.session_id) as log:
            message = log.message(anchor(log, request.message_id))
        return Location(message_snippet(message, query, find_report).part, query.highlights)

    return endpoints


def search_tool(search: Search) -> AgentTool:
    def search_history(caller: Session, request: RecallRequest) -> Recollection:
        """Search all of your own session, including what a compaction has dropped from your context.

        It covers prompts, answers, reasoning, and the input and output of tools. All words must occur in one message.
        You can use "phrases", -exclusions, and role:user, tool:shell, file:path or changed:word.
        """
        asked = SearchRequest(request.query, caller.id, limit=request.limit + 1)
        results = search.run(asked, snippet_chars=RECALLED_CHARS)
        hits = [hit for hit in results.hits if not hit.source.endswith("search_history")][: request.limit]
        recalled = [Recalled(hit.message_id, hit.source, moment(hit.created), hit.snippet) for hit in hits]
        return Recollection(recalled, results.cursor is not None or len(results.hits) > request.limit)

    return search_history
