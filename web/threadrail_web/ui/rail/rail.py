"""The rail: one marker for each message of the whole session, of which only those in view exist."""

from collections.abc import Callable, Collection

from threadrail_shared.leaf import Entry, Mark, Position
from threadrail_web.core.days import Calendar
from threadrail_web.core.geometry import Metrics, RailLayout, ScrollMap
from threadrail_web.core.matches import Matches
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.outline import Outline
from threadrail_web.ui.browser import dom
from threadrail_web.ui.rail.labels import Labels
from threadrail_web.ui.rail.marker import MarkerNode
from threadrail_web.ui.rail.preview import Preview

OVERSCAN_PX = 120
REVEAL_MARGIN_PX = 60
NEARBY_ROWS = 11
WHEEL_LINE_PX = 16
LABELLED_FROM_PX = 100  # of width


class Rail:
    def __init__(
        self, session: OpenSession, calendar: Calendar, choose: Callable[[Entry], None], moved: Callable[[], None]
    ) -> None:
        self.element = dom.find("[data-testid=rail]")
        self._spacer = dom.find(".spacer", self.element)
        self._template = dom.find(".marker", dom.find("#marker-template").content)
        self._preview = Preview(session)
        self._calendar = calendar
        self._day = dom.find("#rail-day")
        self._choose = choose
        self._moved = moved
        self._shown: Collection[Mark] = set(Mark)
        self.layout = RailLayout(Outline(), self._shown, Metrics(1, 0, 0))
        self._map = ScrollMap(0, 0)
        self._offset = self._scroll_top = 0.0
        self._nodes: dict[int, MarkerNode] = {}  # by row
        self._spare: list[MarkerNode] = []
        self._active: Position | None = None
        self._cursor: int | None = None
        self._matches = Matches()
        self._browsing = self._reveal_due = self._is_labelled = False
        self._frame = dom.Frame(self._draw)
        self._labels = Labels(session, self._frame.request)
        dom.resize_observer(self._measure).observe(self.element)
        dom.listen(self.element, "scroll", self._on_scroll, passive=True)
        dom.listen(self.element, "wheel", self._on_wheel, passive=False)
        dom.listen(self.element, "keydown", self._on_key)
        dom.listen(self.element, "focus", self._on_focus)
        dom.listen(self.element, "blur pointerleave", self._on_leave)
        dom.delegate(self.element, "pointermove", ".marker", self._on_hover)
        dom.delegate(self.element, "click", ".marker", lambda marker, _: self._pick(self._row_of_node(marker)))

    @property
    def entries_in_view(self) -> range:
        rows = self.layout.rows_between(self._offset, self._offset + self._map.viewport)
        return range(self.layout[rows[0]].entry, self.layout[rows[-1]].entry + 1) if rows else range(0)

    def set_outline(self, outline: Outline | None) -> None:
        """Shows an outline, or nothing while it is not known."""
        if outline is None:
            self.element.removeAttribute("data-total")
        else:
            self.element.setAttribute("data-total", str(len(outline)))
            self._labels.distrust_end_of(outline)
        self._lay_out(outline or Outline())

    def set_shown(self, marks: Collection[Mark]) -> None:
        self._shown, self._browsing = marks, False
        self._lay_out(self.layout.outline)

    def reset(self) -> None:
        """Forgets all positions, which mean something else in another session."""
        self._active, self._cursor, self._browsing = None, None, False
        self.layout = RailLayout(Outline(), self._shown, self.layout.metrics)
        self._preview.hide()

    def set_active(self, position: Position, *, gesture: bool) -> None:
        """Marks the reader's message.

        A rail that is being browsed stays put until the reader turns to the transcript.
        """
        self._browsing &= not gesture
        self._active, self._reveal_due = position, not self._browsing
        self._frame.request()

    def take_focus(self) -> None:
        """Starts at the reader's message, also where the rail has only just been displayed."""
        self._browsing, self._reveal_due = False, True
        self._measure()
        self.element.focus()

    def stop_browsing(self) -> None:
        self._browsing = False

    def browse_to(self, entry: int) -> None:
        if len(self.layout):
            self._browse(self.layout[self.layout.row_of(entry)].top - self._map.viewport / 2)

    def set_matches(self, matches: Matches) -> None:
        self._matches = matches
        self._frame.request()

    def _lay_out(self, outline: Outline) -> None:
        held = self._entry_at_top() if self._browsing else None
        self.layout = RailLayout(outline, self._shown, self._metrics())
        if not len(self.layout):
            self._cursor = None
        elif self._cursor is not None:
            self._cursor = min(self._cursor, len(self.layout) - 1)
        if held and len(self.layout):
            self._offset = self.layout[self.layout.row_of(outline.index_at(held[0]))].top - held[1]
        self._reveal_due = not self._browsing
        self._fit()

    def _entry_at_top(self) -> tuple[Position, float] | None:
        rows = self.layout.rows_between(self._offset, self._offset + self._map.viewport)
        marker = self.layout[rows[0]] if rows else None
        return marker and (self.layout.outline[marker.entry].position, marker.top - self._offset)

    def _metrics(self) -> Metrics:
        height, gap, group_gap = (probe.getBoundingClientRect().height for probe in dom.find_all("#rail-probes i"))
        return Metrics(height or 1, gap, group_gap)

    def _measure(self) -> None:
        self._is_labelled = self.element.clientWidth >= LABELLED_FROM_PX
        if self._metrics() != self.layout.metrics:
            self._lay_out(self.layout.outline)
        else:
            self._fit()

    def _fit(self) -> None:
        self._map = ScrollMap(self.layout.extent, self.element.clientHeight)
        self._spacer.style.height = f"{self._map.spacer}px"
        self._scroll_to(self._offset)
        self._draw()

    def _scroll_to(self, offset: float) -> None:
        self._offset = self._map.clamp(offset)
        wanted = self._map.scroll_top_at(self._offset)
        if abs(self.element.scrollTop - wanted) >= 0.5:
            self.element.scrollTop = wanted
        self._scroll_top = self.element.scrollTop
        if self._map.scale == 1:
            self._offset = self._scroll_top

    def _browse(self, offset: float) -> None:
        self._browsing, self._reveal_due = True, False
        self._scroll_to(offset)
        self._frame.request()

    def _revealing(self, row: int) -> float:
        top = self.layout[row].top
        return self._map.revealing(self._offset, top, top + self.layout.metrics.height, REVEAL_MARGIN_PX)

    def _active_row(self) -> int | None:
        if self._active is None or not len(self.layout):
            return None
        return self.layout.row_of(self.layout.outline.index_at(self._active))

    def _draw(self) -> None:
        layout, active = self.layout, self._active_row()
        if self._reveal_due and active is not None:
            self._reveal_due = False
            self._scroll_to(self._revealing(active))
        rows = layout.rows_between(self._offset - OVERSCAN_PX, self._offset + self._map.viewport + OVERSCAN_PX)
        leaving = [self._nodes.pop(row) for row in list(self._nodes) if row not in rows]
        entries = [layout.outline[layout[row].entry] for row in rows]
        for row, entry, date in zip(rows, entries, self._dates(rows, entries), strict=True):
            node = self._nodes[row] = self._nodes.get(row) or (leaving.pop() if leaving else self._add_node())
            marker = layout[row]
            flags = (
                ("active", row == active),
                ("cursor", row == self._cursor),
                ("hit", self._matches.has(marker.entry)),
            )
            states = " ".join(name for name, on in flags if on) or "plain"
            words = self._labels.get(entry) if self._is_labelled else None
            node.draw(entry, round(marker.top - self._offset + self._scroll_top, 2), states, words, date)
        for node in leaving:
            node.element.remove()
        self._spare += leaving
        if self._cursor in self._nodes:
            self.element.setAttribute("aria-activedescendant", self._nodes[self._cursor or 0].element.id)
        else:
            self.element.removeAttribute("aria-activedescendant")
        if self._is_labelled:
            self._labels.want(entries)
            top = self.entries_in_view
            dom.set_text(self._day, self._calendar.moment(layout.outline[top[0]].minute) if top else "")
        self._moved()

    def _dates(self, rows: range, entries: list[Entry]) -> list[str]:
        """Dates the first marker of each day."""
        if not rows or not self._is_labelled:
            return [""] * len(rows)
        day = self._calendar.day(self.layout.outline[self.layout[rows[0] - 1].entry].minute) if rows[0] else None
        dates = []
        for entry in entries:
            earlier, day = day, self._calendar.day(entry.minute)
            dates.append("" if day == earlier else self._calendar.date(entry.minute))
        return dates

    def _add_node(self) -> MarkerNode:
        node = self._spare.pop() if self._spare else MarkerNode(self._template, self._spacer.children.length)
        self._spacer.append(node.element)
        return node

    def _row_of_node(self, marker: dom.Element) -> int:
        return next(row for row, node in self._nodes.items() if node.element == marker)

    def _pick(self, row: int) -> None:
        self._preview.hide()
        self._browsing, self._reveal_due = True, False  # the marker stays under the pointer
        self._choose(self.layout.outline[self.layout[row].entry])

    def _show_preview(self, row: int) -> None:
        nearby = sorted(
            range(max(0, row - NEARBY_ROWS), min(len(self.layout), row + NEARBY_ROWS + 1)), key=lambda r: abs(r - row)
        )
        self._preview.show(self._nodes[row].element, [self.layout.outline[self.layout[r].entry].id for r in nearby])

    def _on_scroll(self, _: dom.Event) -> None:
        scroll_top = self.element.scrollTop
        if scroll_top != self._scroll_top:
            self._browsing, self._reveal_due = True, False
            self._scroll_top, self._offset = scroll_top, self._map.offset_at(scroll_top)
            self._preview.hide()
            self._draw()

    def _on_wheel(self, event: dom.Event) -> None:
        if self._map.scale > 1 and not event.ctrlKey:  # a native step would be scaled up with the spacer
            event.preventDefault()
            self._preview.hide()
            self._browse(self._offset + event.deltaY * (WHEEL_LINE_PX if event.deltaMode else 1))

    def _on_hover(self, marker: dom.Element, event: dom.Event) -> None:
        if event.pointerType != "touch" and dom.data(marker, "marker-id") != self._preview.message_id:
            self._show_preview(self._row_of_node(marker))

    def _on_focus(self, _: dom.Event) -> None:
        row = self._active_row()
        if row is not None and self.element.matches(":focus-visible"):
            self._move_cursor(row)

    def _on_leave(self, event: dom.Event) -> None:
        self._preview.hide()
        if event.type == "blur":
            self._cursor = None
            self._frame.request()

    def _on_key(self, event: dom.Event) -> None:
        if not len(self.layout) or event.ctrlKey or event.metaKey or event.altKey:
            return
        row = (self._active_row() or 0) if self._cursor is None else self._cursor
        screen, every = max(1, len(self.layout.rows_between(0, self._map.viewport)) - 2), len(self.layout)
        steps = {"ArrowUp": -1, "ArrowDown": 1, "PageUp": -screen, "PageDown": screen, "Home": -every, "End": every}
        if event.key in steps:
            self._move_cursor(max(0, min(row + steps[event.key], every - 1)))
        elif event.key in ("Enter", " "):
            self._pick(row)
        else:
            return
        event.preventDefault()

    def _move_cursor(self, row: int) -> None:
        self._cursor = row
        self._browse(self._revealing(row))
        self._draw()
        self._show_preview(row)
