"""The structure of a whole session, in ranges that a client can revalidate one by one."""

import threading
from bisect import bisect_right
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, NamedTuple

from cachetools import LRUCache
from msgspec import Meta

from threadrail.domain.errors import Refusal
from threadrail.domain.log import MessageLog
from threadrail.domain.wire import Wire
from threadrail.history.histories import Histories
from threadrail.history.scope import SessionRequest, scoped
from threadrail_shared import leaf
from threadrail_shared.leaf import Position, precedes

PAGE_ENTRIES = 16_384
PAGE_CHECKPOINTS = 512
RANGES_PER_READ = 32  # from the index
CACHE_BYTES = 12 << 20
_BYTES_PER_CACHED_RANGE = 400


class Known(Wire):
    after: Position
    through: Position
    digest: str


class Checkpoint(Known):
    changed: bool


class Cursor(Wire):
    """Where a scan stands. Its horizon keeps out what is appended meanwhile."""

    after: Position
    horizon: Position | None = None
    total: int = 0
    undo: str = ""
    version: str = ""


class OutlineRequest(SessionRequest):
    cursor: Cursor | None = None
    known: Annotated[list[Known], Meta(max_length=leaf.MAX_KNOWN)] = []

    def __post_init__(self) -> None:
        if any(earlier.through != later.after for earlier, later in pairwise(self.known)):
            raise ValueError("The `known` checkpoints must be contiguous and in order")


class Range(NamedTuple):
    after: Position
    through: Position
    digest: str
    size: int
    version: str
    leaf: bytes | None  # None until someone needs the entries


class Page(NamedTuple):
    checkpoints: list[Checkpoint]
    leaves: list[bytes]  # one for each changed checkpoint
    total: int
    version: str
    cursor: Cursor | None


StoredRanges = Callable[[str, Position], list[Range]]  # a few, from that position on


def read_range(log: MessageLog, after: Position, end: Position, version: str, earlier: Range | None) -> Range:
    """Reads up to a leaf's worth of messages. An earlier reading spares all the work that it provably can."""
    if earlier and earlier.version == version:
        full = earlier.size == leaf.MAX_ENTRIES
        if earlier.through == end or (full and not precedes(end, earlier.through)):
            return earlier
    run = log.digest(after, end, leaf.MAX_ENTRIES)
    through = run.last if run.last is not None and run.size == leaf.MAX_ENTRIES else end
    kept = earlier.leaf if earlier and earlier.digest == run.digest else None
    return Range(after, through, run.digest, run.size, version, kept)


def leaf_of(log: MessageLog, found: Range) -> bytes:
    return leaf.pack(log.entries(found.after, found.through)) if found.leaf is None else found.leaf


class Outlines:
    def __init__(self, histories: Histories, stored_ranges: StoredRanges = lambda session_id, after: []) -> None:
        self._histories = histories
        self._stored_ranges = stored_ranges
        self._lock = threading.Lock()
        self._recent: LRUCache[tuple[str, Position], Range] = LRUCache(
            CACHE_BYTES, lambda kept: _BYTES_PER_CACHED_RANGE + len(kept.leaf or b"")
        )

    def page(self, request: OutlineRequest) -> Page:
        revision = self._histories.revision_of(request.session_id)
        with scoped(self._histories, request) as log:
            version = self._histories.version(log, revision)
            cursor, horizon = _resume(log, request.cursor, version)
            digests = {(log.checked(k.after), log.checked(k.through)): k.digest for k in request.known}
            # The last one known is the tail, whose end is no boundary: it grows before a new range starts.
            boundaries = [known.through for known in request.known[:-1]]
            # A full list may go on beyond its last item, so that item is left to the next page.
            pause_at = request.known[-1].after if len(request.known) == leaf.MAX_KNOWN else None

            checkpoints: list[Checkpoint] = []
            leaves: list[bytes] = []
            after, room = cursor.after, PAGE_ENTRIES
            while after != horizon and room >= leaf.MAX_ENTRIES and len(checkpoints) < PAGE_CHECKPOINTS:
                if len(checkpoints) % RANGES_PER_READ == 0:
                    self._load_stored(log.session.id, after)
                upcoming = bisect_right(boundaries, after)
                end = min([horizon, *boundaries[upcoming : upcoming + 1]])
                found = read_range(log, after, end, version, self._recall(log.session.id, after))
                changed = found.through == horizon or digests.get((after, found.through)) != found.digest
                if changed:
                    leaves.append(leaf_of(log, found))
                    found = found._replace(leaf=leaves[-1])
                    room -= found.size
                with self._lock:
                    self._recent[log.session.id, after] = found
                checkpoints.append(Checkpoint(after, found.through, found.digest, changed))
                after = found.through
                if after == pause_at:
                    break
        onward = Cursor(after, horizon, cursor.total, cursor.undo, cursor.version)
        return Page(checkpoints, leaves, cursor.total, cursor.version, None if after == horizon else onward)

    def _load_stored(self, session_id: str, after: Position) -> None:
        if self._recall(session_id, after):
            return
        for stored in self._stored_ranges(session_id, after):
            with self._lock:
                self._recent.setdefault((session_id, stored.after), stored)

    def _recall(self, session_id: str, after: Position) -> Range | None:
        with self._lock:
            return self._recent.get((session_id, after))


def _resume(log: MessageLog, cursor: Cursor | None, version: str) -> tuple[Cursor, Position]:
    after = log.checked(cursor.after) if cursor else log.start
    if cursor is None or cursor.horizon is None:
        cursor, horizon = Cursor(after, None, log.count(after), log.session.undo, version), log.last
    elif cursor.undo == log.session.undo:
        horizon = log.checked(cursor.horizon)
    else:
        raise Refusal("conflict", "The session was undone while its outline was being read.")
    return cursor, max(after, horizon)
