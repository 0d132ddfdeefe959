"""Brings a match into view and marks it. Highlights are ranges that the browser paints, so no message is changed."""

import asyncio
import re
from collections.abc import Callable, Sequence
from typing import Any

import js

from threadrail_shared.places import Place
from threadrail_shared.replies import Occurrence
from threadrail_web.core.open_session import OpenSession
from threadrail_web.ui.browser import client, dom
from threadrail_web.ui.reading.cards import Cards
from threadrail_web.ui.reading.session_view import SessionView
from threadrail_web.ui.search.occurrences import Found, occurrences, ranges_of

MAX_RANGES = 200  # in one message
MARGIN_PX = 72  # clear of the find bar


class Highlights:
    def __init__(self, session: OpenSession, view: SessionView, cards: Cards) -> None:
        self._session = session
        self._view = view
        self._transcript = view.transcript
        self._scroller = view.transcript.scroller
        self._cards = cards
        self._showing = dom.Latest()
        self._opened: list[dom.Element] = []

    def go_to_hit(self, place: Place, query: str, *, is_partial: bool) -> None:
        """Lands on a search's hit, at the line that its snippet has shown."""
        self.clear()
        self._view.leave_for(place, arrived=lambda: self._showing.run(self._show_hit(place, query, is_partial)))

    def go_to_occurrence(self, place: Place, text: str, choose: Callable[[int], int | None]) -> None:
        """Opens all that holds a text in one message. `choose` hears how often it occurs there, and picks one."""

        def show() -> None:
            self._showing.run(self._show_occurrence(place, text, choose))

        self._showing.cancel()
        if self._is_at(place) and not self._view.is_jumping:
            show()
        else:
            self._view.leave_for(place, new_entry=False, arrived=show)

    def mark_others(self, messages: Sequence[tuple[dom.Element, int]], text: str) -> None:
        """Marks the occurrences in some messages, around the one of each that is named."""
        found: list[Found] = []
        for message, number in messages:
            first = max(0, number - MAX_RANGES // 2)
            found += occurrences(message, text)[first : first + MAX_RANGES]
        _paint("match", ranges_of(found))

    def clear(self) -> None:
        self._showing.cancel()
        self._opened = []
        js.CSS.highlights.clear()

    def take_back(self) -> None:
        """Also closes the cards that were opened for a text that is no longer the one sought."""
        with self._scroller.holding():
            for card in self._opened:
                card.open = False
        self.clear()

    def _is_at(self, place: Place) -> bool:
        return self._session.active is not None and self._session.active.id == place.message_id

    async def _show_hit(self, place: Place, query: str, is_partial: bool) -> None:
        if place.message_id is None:
            return
        where = {"sessionID": place.session_id, "messageID": place.message_id, "q": query, "partial": is_partial}
        spot = await client.attempt(client.post(Occurrence, "/ui/locate", where))
        part = spot and self._part(place, spot["part"])
        if not spot or not part:
            return
        await self._open(part)
        found = occurrences(part, spot["text"], overlapping=True)
        found = found[min(spot["number"], len(found) - 1) :]
        for word in sorted(re.findall(r"\w+", spot["text"]), key=len, reverse=True):  # markup may stand between them
            found = found or occurrences(part, word)
        self._reveal(place, found[:1])

    async def _show_occurrence(self, place: Place, text: str, choose: Callable[[int], int | None]) -> None:
        where = {"sessionID": place.session_id, "messageID": place.message_id, "q": text}
        indexes = await client.attempt(client.post(list[int], "/ui/find/parts", where))
        parts = filter(None, (self._part(place, index) for index in indexes or ()))
        await asyncio.gather(*map(self._open, parts))
        message = self._transcript.element(place.message_id or "")
        if message and indexes is not None and not message.querySelector(".body.failed"):
            found = occurrences(message, text)
            number = choose(len(found))
            if number is not None:
                self._reveal(place, found[number : number + 1])

    def _part(self, place: Place, index: int | None) -> dom.Element | None:
        message = self._transcript.element(place.message_id or "")
        return (message and message.querySelector(f"[data-part='{index}']")) or None

    async def _open(self, part: dom.Element) -> None:
        if part.tagName == "DETAILS" and not part.open:
            self._opened.append(part)
        await client.attempt(self._cards.show(part, whole=True))

    def _reveal(self, place: Place, found: list[Found]) -> None:
        ranges = ranges_of(found)
        _paint("current-match", ranges)
        if not ranges or not self._is_at(place):  # the reader may have scrolled on meanwhile
            return
        (match,) = ranges
        element = match.startContainer.parentElement
        _unfold(element)
        inner = element.closest("pre, .diff, .table, .maths")
        if inner:
            box, frame = match.getClientRects().item(0) or match.getBoundingClientRect(), inner.getBoundingClientRect()
            if box.bottom > frame.top + inner.clientHeight or box.top < frame.top:
                inner.scrollTop += box.top - frame.top - frame.height / 3
            if box.right > frame.right or box.left < frame.left:
                inner.scrollLeft += box.left - frame.left - min(frame.width / 3, max(8, frame.width - box.width - 24))
        offset, height = self._scroller.offset_of(match), self._scroller.view.height
        if not MARGIN_PX * 2 / 3 <= offset <= height - MARGIN_PX:
            self._scroller.put(match, height / 3)


def _unfold(element: dom.Element) -> None:
    folded = element.closest(".fold + span")
    if folded:
        dom.required(folded.previousElementSibling).remove()
    while closed := element.closest("details:not([open])"):
        closed.open = True


def _paint(name: str, ranges: list[Any]) -> None:
    highlight = js.Highlight.new(*ranges)
    highlight.priority = int(name == "current-match")
    js.CSS.highlights.set(name, highlight)
