"""The frontend's private encodings of the history services."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Meta
from starlette.responses import Response, StreamingResponse

from threadrail.api import Endpoints
from threadrail.cancellation import in_thread
from threadrail.domain.unreadable import or_else
from threadrail.errors import Refusal
from threadrail.history.catalog import Catalog
from threadrail.history.outline import OutlineRequest, Outlines
from threadrail.history.scope import SessionRequest, scoped
from threadrail.history.tree import sidebar_rows
from threadrail.history.windows import Target, anchor, window_at, window_between
from threadrail.live.activity import Activity
from threadrail.model import Attachment, Part, Position, ReportNotice
from threadrail.opencode.storage.store import Store
from threadrail.pages.downloads import download
from threadrail.pages.views import RenderedWindow, render_screen, render_window
from threadrail.render.formats import segment
from threadrail.render.templating import fragment, render
from threadrail.reports.store import ReportStore
from threadrail.wire import MessageAddress, QueryText, Wire
from threadrail_web.core.windows import MAX_RESIDENT

PAINT_SECONDS = 0.02  # the browser may have to share a processor with us
_LINES = msgspec.json.Encoder()


class Span(Wire):
    first: Position | None
    last: Position | None
    stamps: dict[str, str]


class WindowRequest(SessionRequest):
    target: Target = msgspec.field(default_factory=lambda: Target("latest"))
    span: Span | None = None


class SidebarRequest(Wire):
    q: QueryText = ""
    offset: Annotated[int, Meta(ge=0)] = 0
    limit: Annotated[int, Meta(ge=1, le=200)] = 80
    archived: bool = False
    collapsed: frozenset[str] = frozenset()
    expanded: frozenset[str] = frozenset()
    pinned: frozenset[str] = frozenset()


class SidebarSlab(Wire):
    html: str
    total: int


class PartAddress(MessageAddress):
    index: Annotated[int, Meta(ge=0)]


def fragment_endpoints(
    store: Store, catalog: Catalog, outlines: Outlines, activity: Activity, reports: ReportStore
) -> Endpoints:
    endpoints = Endpoints()

    def read_part(address: PartAddress) -> Part:
        with store.open(address.session_id) as log:
            parts = log.message(anchor(log, address.message_id)).parts
        if address.index >= len(parts):
            raise Refusal("not_found", "That part is no longer in the message.")
        return parts[address.index]

    @endpoints.query("/ui/sessions")
    def sidebar(request: SidebarRequest) -> SidebarSlab:
        rows = sidebar_rows(
            catalog.listing(),
            request.q,
            archived=request.archived,
            collapsed=request.collapsed,
            expanded=request.expanded,
            pinned=request.pinned,
        )
        slab = rows[request.offset : request.offset + request.limit]
        html = render(
            "session_rows.html",
            rows=slab,
            collapsed=request.collapsed,
            query=request.q,
            condition=activity.condition,
            total_rows=len(rows),
        )
        return SidebarSlab(html, len(rows))

    def read_screen(request: WindowRequest) -> RenderedWindow:
        revision = store.revision()
        with scoped(store, request) as log:
            return render_screen(log, request.target, store.version(log, revision))

    def read_window(request: WindowRequest, held: dict[str, str]) -> RenderedWindow:
        revision, span = store.revision(), request.span
        with scoped(store, request) as log:
            found = window_between(log, span.first, span.last, MAX_RESIDENT) if span else window_at(log, request.target)
            return render_window(log, found, store.version(log, revision), held)

    @endpoints.query("/ui/window")
    def window(request: WindowRequest) -> Response:
        """Lines of JSON. For a jump, the screen that the reader waits for goes out before the rest is rendered."""
        if request.span or request.target.kind in ("before", "after"):
            return Response(_LINES.encode_lines([read_window(request, request.span.stamps if request.span else {})]))
        screen = read_screen(request)

        async def stages() -> AsyncIterator[bytes]:
            yield _LINES.encode_lines([screen])
            if screen.has_older or screen.has_newer:
                await asyncio.sleep(PAINT_SECONDS)
                with suppress(Refusal):  # the screen is a window too, and the page hears of what has changed
                    held = {key: stamp for key, _, stamp, _ in screen.rows}
                    yield _LINES.encode_lines([await in_thread(lambda: read_window(request, held))])

        return StreamingResponse(stages(), media_type="application/x-ndjson")

    @endpoints.query("/ui/outline")
    def outline(request: OutlineRequest) -> Response:
        page = outlines.page(request)
        sizes = [len(packed) for packed in page.leaves]
        head = {"checkpoints": page.checkpoints, "leafBytes": sizes, "cursor": page.cursor, "version": page.version}
        return Response(
            b"".join([msgspec.json.encode(head), b"\n", *page.leaves]), media_type="application/octet-stream"
        )

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/parts/{index}")
    def part_body(address: PartAddress) -> Response:
        part = read_part(address)
        if isinstance(part, Attachment):
            raise Refusal("not_found", "That part has no text.")
        report = reports.find(part.report_id) if isinstance(part, ReportNotice) else None
        whole = f"/ui/s/{segment(address.session_id)}/m/{segment(address.message_id)}/download"
        return or_else(
            lambda: fragment("bodies.html", "body", part, report, whole),
            lambda: fragment("bodies.html", "unreadable", whole),
        )

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/attachments/{index}")
    def attachment(address: PartAddress) -> Response:
        part = read_part(address)
        if not isinstance(part, Attachment):
            raise Refusal("not_found", "That part is not an attachment.")
        return download([store.content(part)], part.name, part.safe_mime)

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/download")
    def whole_message(address: MessageAddress) -> Response:
        with store.open(address.session_id) as log:
            native = log.native_json(anchor(log, address.message_id))
        return download([native], f"{address.message_id}.json", "application/json")

    return endpoints
