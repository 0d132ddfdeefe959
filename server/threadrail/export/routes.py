"""Exports over HTTP."""

import re

from starlette.responses import Response

from threadrail.domain.wire import SessionAddress
from threadrail.export.formats import MEDIA_TYPES, Exporter, Format
from threadrail.history.histories import Histories
from threadrail.http.downloads import download
from threadrail.http.endpoints import Endpoints

MAX_NAME_CHARS = 60


class ExportQuery(SessionAddress):
    format: Format = "md"


def export_endpoints(histories: Histories, exporter: Exporter) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/api/sessions/{sessionID}/export")
    def export(query: ExportQuery) -> Response:
        """The session as Markdown, in its source's own JSON, or as one HTML file. A staged undo is left out."""
        session = histories.session(query.session_id)
        name = "-".join(re.findall(r"\w+", session.title.lower()))[:MAX_NAME_CHARS] or "session"
        suffix = histories.of(session.id).export_suffix if query.format == "json" else query.format
        return download(exporter.pieces(session, query.format), f"{name}.{suffix}", MEDIA_TYPES[suffix])

    return endpoints
