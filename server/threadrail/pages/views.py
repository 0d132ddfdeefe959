"""Windows of messages, rendered for the frontend."""

from collections.abc import Mapping

from threadrail.cancellation import stop_if_abandoned
from threadrail.history.scope import Scope
from threadrail.history.windows import Window
from threadrail.model import Position
from threadrail.opencode.storage.log import MessageLog
from threadrail.render.templating import macros, render
from threadrail.wire import Wire


class SessionHead(Wire):
    id: str
    title: str
    scope: Scope
    undo: str
    html: str


class RenderedWindow(Wire):
    session: SessionHead
    rows: list[tuple[str, Position, str, str]]  # ID, position, stamp, HTML
    has_older: bool
    has_newer: bool
    version: str


def render_window(log: MessageLog, window: Window, version: str, held: Mapping[str, str]) -> RenderedWindow:
    """A message whose stamp is among those `held` comes without its HTML."""
    session, article = log.session, macros("message.html").article
    rows = []
    for header in window.headers:
        stop_if_abandoned()
        html = "" if held.get(header.id) == header.stamp else str(article(log.message(header), session))
        rows.append((*header, html))
    head = SessionHead(session.id, session.title, Scope.of(session), session.undo, render("head.html", session=session))
    return RenderedWindow(head, rows, window.has_older, window.has_newer, version)
