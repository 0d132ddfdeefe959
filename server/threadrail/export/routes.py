"""Exports over HTTP."""

import re

from starlette.responses import Response

from threadrail.api import Endpoints
from threadrail.export.formats import MEDIA_TYPES, Exporter, Format
from threadrail.opencode.storage.store import Store
from threadrail.pages.downloads import download
from threadrail.wire import SessionAddress

MAX_NAME_CHARS = 60


class ExportQuery(SessionAddress):
    format: Format = "md"


def export_endpoints(store: Store, exporter: Exporter) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/api/sessions/{sessionID}/export")
    def export(query: ExportQuery) -> Response:
        """The session as Markdown, as JSON that OpenCode imports, or as one HTML file. A staged undo is left out."""
        session = store.session(query.session_id)
        name = "-".join(re.findall(r"\w+", session.title.lower()))[:MAX_NAME_CHARS] or "session"
        return download(exporter.pieces(session, query.format), f"{name}.{query.format}", MEDIA_TYPES[query.format])

    return endpoints
