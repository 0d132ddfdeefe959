"""All sessions, newest first, with their family ties."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from msgspec.structs import replace

from threadrail.model import Session
from threadrail.opencode.storage.store import Store
from threadrail_web.core.words import fold


class Listing:
    """The sessions at one moment. `parent_id` is the native parent, or else the session that spawned it."""

    def __init__(self, sessions: list[Session], spawned_by: Mapping[str, str]) -> None:
        linked = (replace(s, parent_id=spawned_by[s.id]) if s.id in spawned_by else s for s in sessions)
        self.by_id = {session.id: session for session in linked}
        listed = (session for session in self.by_id.values() if session.id == session.stored_id)
        self.newest_first = sorted(listed, key=lambda session: (-session.updated, session.id))

    @cached_property
    def _children(self) -> Mapping[str | None, list[Session]]:
        children = defaultdict(list)
        for session in self.newest_first:
            children[session.parent_id].append(session)
        return dict(children)

    def children(self, session_id: str) -> list[Session]:
        return self._children.get(session_id, [])

    def descendants(self, session_id: str) -> Iterator[tuple[Session, int]]:
        """Depth first, each with its depth."""
        seen = {session_id}  # 1.x does not check parents, so they can form a loop
        pending = [(child, 1) for child in reversed(self.children(session_id))]
        while pending:
            session, depth = pending.pop()
            if session.id not in seen:
                seen.add(session.id)
                yield session, depth
                pending += [(child, depth + 1) for child in reversed(self.children(session.id))]

    def ancestors(self, session_id: str) -> list[Session]:
        """The parent first."""
        found: dict[str, Session] = {}
        session = self.by_id.get(session_id)
        while session and (session := self.by_id.get(session.parent_id or "")) and session.id not in found:
            found[session.id] = session
        return list(found.values())

    def titled(self, query: str) -> list[Session]:
        words = fold(query).split()
        if not words:
            return self.newest_first
        titles = ((session, fold(session.title)) for session in self.newest_first)
        return [session for session, title in titles if all(word in title for word in words)]


class Catalog:
    def __init__(self, store: Store, spawned_by: Callable[[], Mapping[str, str]] = dict) -> None:
        self._store = store
        self._spawned_by = spawned_by
        self._lock = threading.Lock()
        self._key: object = None
        self._listing = Listing([], {})

    def listing(self) -> Listing:
        with self._lock:
            links = self._spawned_by()
            if (key := (self._store.revision(), len(links))) != self._key:
                self._listing, self._key = Listing(self._store.sessions(), links), key
            return self._listing
