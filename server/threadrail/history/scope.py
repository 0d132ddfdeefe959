"""Makes sure that an answer is about the session that the caller has in mind."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadrail.domain.errors import Refusal
from threadrail.domain.log import MessageLog
from threadrail.domain.model import Session
from threadrail.domain.wire import Identifier, PathText, Wire
from threadrail.history.histories import Histories


class Scope(Wire):
    directory: PathText | None = None
    project_id: Identifier | None = None
    workspace_id: Identifier | None = None

    @classmethod
    def of(cls, session: Session) -> "Scope":
        return cls(session.directory, session.project_id, session.workspace_id)

    def admits(self, session: Session) -> bool:
        return (
            self.directory in (None, session.directory)
            and self.project_id in (None, session.project_id)
            and self.workspace_id in (None, session.workspace_id)
        )


class SessionRequest(Wire, kw_only=True):
    session_id: Identifier
    scope: Scope | None = None


@contextmanager
def scoped(histories: Histories, request: SessionRequest) -> Iterator[MessageLog]:
    """Opens a log, and checks its session again afterwards: it may have moved or been undone meanwhile."""
    with histories.open(request.session_id) as log:
        if request.scope and not request.scope.admits(log.session):
            raise Refusal("conflict", "The session belongs to another directory, project or workspace.")
        yield log
    before, now = log.session, histories.session(request.session_id)
    if (Scope.of(before), before.undo, before.layout) != (Scope.of(now), now.undo, now.layout):
        raise Refusal("conflict", "The session was moved or undone while it was being read.")
