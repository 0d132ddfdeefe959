"""The arithmetic of holding text still while what lies above it changes size."""

from typing import NamedTuple

SLACK_PX = 1.0  # scroll positions are rounded to device pixels
REJOIN_PX = 24  # a reader who scrolls down to within this of the end follows it again


class Viewport(NamedTuple):
    top: float
    height: float
    content: float

    @property
    def limit(self) -> float:
        return max(0.0, self.content - self.height)

    @property
    def below(self) -> float:
        return self.limit - self.top


class Drift:
    """Tells the reader's scrolling from the browser's and from our own."""

    def __init__(self) -> None:
        self._top = 0.0
        self.owed = 0.0  # what rounding took from the last correction; without it, errors would add up

    def scrolled_by(self, view: Viewport) -> float:
        """How far the reader has scrolled since `wrote`. A clamp, after the content shrank, is not the reader."""
        clamped = self._top > view.limit and view.below <= SLACK_PX
        return 0.0 if clamped else view.top - self._top

    def wanted(self, view: Viewport, anchor_moved_by: float) -> float:
        return self._top + self.scrolled_by(view) + anchor_moved_by + self.owed

    def wrote(self, wanted: float, got: float) -> None:
        self._top = got
        self.owed = wanted - got if abs(wanted - got) <= SLACK_PX else 0.0


def follows_after_scroll(view: Viewport, scrolled_by: float) -> bool:
    return scrolled_by > 0 and view.below <= REJOIN_PX
