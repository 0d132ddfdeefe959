"""The public history API."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from threadrail.domain.model import Branch, Session
from threadrail.domain.wire import Identifier, PathText, QueryText, SourceName, Wire, typed_path
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.history.outline import Checkpoint, Cursor, OutlineRequest, Outlines
from threadrail.history.previews import PreviewRequest, read_previews
from threadrail.history.scope import SessionRequest, scoped
from threadrail.history.windows import Target, native_messages, window_at
from threadrail.http.endpoints import Endpoints
from threadrail_shared import leaf
from threadrail_shared.leaf import Position
from threadrail_shared.replies import Previews


class SessionInfo(Wire):
    id: str
    source: str
    title: str
    directory: str
    parent_id: str | None
    project_id: str
    workspace_id: str | None
    created: int
    updated: int
    archived: bool
    cost: float
    branches: tuple[Branch, ...]

    @classmethod
    def of(cls, session: Session) -> "SessionInfo":
        return cls(*(getattr(session, field) for field in cls.__struct_fields__))


class SessionQuery(Wire):
    q: QueryText = ""
    directory: PathText | None = None
    parent_id: Identifier | None = None
    archived: bool | None = None
    source: SourceName | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    cursor: Annotated[str, Meta(pattern=r"^-?[0-9]{1,18}:", max_length=300)] | None = None


class SessionPage(Wire):
    sessions: list[SessionInfo]
    cursor: str | None


class OutlineEntry(Wire, omit_defaults=True, gc=False):
    id: str
    seq: Position
    type: str
    tools: int
    reasoning: int
    tool_name: str = ""


class OutlinePage(Wire, tag_field="status", tag="outline"):
    entries: list[OutlineEntry]
    checkpoints: list[Checkpoint]
    total: int
    cursor: Cursor | None


class WindowRequest(SessionRequest):
    target: Target


class NativeWindow(Wire, tag_field="status", tag="window"):
    messages: list[dict[str, Any]]
    older: Target | None
    newer: Target | None
    latest: bool


def history_endpoints(
    histories: Histories, catalog: Catalog, outlines: Outlines, costs: Callable[[list[Session]], Mapping[str, float]]
) -> Endpoints:
    """`costs` sums up the sessions whose source keeps no total."""
    endpoints = Endpoints()

    @endpoints.get("/api/sessions")
    def list_sessions(query: SessionQuery) -> SessionPage:
        """Sessions, newest first. `q` keeps those whose title has all of its words."""
        sessions = catalog.listing().titled(query.q)
        if query.cursor:
            updated, _, last_id = query.cursor.partition(":")
            sessions = sessions[bisect_right(sessions, (-int(updated), last_id), key=lambda s: (-s.updated, s.id)) :]
        directory = query.directory and typed_path(query.directory)
        matching = [
            session
            for session in sessions
            if directory in (None, session.directory)
            and query.parent_id in (None, session.parent_id)
            and query.source in (None, session.source)
            and query.archived in (None, session.archived)
        ]
        page = matching[: query.limit]
        cursor = f"{page[-1].updated}:{page[-1].id}" if len(matching) > query.limit else None
        summed = costs([session for session in page if session.spent is None])
        return SessionPage(
            [replace(SessionInfo.of(each), cost=summed.get(each.id, each.cost)) for each in page], cursor
        )

    @endpoints.query("/api/session-history/outline")
    def outline(request: OutlineRequest) -> OutlinePage:
        """The structure of a session. Ranges that match a `known` checkpoint come without their entries."""
        page = outlines.page(request)
        entries: list[OutlineEntry] = []
        for packed in page.leaves:
            ids, positions, types, tools, reasoning, tool_names = leaf.columns(packed)[:6] or [[]] * 6
            entries += map(OutlineEntry, ids, positions, types, tools, reasoning, tool_names)
        return OutlinePage(entries, page.checkpoints, page.total, page.cursor)

    @endpoints.query("/api/session-history/outlinePreview")
    def outline_preview(request: PreviewRequest) -> Previews:
        """Excerpts of a few messages, in the order asked."""
        with scoped(histories, request) as log:
            return Previews(status="previews", entries=read_previews(log, request.message_ids))

    @endpoints.query("/api/session-history/window")
    def window(request: WindowRequest) -> NativeWindow:
        """Up to 200 messages at any place in a session, in its source's own form."""
        with scoped(histories, request) as log:
            found = window_at(log, request.target)
            return NativeWindow(native_messages(log, found.headers), found.older, found.newer, not found.has_newer)

    return endpoints
