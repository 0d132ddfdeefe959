"""Shows the resident window. Rows join the page a few at a time, those in view first, always at their true size."""

from collections.abc import Callable, Iterator, Sequence

from threadrail_shared.places import Place
from threadrail_web.core.windows import Direction, Row, Window
from threadrail_web.ui.browser import dom
from threadrail_web.ui.reading.patching import patch_message
from threadrail_web.ui.reading.scroller import Scroller

CHUNK_ROWS = 12
CHUNK_CHARS = 10_000
URGENT_SCREENS = 2
PAGING_SCREENS = 3


class Transcript:
    def __init__(self, page: Callable[[Direction], None], gestured: Callable[[], None]) -> None:
        self.window: Window | None = None
        self._page = page
        self._gestured = gestured
        self.on_mount: list[Callable[[dom.Element], None]] = []  # a message has joined the page, or changed in it
        self.on_land: list[Callable[[Place], None]] = []  # the messages of a place are there, and not yet scrolled to
        self.on_clear: list[Callable[[], object]] = []
        self._list = dom.find("#messages")
        self.scroller = Scroller(dom.find("[data-testid=transcript]"), self._list, self._on_gesture)
        self._elements: dict[str, dom.Element] = {}
        self._first = self._end = 0  # the rows in the page
        self._heading: Direction | None = None
        self._leaving = False
        self._frame = dom.Frame(self._advance)

    def adopt(self, window: Window) -> None:
        """Takes over the messages that the server rendered, wherever the reader has scrolled them to."""
        self._set_window(window)
        self._first, self._end = 0, len(window.rows)
        self._register(window.rows, list(self._list.children))
        first = self.scroller.first_visible()
        offset = self.scroller.offset_of(first) if first else 0
        from_end = self.scroller.element.classList.contains("from-end") and self.scroller.element.scrollTop > -1
        self.scroller.element.classList.remove("from-end")
        if from_end or first is None:
            self.scroller.follow()
        else:
            self.scroller.put(first, offset)

    def clear(self) -> None:
        self.scroller.forget_messages()
        for listener in self.on_clear:
            listener()
        self._list.replaceChildren()
        self.window, self._elements = None, {}

    def land(self, window: Window, place: Place) -> None:
        rows = window.rows
        to_end = place.message_id is None and place.end == "latest"
        landing = window.row_at(place)
        target = window.indexes[landing.id] if landing else 0
        if window is not self.window or not self._first <= target < self._end:
            self.clear()
            self._first = self._end = target
        self._set_window(window)
        self._heading = None
        self._fill_around(rows, target, place.offset)
        for listener in self.on_land:
            listener(place)
        if to_end or not rows:
            self.scroller.follow()
        else:
            self.scroller.put(self._elements[rows[target].id], place.offset)
        self._frame.request()

    def update(self, window: Window) -> None:
        previous = self.window
        with self.scroller.holding():
            self._set_window(window)
            for key in [key for key in self._elements if key not in window.indexes]:
                self.scroller.sizes.unobserve(self._elements[key])
                self._elements.pop(key).remove()
            shown = [window.indexes[key] for key in self._elements]
            self._first = min(shown, default=max(0, len(window.rows) - 1))
            self._end = max(shown, default=self._first - 1) + 1
            for index in range(self._first, self._end):
                row = window.rows[index]
                if row.id not in self._elements:
                    self._insert([row], self._elements[window.rows[index - 1].id].after)
                elif previous and previous.rows[previous.indexes[row.id]].stamp != row.stamp:
                    patch_message(self._elements[row.id], dom.find(".message", dom.parse(row.html)))
                    self._mounted(self._elements[row.id])
            if not self.scroller.pressed:
                self._mount_below(window.rows)
        self._frame.request()

    def set_leaving(self, leaving: bool) -> None:
        """Pauses the adding of rows while they are about to be replaced."""
        self._leaving = leaving
        self._frame.request()

    def element(self, message_id: str) -> dom.Element | None:
        return self._elements.get(message_id)

    def first_visible(self) -> tuple[Row, float] | None:
        """Gives the first row in view, with its offset."""
        element = self.scroller.first_visible()
        if self.window is None or element is None:
            return None
        row = self.window.rows[self.window.indexes[dom.data(element, "message-id")]]
        return row, self.scroller.exact_offset_of(element)

    @property
    def fits(self) -> bool:
        """Tells whether the whole session is in view."""
        window = self.window
        if window is None or window.has_older or window.has_newer:
            return False
        return len(self._elements) == len(window.rows) and not self.scroller.view.limit

    def in_view(self) -> Iterator[tuple[Row, dom.Element]]:
        first = self.first_visible()
        if self.window and first:
            for row in self.window.rows[self.window.indexes[first[0].id] : self._end]:
                if self.scroller.offset_of(self._elements[row.id]) > self.scroller.element.clientHeight:
                    return
                yield row, self._elements[row.id]

    def _mounted(self, element: dom.Element) -> None:
        for listener in self.on_mount:
            listener(element)

    def _set_window(self, window: Window) -> None:
        self.window = window
        self.scroller.at_latest = not window.has_newer

    def _fill_around(self, rows: Sequence[Row], target: int, offset: float) -> None:
        height = self.scroller.element.clientHeight

        def reach() -> float:
            """Measures from the target's top to the end of what is in the page."""
            element = self._elements.get(rows[target].id) if rows else None
            if element is None:
                return -offset
            return self._list.getBoundingClientRect().bottom - element.getBoundingClientRect().top

        while self._end < len(rows) and reach() + offset < height:
            self._mount_below(rows)
        while self._first > 0 and self._list.offsetHeight - reach() < max(offset, height - reach()):
            self._mount_above(rows)

    def _on_gesture(self, direction: float) -> None:
        if direction:
            self._heading = "older" if direction < 0 else "newer"
        self._gestured()
        self._frame.request()

    def _advance(self) -> None:
        scroller = self.scroller
        if self.window is None or self._leaving or scroller.pressed:  # the thumb must not move under the reader's hand
            return
        rows, view = self.window.rows, scroller.view
        above, below = self._first > 0, self._end < len(rows)
        if above and (view.top < view.height * URGENT_SCREENS or (scroller.quiet and not below)):
            with scroller.holding():
                self._mount_above(rows)
        elif below:
            with scroller.holding():
                self._mount_below(rows)
        if above or below:
            self._frame.request()
        near = view.height * PAGING_SCREENS
        if not above and view.top < near and (self._heading == "older" or not view.limit):
            self._page("older")
        if not below and view.below < near and (self._heading == "newer" or not view.limit):
            self._page("newer")

    def _mount_above(self, rows: Sequence[Row]) -> None:
        chunk = _chunk(rows[max(0, self._first - CHUNK_ROWS) : self._first][::-1])[::-1]
        self._first -= len(chunk)
        self._insert(chunk, self._list.prepend)

    def _mount_below(self, rows: Sequence[Row]) -> None:
        chunk = _chunk(rows[self._end : self._end + CHUNK_ROWS])
        self._end += len(chunk)
        self._insert(chunk, self._list.append)

    def _insert(self, rows: Sequence[Row], place: Callable[[dom.Element], None]) -> None:
        fragment = dom.parse("".join(row.html for row in rows))
        elements = list(fragment.children)
        place(fragment)
        self._register(rows, elements)

    def _register(self, rows: Sequence[Row], elements: Sequence[dom.Element]) -> None:
        for row, element in zip(rows, elements, strict=True):
            self._elements[row.id] = element
            self.scroller.sizes.observe(element)
            self._mounted(element)


def _chunk(rows: Sequence[Row]) -> Sequence[Row]:
    """Takes as many rows as one frame has time for."""
    chars = 0
    for count, row in enumerate(rows, 1):
        chars += len(row.html)
        if chars > CHUNK_CHARS:
            return rows[:count]
    return rows
