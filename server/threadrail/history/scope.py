"""Makes sure that an answer is about the session that the caller has in mind."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadrail.errors import Refusal
from threadrail.model import Session
from threadrail.opencode.storage.log import MessageLog
from threadrail.opencode.storage.store import Store
from threadrail.wire import Identifier, PathText, Wire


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
def scoped(store: Store, request: SessionRequest) -> Iterator[MessageLog]:
    """One read transaction, after which the session is checked again: it may have moved or been undone meanwhile."""
    with store.open(request.session_id) as log:
        if request.scope and not request.scope.admits(log.session):
            raise Refusal("conflict", "The session belongs to another directory, project or workspace.")
        yield log
    before, now = log.session, store.session(request.session_id)
    if (Scope.of(before), before.undo, before.tables) != (Scope.of(now), now.undo, now.tables):
        raise Refusal("conflict", "The session was moved or undone while it was being read.")
