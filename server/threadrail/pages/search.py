"""What the search box and the find bar show."""

from itertools import groupby

import msgspec
from starlette.responses import Response

from threadrail.domain.wire import MessageAddress, QueryText, SessionAddress
from threadrail.history.histories import Histories
from threadrail.history.windows import anchor
from threadrail.http.endpoints import Endpoints
from threadrail.render.templating import render
from threadrail.search.finder import Finder
from threadrail.search.query import parse
from threadrail.search.service import Search, SearchRequest
from threadrail.search.snippets import message_snippet
from threadrail_shared.replies import MatchLocation, RenderedResults


class FindRequest(SessionAddress):
    q: QueryText


class LocateRequest(MessageAddress):
    q: QueryText


def search_page_endpoints(histories: Histories, search: Search, finder: Finder) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/ui/search")
    def rendered(request: SearchRequest) -> RenderedResults:
        results = search.run(request)
        order = list(dict.fromkeys(hit.session_id for hit in results.hits))
        grouped = groupby(sorted(results.hits, key=lambda hit: order.index(hit.session_id)), lambda hit: hit.session_id)
        html = render("hits.html", groups=[list(hits) for _, hits in grouped])
        return RenderedResults(html=html, cursor=results.cursor, complete=results.complete)

    @endpoints.query("/ui/find")
    def find(request: FindRequest) -> Response:
        query = parse(request.q)
        content = msgspec.json.encode(query.highlights) + b"\n" + finder.hits(request.session_id, query)
        return Response(content, media_type="application/octet-stream")

    @endpoints.query("/ui/locate")
    def locate(request: LocateRequest) -> MatchLocation:
        query = parse(request.q)
        with histories.open(request.session_id) as log:
            message = log.message(anchor(log, request.message_id))
        return MatchLocation(part=message_snippet(message, query).part, phrases=query.highlights)

    return endpoints
