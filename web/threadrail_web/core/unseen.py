"""Counts the messages that have arrived since the reader was last at a session's end."""

from threadrail_shared.leaf import Mark
from threadrail_web.core.outline import Outline
from threadrail_web.core.sessions import Json
from threadrail_web.core.stores import ValueStore

MAX_SESSIONS = 200

_NAME = "seen"  # in storage: the last position seen, by session
_UNCOUNTED = bytes([Mark.IDLE, Mark.NOTICE])


class Unseen:
    def __init__(self, store: ValueStore) -> None:
        self._store = store
        self._seen = store.load(_NAME, Json())

    def count(self, session_id: str, outline: Outline, *, is_at_end: bool) -> int:
        if not len(outline):
            return 0
        last, seen = outline[len(outline) - 1].position, self._seen.get(session_id)
        if seen == last:
            return 0
        if is_at_end or type(seen) is not type(last):  # positions are of another type after a migration
            self._remember(session_id, last)
            return 0
        index = outline.index_at(self._seen[session_id])
        if index < len(outline) and outline[index].position == seen:
            index += 1
        return len(outline.marks[index:].translate(None, _UNCOUNTED))

    def _remember(self, session_id: str, position: object) -> None:
        seen = self._store.load(_NAME, Json())  # another tab may have written since
        seen.pop(session_id, None)
        self._seen = dict(list(seen.items())[1 - MAX_SESSIONS :]) | {session_id: position}
        self._store.save(_NAME, self._seen)
