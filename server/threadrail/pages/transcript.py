"""What the page reads of sessions: the list, windows, outlines, and the bodies of cards."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta
from starlette.responses import Response, StreamingResponse

from threadrail.domain.cancellation import in_thread
from threadrail.domain.errors import Refusal
from threadrail.domain.model import Attachment, Message, Part, Session
from threadrail.domain.unreadable import or_else
from threadrail.domain.wire import MessageAddress, QueryText, Wire
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.history.outline import OutlineRequest, Outlines
from threadrail.history.scope import SessionRequest, scoped
from threadrail.history.tree import Row, sidebar_rows
from threadrail.history.windows import Target, anchor, window_at, window_between
from threadrail.http.downloads import download
from threadrail.http.endpoints import Endpoints
from threadrail.live.activity import Activity
from threadrail.pages.windows import render_screen, render_window
from threadrail.render.sections import sections_of
from threadrail.render.templating import fragment, render
from threadrail_shared.leaf import Position
from threadrail_shared.limits import MAX_RESIDENT
from threadrail_shared.places import segment
from threadrail_shared.replies import RenderedWindow, SidebarSlab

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
    reveal: str = ""  # a session whose row the slab is to hold


class PartAddress(MessageAddress):
    index: Annotated[int, Meta(ge=0)]


class BodyQuery(PartAddress):
    whole: bool = False


def transcript_endpoints(histories: Histories, catalog: Catalog, outlines: Outlines, activity: Activity) -> Endpoints:
    endpoints = Endpoints()

    def read_part(address: PartAddress) -> tuple[Part, Message, Session]:
        with histories.open(address.session_id) as log:
            message = log.message(anchor(log, address.message_id))
        if address.index >= len(message.parts):
            raise Refusal("not_found", "That part is no longer in the message.")
        return message.parts[address.index], message, log.session

    @endpoints.query("/ui/sessions")
    def sidebar(request: SidebarRequest) -> SidebarSlab:
        listing = catalog.listing()
        lay_out = partial(
            sidebar_rows,
            listing,
            request.q,
            archived=request.archived,
            collapsed=request.collapsed,
            pinned=request.pinned,
        )
        rows, expanded = lay_out(expanded=request.expanded), None
        revealed = _row_of(request.reveal, rows)
        if revealed is None and request.reveal in listing.by_id:
            expanded = (listing.ancestors(request.reveal) or [listing.by_id[request.reveal]])[-1].project_root
            rows = lay_out(expanded=request.expanded | {expanded})
            revealed = _row_of(request.reveal, rows)
        first = request.offset
        if revealed is not None and not first <= revealed < first + request.limit:
            first = max(0, revealed - request.limit // 2)
        slab = rows[first : first + request.limit]
        html = render(
            "session_rows.html",
            rows=slab,
            collapsed=request.collapsed,
            query=request.q,
            condition=activity.condition,
            total_rows=len(rows),
        )
        return SidebarSlab(html=html, total=len(rows), first=first, revealed=revealed, expanded=expanded)

    def read_screen(request: WindowRequest) -> RenderedWindow:
        revision = histories.revision_of(request.session_id)
        with scoped(histories, request) as log:
            return render_screen(log, request.target, histories.version(log, revision))

    def read_window(request: WindowRequest, held: dict[str, str]) -> RenderedWindow:
        revision, span = histories.revision_of(request.session_id), request.span
        with scoped(histories, request) as log:
            if span:
                found = window_between(log, span.first, span.last, MAX_RESIDENT)
            else:
                found = window_at(log, request.target)
            return render_window(log, found, histories.version(log, revision), held)

    @endpoints.query("/ui/window")
    def window(request: WindowRequest) -> Response:
        """Lines of JSON. For a jump, the screen that the reader waits for goes out before the rest is rendered."""
        if request.span or request.target.kind in ("before", "after"):
            return Response(_LINES.encode_lines([read_window(request, request.span.stamps if request.span else {})]))
        screen = read_screen(request)

        async def stages() -> AsyncIterator[bytes]:
            yield _LINES.encode_lines([screen])
            if screen["hasOlder"] or screen["hasNewer"]:
                await asyncio.sleep(PAINT_SECONDS)
                with suppress(Refusal):  # the screen is a window too, and the page hears of what has changed
                    held = {key: stamp for key, _, stamp, _ in screen["rows"]}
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
    def part_body(address: BodyQuery) -> Response:
        part, message, session = read_part(address)
        if isinstance(part, Attachment):
            raise Refusal("not_found", "That part has no text.")
        url = f"/ui/s/{segment(address.session_id)}/m/{segment(address.message_id)}/download"

        def body() -> Response:
            sections = sections_of(part, message, session.directory)
            return fragment("bodies.html", "body", part, sections, address.whole, url)

        return or_else(body, lambda: fragment("bodies.html", "unreadable", url))

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/attachments/{index}")
    def attachment(address: PartAddress) -> Response:
        part, _, _ = read_part(address)
        if not isinstance(part, Attachment):
            raise Refusal("not_found", "That part is not an attachment.")
        return download([histories.content(address.session_id, part)], part.name, part.safe_mime)

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/download")
    def whole_message(address: MessageAddress) -> Response:
        with histories.open(address.session_id) as log:
            stored = log.stored_bytes(anchor(log, address.message_id))
        return download(
            stored, f"{address.message_id}.{histories.of(address.session_id).export_suffix}", "application/json"
        )

    return endpoints


def _row_of(session_id: str, rows: list[Row]) -> int | None:
    return next((index for index, row in enumerate(rows) if row.session and row.session.id == session_id), None)
