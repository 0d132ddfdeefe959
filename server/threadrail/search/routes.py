"""The public API for search."""

from threadrail.http.endpoints import Endpoints
from threadrail.search.service import Results, Search, SearchRequest


def search_endpoints(search: Search) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/api/search")
    def search_sessions(request: SearchRequest) -> Results:
        """Searches all sessions. `complete` is false while the index is being built, except within one session."""
        return search.run(request)

    return endpoints
