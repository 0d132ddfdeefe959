"""All sessions, newest first, with their family ties."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain

from msgspec.structs import replace

from threadrail.domain.errors import Refusal
from threadrail.domain.history import Revision
from threadrail.domain.model import Session
from threadrail.history.histories import Histories
from threadrail_shared.words import fold


class Listing:
    """The sessions at one moment. `parent_id` is the native parent, or else the session that spawned it."""

    def __init__(self, sessions: Iterable[Session], spawned_by: Mapping[str, str]) -> None:
        linked = (replace(s, parent_id=spawned_by[s.id]) if s.id in spawned_by else s for s in sessions)
        self.by_id = {session.id: session for session in linked}
        listed = (session for session in self.by_id.values() if not session.is_branch)
        self.newest_first = sorted(listed, key=lambda session: (-session.updated, session.id))

    @cached_property
    def _children(self) -> Mapping[str | None, list[Session]]:
        children = defaultdict(list)
        offspring = (session for session in self.newest_first if session.parent_id)
        for session in sorted(offspring, key=lambda each: (-each.created, each.id)):  # not by activity, which reorders
            children[session.parent_id].append(session)
        return dict(children)

    def children(self, session_id: str) -> list[Session]:
        return self._children.get(session_id, [])

    def descendants(self, session_id: str) -> Iterator[tuple[Session, int]]:
        """Lists a session's descendants, depth first and the last started first, each with its depth."""
        seen = {session_id}  # 1.x does not check parents, so they can form a loop
        pending = [(child, 1) for child in reversed(self.children(session_id))]
        while pending:
            session, depth = pending.pop()
            if session.id not in seen:
                seen.add(session.id)
                yield session, depth
                pending += [(child, depth + 1) for child in reversed(self.children(session.id))]

    def ancestors(self, session_id: str) -> list[Session]:
        """Lists a session's ancestors, the parent first."""
        found: dict[str, Session] = {}
        session = self.by_id.get(session_id)
        while session and session.parent_id in self.by_id and session.parent_id not in found:
            session = self.by_id[session.parent_id]
            found[session.id] = session
        return list(found.values())

    def titled(self, query: str) -> list[Session]:
        words = fold(query).split()
        if not words:
            return self.newest_first
        titles = ((session, fold(session.title)) for session in self.newest_first)
        return [session for session, title in titles if all(word in title for word in words)]


class Catalog:
    """Keeps the listing, and reads a source's sessions again only when its revision has changed."""

    def __init__(self, histories: Histories, spawned_by: Callable[[], Mapping[str, str]] = dict) -> None:
        self._histories = histories
        self._spawned_by = spawned_by
        self._lock = threading.Lock()
        self._revisions: dict[str, Revision] = {}
        self._sessions: dict[str, list[Session]] = {}  # by source, as are the revisions
        self.problems: list[Refusal] = []  # of the sources that could not be read the last time
        self._spawns = 0
        self._listing: Listing | None = None

    def listing(self) -> Listing:
        with self._lock:
            revisions, self.problems = self._histories.revisions()
            for history in self._histories:
                revision = revisions.get(history.name)
                if revision is not None and revision != self._revisions.get(history.name):
                    self._sessions[history.name] = history.sessions()
                    self._revisions[history.name], self._listing = revision, None
            spawned_by = self._spawned_by()
            if self._listing is None or len(spawned_by) != self._spawns:
                self._listing = Listing(chain.from_iterable(self._sessions.values()), spawned_by)
                self._spawns = len(spawned_by)
            return self._listing
