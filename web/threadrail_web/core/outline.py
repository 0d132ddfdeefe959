"""A session's whole structure, and the scans that bring it up to date."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import blake2b
from itertools import accumulate

from threadrail_shared import leaf
from threadrail_shared.leaf import Entry, Position
from threadrail_web.core.sessions import Json

_entries = lru_cache(maxsize=16)(leaf.unpack)
_minutes = lru_cache(maxsize=16)(leaf.minutes_of)


def content_address(content: bytes) -> str:
    return blake2b(content, digest_size=12).hexdigest()


@dataclass(frozen=True)
class Range:
    after: Position
    through: Position
    digest: str  # empty where the range was put together here, so that the server finds it changed
    leaf: bytes

    @cached_property
    def marks(self) -> bytes:
        return leaf.marks_of(self.leaf)

    @cached_property
    def address(self) -> str:
        return content_address(self.leaf)


class Outline:
    """Immutable. An entry's index is its place in the whole session."""

    def __init__(self, ranges: Sequence[Range] = (), version: str = "") -> None:
        self.ranges = tuple(ranges)
        self.version = version
        self.starts = list(accumulate((len(each.marks) for each in ranges), initial=0))

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, index: int) -> Entry:
        block = self.block_of(index)
        return _entries(self.ranges[block].leaf)[index - self.starts[block]]

    @cached_property
    def marks(self) -> bytes:
        return b"".join(each.marks for each in self.ranges)

    def minute_at(self, index: int) -> int:
        """Costs far less than a whole entry, for sampling across a long session."""
        block = self.block_of(index)
        return int(_minutes(self.ranges[block].leaf)[index - self.starts[block]])

    def block_of(self, index: int) -> int:
        return bisect_right(self.starts, index) - 1

    def index_at(self, position: Position) -> int:
        """The entry at `position`, else the next one; `len(self)` past the end."""
        block = bisect_left(self.ranges, position, key=lambda each: each.through)
        if block == len(self.ranges):
            return len(self)
        entries = _entries(self.ranges[block].leaf)
        return self.starts[block] + bisect_left(entries, position, key=lambda entry: entry.position)


class Scan:
    """Reads an outline page by page. It can be left at any page and taken up again."""

    def __init__(self, base: Outline, *, tail_only: bool = False) -> None:
        self._base = base
        self._accepted: list[Range] = []
        self._cursor: Json | None = None
        self._kept = len(base) - leaf.TAIL_ROWS if tail_only else 0
        if self._kept > 0:
            self._cursor = {"after": base[self._kept - 1].position}

    def request(self) -> Json:
        known = [{"after": each.after, "through": each.through, "digest": each.digest} for each in self._known()]
        return {"cursor": self._cursor, "known": known}

    def accept(self, page: bytes) -> Outline | None:
        """Takes a line of JSON followed by the changed leaves. Gives the outline once it is complete."""
        offset = page.index(b"\n") + 1
        head = json.loads(page[:offset])
        unchanged, sizes = {each.after: each for each in self._known()}, iter(head["leafBytes"])
        for checkpoint in head["checkpoints"]:
            if checkpoint["changed"]:
                start, offset = offset, offset + next(sizes)
                found = Range(checkpoint["after"], checkpoint["through"], checkpoint["digest"], page[start:offset])
            else:
                found = unchanged[checkpoint["after"]]
            self._accepted.append(found)
        self._cursor = head["cursor"]
        if self._cursor:
            return None
        return Outline(self._spliced() if self._kept > 0 else self._accepted, head["version"])

    def _known(self) -> Sequence[Range]:
        if self._kept > 0:
            return ()
        ranges = self._base.ranges
        first = bisect_right(ranges, self._cursor["after"], key=lambda each: each.through) if self._cursor else 0
        return ranges[first : first + leaf.MAX_KNOWN]

    def _spliced(self) -> list[Range]:
        """Joins the new tail to the old ranges. Those before the cut stay as they are; the one that holds it grows."""
        block = self._base.block_of(self._kept - 1)
        ranges, cut = list(self._base.ranges[:block]), self._base.ranges[block]
        entries = _entries(cut.leaf)[: self._kept - self._base.starts[block]]
        entries += [entry for each in self._accepted for entry in leaf.unpack(each.leaf)]
        after = cut.after
        for start in range(0, len(entries), leaf.MAX_ENTRIES):
            chunk = entries[start : start + leaf.MAX_ENTRIES]
            ranges.append(Range(after, chunk[-1].position, "", leaf.pack(chunk)))
            after = chunk[-1].position
        return ranges
