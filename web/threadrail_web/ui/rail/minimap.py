"""The whole session at a glance, as a thin strip beside the rail. Drag to browse; let go to land."""

from collections.abc import Callable
from typing import Any

import js

from threadrail_shared.leaf import Mark
from threadrail_web.core.days import Calendar
from threadrail_web.core.geometry import densities
from threadrail_web.core.matches import HIT
from threadrail_web.core.outline import Outline
from threadrail_web.ui.browser import dom

BAND_PX = 3
COLUMNS = 16
MAX_PERIODS = 45
LABEL_BANDS = 8  # from one label of the axis to the next, at least

_LAYERS = (  # a mark, its colour, the columns of its densest band, and whether it grows from the far side
    (Mark.PROMPT, "--map-prompt", 10, False),
    (Mark.ERROR, "--danger", 5, True),
    (Mark.COMPACTION, "--map-compaction", 5, True),
    (Mark.REPORT, "--success", 5, True),
)


class Minimap:
    def __init__(self, calendar: Calendar, browse: Callable[[int], None], choose: Callable[[int], None]) -> None:
        self._element = dom.find("#minimap")
        self._canvas, self._thumb = dom.find("canvas", self._element), dom.find(".thumb", self._element)
        self._axis, self._when = dom.find(".axis", self._element), dom.find(".when", self._element)
        self._calendar = calendar
        self._browse = browse
        self._choose = choose
        self._outline = Outline()
        self._hits = bytearray()
        self._dragging = False
        self._frame = dom.Frame(self._paint)
        dom.resize_observer(self._frame.request).observe(self._element)
        dom.listen(js.matchMedia("(prefers-color-scheme: dark)"), "change", lambda _: self._frame.request())
        dom.listen(self._element, "pointerdown pointermove pointerup pointercancel pointerleave", self._on_pointer)
        dom.listen(self._element, "click", lambda _: None)  # or Chromium gives a touch to a neighbour that has one

    def set_outline(self, outline: Outline) -> None:
        self._outline = outline
        self._frame.request()

    def set_hits(self, flags: bytearray) -> None:
        self._hits = flags
        self._frame.request()

    def set_view(self, entries: range) -> None:
        total = len(self._outline) or 1
        self._thumb.hidden = len(entries) >= len(self._outline)
        self._thumb.style.top = f"{(entries.start + len(entries) / 2) / total:.3%}"
        self._thumb.style.height = f"{len(entries) / total:.3%}"

    def _paint(self) -> None:
        height, marks = self._element.clientHeight, self._outline.marks
        count = int(height // BAND_PX)
        self._canvas.width, self._canvas.height = COLUMNS, count
        minutes = [self._outline.minute_at(band * len(marks) // count) for band in range(count if marks else 0)]
        periods = self._calendar.periods(minutes, MAX_PERIODS)
        self._label_axis(periods, count)
        if not minutes:
            return
        context, style = self._canvas.getContext("2d"), js.getComputedStyle(self._element)
        layers = [(densities(marks, mark, count), colour, columns, far) for mark, colour, columns, far in _LAYERS]
        layers.append((densities(self._hits, HIT, count), "--map-hit", COLUMNS, False))
        self._shade(context, style.getPropertyValue("--map-period"), [*periods, count])
        for found, colour, columns, from_far_side in layers:
            context.fillStyle = style.getPropertyValue(colour)
            for band, density in found.items():
                width = max(2, round(density * columns))
                context.fillRect(COLUMNS - width if from_far_side else 0, band, width, 1)

    def _shade(self, context: Any, colour: str, edges: list[int]) -> None:
        """Shades every other period."""
        context.fillStyle = colour
        for start, end in zip(edges[1::2], edges[2::2], strict=False):
            context.fillRect(0, start, COLUMNS, end - start)

    def _label_axis(self, periods: dict[int, str], count: int) -> None:
        labels, earliest = [], 0
        for band, text in periods.items():
            if earliest <= band <= count - LABEL_BANDS / 2:
                labels.append(dom.create("span", "", text))
                labels[-1].style.top, earliest = f"{band / count:.2%}", band + LABEL_BANDS
        self._axis.replaceChildren(*labels)

    def _on_pointer(self, event: dom.Event) -> None:
        total = len(self._outline)
        self._when.hidden = not total or event.type in ("pointerup", "pointercancel", "pointerleave")
        if not total or event.type == "pointerleave":
            return
        box = self._element.getBoundingClientRect()
        share = max(0.0, min((event.clientY - box.top) / box.height, 1.0))
        entry = min(int(share * total), total - 1)
        self._when.textContent, self._when.style.top = (
            self._calendar.moment(self._outline.minute_at(entry)),
            f"{share:.2%}",
        )
        if event.type == "pointerdown" and event.button == 0:
            self._dragging = True
            self._element.setPointerCapture(event.pointerId)
        if self._dragging:
            self._dragging = event.type in ("pointerdown", "pointermove")
            self._browse(entry)
            if event.type == "pointerup":
                self._choose(entry)
