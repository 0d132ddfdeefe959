"""The one owner of the transcript's `scrollTop`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import js

from threadrail_web.core.anchor import SLACK_PX, Drift, Viewport, follows_after_scroll
from threadrail_web.ui.browser import dom
from threadrail_web.ui.reading.reaching import first_character_reaching, first_child_reaching

QUIET_SECONDS = 0.15
PIN_SECONDS = 0.05
ANCHOR_DEPTH = 3  # a message, its part, a block of that part


class Scroller:
    def __init__(self, element: dom.Element, content: dom.Element, gestured: Callable[[float], None]) -> None:
        """`gestured` hears of the reader's scrolling, with its direction; zero for a press or a release."""
        self.element = element
        self.following = False
        self.at_latest = False
        self.pressed = False
        self._content = content
        self._gestured = gestured
        self._drift = Drift()
        self._anchors: list[tuple[dom.Element, float]] = []  # the best first; a later one serves if it is removed
        self._line: tuple[Any, float] | None = None  # the first character in view, and its offset
        self._pinning = dom.Delayed(PIN_SECONDS, self._pin_line)
        self._scrolled_at = self._height = self._width = 0.0
        self.sizes = dom.resize_observer(self._settle)
        self.forget_messages()
        dom.listen(element, "scroll", self._on_scroll, passive=True, capture=True)
        dom.listen(element, "wheel", self._on_wheel, passive=True)
        dom.listen(element, "pointerdown", self._on_press)
        dom.listen(js.window, "pointerup pointercancel blur", self._on_release)

    @property
    def view(self) -> Viewport:
        return Viewport(self.element.scrollTop, self.element.clientHeight, self.element.scrollHeight)

    @property
    def quiet(self) -> bool:
        """Writing the position ends a fling, so changes above the view wait for this where they can."""
        return time.monotonic() - self._scrolled_at > QUIET_SECONDS

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Keeps the text in view where it is, whatever changes inside."""
        self._settle()
        yield
        self._settle()

    def forget_messages(self) -> None:
        self.sizes.disconnect()
        self.sizes.observe(self.element)
        self.sizes.observe(self._content)

    def first_visible(self) -> dom.Element | None:
        return first_child_reaching(self._content, self.element.getBoundingClientRect().top)

    def offset_of(self, element: dom.Element) -> float:
        return element.getBoundingClientRect().top - self.element.getBoundingClientRect().top

    def exact_offset_of(self, element: dom.Element) -> float:
        """Leaves out the browser's rounding, which would add up each time a place is saved and restored."""
        return self.offset_of(element) - self._drift.owed

    def put(self, element: dom.Element, offset: float) -> None:
        self.move_to(self.element.scrollTop + self.offset_of(element) - offset)

    def move_to(self, top: float) -> None:
        self.following = False
        self._write(top)
        self._unpin_line()

    def focus(self) -> None:
        self.element.focus(dom.options(preventScroll=True))

    def follow(self) -> None:
        self.following = True
        self._write(self.view.limit)

    def follow_if_at_end(self) -> None:
        if self.at_latest and not self.pressed and self.view.below <= SLACK_PX:
            self.follow()

    def _on_scroll(self, event: dom.Event) -> None:
        if event.target == self.element:
            self._settle()
        else:  # a box inside a card
            self._unpin_line()

    def _settle(self) -> None:
        width = self.element.clientWidth
        was_rewrapped, self._width = width != self._width, width
        if was_rewrapped and self._line and not self.following and self._line[0].getBoundingClientRect().height:
            character, offset = self._line
            self._write(self.element.scrollTop + self.offset_of(character) - offset)
        view = self.view
        # The browser also scrolls up when the view is taller for a moment, as between two forms below it.
        was_resized, self._height = view.height != self._height, view.height
        scrolled_by = 0.0 if self.following and was_resized else self._drift.scrolled_by(view)
        if scrolled_by:
            self._scrolled_at = time.monotonic()
            self.following = self.at_latest and not self.pressed and follows_after_scroll(view, scrolled_by)
        self._write(view.limit if self.following else self._drift.wanted(view, self._anchor_moved_by()))
        if scrolled_by:
            self._unpin_line()
            self._gestured(scrolled_by)

    def _unpin_line(self) -> None:
        self._line = None
        self._pinning.request()

    def _pin_line(self) -> None:
        """Notes the line that is to stay put if the width changes. That costs too much to do in every frame."""
        if time.monotonic() - self._scrolled_at < PIN_SECONDS:
            self._pinning.request()
        elif not self.following:
            character = first_character_reaching(self._content, self.element.getBoundingClientRect().top)
            self._line = character, self.offset_of(character)

    def _anchor_moved_by(self) -> float:
        for element, top in self._anchors:
            box = element.getBoundingClientRect()
            if box.height:
                return box.top - self._content.getBoundingClientRect().top - top
        return 0.0

    def _write(self, top: float) -> None:
        if abs(top - self.element.scrollTop) * js.devicePixelRatio > 0.5:
            self.element.scrollTop = top
        self._drift.wrote(top, self.element.scrollTop)
        self._choose_anchors()

    def _choose_anchors(self) -> None:
        edge = self.element.getBoundingClientRect().top
        elements: list[dom.Element] = []  # the innermost first
        while len(elements) < ANCHOR_DEPTH:
            inner = first_child_reaching(elements[0] if elements else self._content, edge)
            if inner is None:
                break
            elements.insert(0, inner)
        if elements:
            message = elements[-1]
            elements += [each for each in (message.nextElementSibling, message.previousElementSibling) if each]
        origin = self._content.getBoundingClientRect().top
        self._anchors = [(element, element.getBoundingClientRect().top - origin) for element in elements]

    def _on_wheel(self, event: dom.Event) -> None:
        # At an edge the wheel causes no scroll event, yet it asks for what lies beyond.
        if event.deltaY and not event.ctrlKey:
            if event.deltaY < 0 and self.element.scrollTop > 0:
                self.following = False
            self._gestured(event.deltaY)

    def _on_press(self, event: dom.Event) -> None:
        if event.target == self.element and event.pointerType == "mouse":  # the content covers all but the scrollbar
            self.pressed, self.following = True, False
            self._gestured(0)

    def _on_release(self, _: dom.Event) -> None:
        if self.pressed:
            self.pressed = False
            self.follow_if_at_end()
            self._gestured(0)
