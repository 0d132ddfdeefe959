"""Windows of messages, rendered for the frontend."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from threadrail.domain.cancellation import stop_if_abandoned
from threadrail.domain.log import MessageLog
from threadrail.domain.model import Header
from threadrail.domain.unreadable import or_stand_in
from threadrail.history.windows import Target, Window, last_messages, window_around, window_between
from threadrail.render.templating import macros, render
from threadrail.review.turns import turn_ends
from threadrail_shared.leaf import Position
from threadrail_shared.replies import RenderedWindow, ScopeFields, SessionHeadFields

# Either fills a tall screen, also with one-line tool calls.
SCREEN_MESSAGES = 40
SCREEN_CHARS = 18_000
LEAD_MESSAGES = 3  # a place can lie a little below the top of the view

Row = tuple[str, Position, str, str]  # ID, position, stamp, HTML


def render_window(log: MessageLog, window: Window, version: str, held: Mapping[str, str]) -> RenderedWindow:
    """Renders a window. A message whose stamp is among those `held` comes without its HTML."""
    rows: list[Row] = []
    ends = turn_ends(log, window.headers)
    for header in window.headers:
        if held.get(header.id) == _stamp(header, ends):
            rows.append((header.id, header.position, held[header.id], ""))
        else:
            rows.append(_row(log, header, ends))
    return RenderedWindow(
        session=_head(log), rows=rows, hasOlder=window.has_older, hasNewer=window.has_newer, version=version
    )


def render_screen(log: MessageLog, target: Target, version: str, *, lead: bool = True) -> RenderedWindow:
    """Just what the reader will see at a target. Without `lead`, nothing comes before a named message."""
    if target.message_id:
        window = window_around(log, target.message_id, SCREEN_MESSAGES * lead, SCREEN_MESSAGES)
        start = [header.id for header in window.headers].index(target.message_id)
    elif target.kind == "latest":
        window = last_messages(log, SCREEN_MESSAGES)
        start = len(window.headers)
    else:
        window, start = window_between(log, None, None, SCREEN_MESSAGES), 0
    ends = turn_ends(log, window.headers)
    below = list(_rows_within(log, window.headers[start:], ends, SCREEN_CHARS, 0))
    has_newer = window.has_newer or start + len(below) < len(window.headers)
    room = 0 if has_newer else SCREEN_CHARS - sum(len(row[3]) for row in below)
    above = list(_rows_within(log, reversed(window.headers[:start]), ends, room, LEAD_MESSAGES))
    rows, has_older = above[::-1] + below, window.has_older or len(above) < start
    return RenderedWindow(session=_head(log), rows=rows, hasOlder=has_older, hasNewer=has_newer, version=version)


def _rows_within(
    log: MessageLog, headers: Iterable[Header], ends: set[str], chars: int, at_least: int
) -> Iterator[Row]:
    for count, header in enumerate(headers):
        if chars <= 0 and count >= at_least:
            return
        row = _row(log, header, ends)
        yield row
        chars -= len(row[3])


def _stamp(header: Header, ends: set[str]) -> str:
    """A row also changes when its message becomes the end of a turn, or stops being that."""
    return f"{header.stamp} end" if header.id in ends else header.stamp


def _row(log: MessageLog, header: Header, ends: set[str]) -> Row:
    stop_if_abandoned()
    article = partial(macros("message.html").article, session=log.session, ends_turn=header.id in ends)
    return header.id, header.position, _stamp(header, ends), str(or_stand_in(article, log.message(header)))


def _head(log: MessageLog) -> SessionHeadFields:
    session = log.session
    return SessionHeadFields(
        id=session.id,
        title=session.title,
        source=session.source,
        scope=ScopeFields(directory=session.directory, projectID=session.project_id, workspaceID=session.workspace_id),
        undo=session.undo,
        html=render("head.html", session=session),
    )
