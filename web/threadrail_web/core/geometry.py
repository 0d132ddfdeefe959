"""Where each marker of the rail lies. One prefix sum per range; exact offsets only for ranges on screen."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from threadrail_shared.leaf import Mark
from threadrail_web.core.outline import Outline

MAX_SPACER_PX = 4_000_000  # browsers cap heights, and lose whole pixels well before the cap

TOOL_MARKS = frozenset({Mark.TOOL, Mark.EDIT, Mark.FAILED_TOOL})
FILTERS: dict[str, frozenset[Mark]] = {
    "all": frozenset(Mark),
    "talk": frozenset(Mark) - TOOL_MARKS,
    "prompts": frozenset({Mark.PROMPT}),
    "errors": frozenset({Mark.ERROR, Mark.FAILED_TOOL}),
    "edits": frozenset({Mark.EDIT}),
}


class Metrics(NamedTuple):
    height: float
    gap: float
    group_gap: float  # added before each prompt


class Marker(NamedTuple):
    entry: int  # its index in the outline
    top: float


class RailLayout:
    """A row is a place among the markers that are shown."""

    def __init__(self, outline: Outline, shown: Collection[Mark], metrics: Metrics) -> None:
        self.outline = outline
        self.metrics = metrics
        self._shown = frozenset(shown)
        self._pitch = metrics.height + metrics.gap
        self._group_gap = metrics.group_gap if Mark.PROMPT in shown else 0
        hidden = bytes(set(Mark) - self._shown)
        counts = [len(each.marks.translate(None, hidden)) for each in outline.ranges]
        heights = (
            count * self._pitch + each.marks.count(Mark.PROMPT) * self._group_gap
            for count, each in zip(counts, outline.ranges, strict=True)
        )
        self._first_rows = list(accumulate(counts, initial=0))
        self._tops = list(accumulate(heights, initial=0.0))
        self._markers = lru_cache(maxsize=4)(self._lay_out)
        self.extent = self._tops[-1]

    def __len__(self) -> int:
        return self._first_rows[-1]

    def __getitem__(self, row: int) -> Marker:
        block = bisect_right(self._first_rows, row) - 1
        return self._markers(block)[row - self._first_rows[block]]

    def rows_between(self, top: float, bottom: float) -> range:
        """The rows that reach into a span of offsets."""
        return range(self._rows_above(top - self.metrics.height), self._rows_above(bottom))

    def row_of(self, entry: int) -> int:
        """The row of an entry, or of the last one shown before it. The rail must not be empty."""
        block = min(self.outline.block_of(entry), len(self.outline.ranges) - 1)
        within = bisect_right(self._markers(block), entry, key=lambda marker: marker.entry)
        return max(0, self._first_rows[block] + within - 1)

    def _rows_above(self, offset: float) -> int:
        block = max(0, bisect_right(self._tops, offset) - 1)
        if block == len(self.outline.ranges):
            return len(self)
        return self._first_rows[block] + bisect_left(self._markers(block), offset, key=lambda marker: marker.top)

    def _lay_out(self, block: int) -> list[Marker]:
        markers, top = [], self._tops[block]
        for entry, mark in enumerate(self.outline.ranges[block].marks, self.outline.starts[block]):
            if mark in self._shown:
                top += self._group_gap if mark == Mark.PROMPT else 0
                markers.append(Marker(entry, top))
                top += self._pitch
        return markers


class ScrollMap(NamedTuple):
    """Relates offsets in the layout to the scroll positions of a spacer that may be shorter."""

    extent: float
    viewport: float

    @property
    def spacer(self) -> float:
        return min(self.extent, MAX_SPACER_PX)

    @property
    def scale(self) -> float:
        if self.extent <= MAX_SPACER_PX:
            return 1.0
        return (self.extent - self.viewport) / (self.spacer - self.viewport)

    def clamp(self, offset: float) -> float:
        return max(0.0, min(offset, self.extent - self.viewport))

    def offset_at(self, scroll_top: float) -> float:
        # Scroll positions are rounded, which must not leave the last markers out of reach.
        at_end = self.scale > 1 and scroll_top >= self.spacer - self.viewport - 1
        return self.clamp(self.extent if at_end else scroll_top * self.scale)

    def scroll_top_at(self, offset: float) -> float:
        return offset / self.scale

    def revealing(self, offset: float, top: float, bottom: float, margin: float) -> float:
        """The offset at which a span is in view: moved just enough if it is near, else with it in the middle."""
        if not offset - self.viewport / 2 < top < offset + self.viewport * 1.5:
            return self.clamp((top + bottom - self.viewport) / 2)
        return self.clamp(max(min(offset, top - margin), bottom + margin - self.viewport))


def densities(marks: bytes | bytearray, mark: int, count: int) -> dict[int, float]:
    """Tells how often each of `count` equal bands of a session has the mark, against the band that has it most."""
    found, index = {}, marks.find(mark)
    while index >= 0:
        band = index * count // len(marks)
        next_band_start = math.ceil((band + 1) * len(marks) / count)
        found[band] = marks.count(mark, index, next_band_start)
        index = marks.find(mark, next_band_start)
    most = max(found.values(), default=1)
    return {band: number / most for band, number in found.items()}
