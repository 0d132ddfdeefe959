"""The whole session at a glance, as a thin strip beside the rail. Drag to browse; let go to land."""

from collections.abc import Callable

import js

from threadrail_shared.leaf import Mark
from threadrail_web.core.geometry import bands
from threadrail_web.core.matches import HIT
from threadrail_web.core.outline import Outline
from threadrail_web.ui.browser import dom

BAND_PX = 3

_LAYERS = (  # the rarer a mark, the later it is painted
    (Mark.PROMPT, "--map-prompt"),
    (Mark.ERROR, "--danger"),
    (Mark.COMPACTION, "--map-compaction"),
    (Mark.REPORT, "--success"),
)


class Minimap:
    def __init__(self, browse: Callable[[int], None], choose: Callable[[int], None]) -> None:
        self._element = dom.find("#minimap")
        self._canvas, self._thumb = dom.find("canvas", self._element), dom.find(".thumb", self._element)
        self._browse = browse
        self._choose = choose
        self._outline = Outline()
        self._hits = b""
        self._dragging = False
        self._frame = dom.Frame(self._paint)
        dom.resize_observer(self._frame.request).observe(self._element)
        dom.listen(js.matchMedia("(prefers-color-scheme: dark)"), "change", lambda _: self._frame.request())
        dom.listen(self._element, "pointerdown pointermove pointerup pointercancel", self._on_pointer)

    def set_outline(self, outline: Outline) -> None:
        self._outline = outline
        self._frame.request()

    def set_hits(self, flags: bytes) -> None:
        self._hits = flags
        self._frame.request()

    def set_view(self, entries: range) -> None:
        total = len(self._outline) or 1
        self._thumb.hidden = len(entries) >= len(self._outline)
        self._thumb.style.top = f"{(entries.start + len(entries) / 2) / total:.3%}"
        self._thumb.style.height = f"{len(entries) / total:.3%}"

    def _paint(self) -> None:
        count, marks = int(self._element.clientHeight // BAND_PX), self._outline.marks
        self._canvas.width, self._canvas.height = 1, count
        if not count or not marks:
            return
        context, style = self._canvas.getContext("2d"), js.getComputedStyle(self._element)
        layers = [(bands(marks, mark, count), colour) for mark, colour in _LAYERS]
        layers.append((bands(self._hits, HIT, count), "--map-hit"))
        for found, colour in layers:
            context.fillStyle = style.getPropertyValue(colour)
            for band in found:
                context.fillRect(0, band, 1, 1)

    def _on_pointer(self, event: dom.Event) -> None:
        if event.type == "pointerdown" and event.button == 0 and len(self._outline):
            self._dragging = True
            self._element.setPointerCapture(event.pointerId)
        if not self._dragging:
            return
        box, total = self._element.getBoundingClientRect(), len(self._outline)
        entry = max(0, min(int((event.clientY - box.top) / box.height * total), total - 1))
        self._dragging = event.type in ("pointerdown", "pointermove")
        self._browse(entry)
        if event.type == "pointerup":
            self._choose(entry)
