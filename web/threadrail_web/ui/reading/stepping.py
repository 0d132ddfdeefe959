"""Moving through a session by key: by message, by prompt, and to its true ends."""

from typing import Literal

from threadrail_shared.leaf import Entry, Mark
from threadrail_shared.places import Place
from threadrail_web.core.open_session import OpenSession
from threadrail_web.ui.rail.overview import Overview
from threadrail_web.ui.reading.session_view import SessionView
from threadrail_web.ui.shell.actions import Actions


def add_stepping(actions: Actions, session: OpenSession, view: SessionView, overview: Overview) -> None:
    aimed_at: Entry | None = None  # a key that is pressed before the jump has landed goes on from here

    def in_session() -> bool:
        return session.head is not None

    def to_end(end: Literal["latest", "oldest"]) -> None:
        if session.head:
            overview.stop_browsing()
            view.visit(Place(session.head.id, end=end))

    def step(direction: int, mark: Mark | None = None) -> None:
        nonlocal aimed_at
        outline, active = overview.outline, session.active
        if active is None:
            return
        is_under_way = aimed_at is not None and view.is_jumping_to(aimed_at.id)
        here = outline.index_at(aimed_at.position if aimed_at and is_under_way else active.position)
        if mark is None:
            index = here + direction
        elif direction > 0:
            index = outline.marks.find(mark, here + 1)
        else:
            index = outline.marks.rfind(mark, 0, here)
        if 0 <= index < len(outline):
            overview.stop_browsing()
            aimed_at = outline[index]
            view.go_to_entry(aimed_at, new_entry=False)

    actions.command("next-message", "Next message", "j", lambda: step(1), in_session)
    actions.command("previous-message", "Previous message", "k", lambda: step(-1), in_session)
    actions.command("next-prompt", "Next prompt", "n", lambda: step(1, Mark.PROMPT), in_session)
    actions.command("previous-prompt", "Previous prompt", "p", lambda: step(-1, Mark.PROMPT), in_session)
    actions.command("first", "First message", "Home", lambda: to_end("oldest"), in_session)
    actions.command("latest", "Latest message", "End", lambda: to_end("latest"), in_session)
