"""Moving through a session by key: by message, by prompt, and to its true ends."""

from typing import Literal

from threadrail_web.core.leaf import Mark
from threadrail_web.core.places import Place
from threadrail_web.ui.actions import Actions
from threadrail_web.ui.workspace import Workspace


def add_stepping(actions: Actions, workspace: Workspace) -> None:
    def in_session() -> bool:
        return workspace.session is not None

    def to_end(end: Literal["latest", "oldest"]) -> None:
        if workspace.session:
            workspace.overview.rail.stop_browsing()
            workspace.visit(Place(workspace.session.id, end=end))

    def step(direction: int, mark: Mark | None = None) -> None:
        outline, active = workspace.overview.outline, workspace.active
        if active is None:
            return
        here = outline.index_at(active.position)
        if mark is None:
            index = here + direction
        else:
            index = outline.marks.find(mark, here + 1) if direction > 0 else outline.marks.rfind(mark, 0, here)
        if 0 <= index < len(outline):
            workspace.overview.rail.stop_browsing()
            workspace.go_to_entry(outline[index], new_entry=False)

    actions.command("next-message", "Next message", "j", lambda: step(1), in_session)
    actions.command("previous-message", "Previous message", "k", lambda: step(-1), in_session)
    actions.command("next-prompt", "Next prompt", "n", lambda: step(1, Mark.PROMPT), in_session)
    actions.command("previous-prompt", "Previous prompt", "p", lambda: step(-1, Mark.PROMPT), in_session)
    actions.command("first", "First message", "Home", lambda: to_end("oldest"), in_session)
    actions.command("latest", "Latest message", "End", lambda: to_end("latest"), in_session)
