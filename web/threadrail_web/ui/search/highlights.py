"""Shows where a query matches. Highlights are ranges that the browser paints, so no message is changed."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, islice
from typing import Any

import js

from threadrail_shared.places import Place
from threadrail_shared.replies import MatchLocation
from threadrail_shared.words import Phrase, locate
from threadrail_web.core.open_session import OpenSession
from threadrail_web.ui.browser import client, dom
from threadrail_web.ui.reading.cards import Cards
from threadrail_web.ui.reading.scroller import Scroller
from threadrail_web.ui.reading.session_view import SessionView
from threadrail_web.ui.reading.transcript import Transcript

MAX_RANGES = 200
SHOW_TEXT = 4
MARGIN_PX = 72  # clear of the find bar


class Highlights:
    def __init__(
        self, session: OpenSession, view: SessionView, transcript: Transcript, scroller: Scroller, cards: Cards
    ) -> None:
        self._session = session
        self._view = view
        self._transcript = transcript
        self._scroller = scroller
        self._cards = cards
        self._showing = dom.Latest()

    def go_to(self, place: Place, query: str, *, new_entry: bool = True) -> None:
        """Lands on a hit, opens the card that holds it, and brings the match into view."""
        self._showing.cancel()
        self._view.leave_for(place, new_entry=new_entry, arrived=lambda: self._showing.run(self._show(place, query)))

    def mark_others(self, messages: Sequence[dom.Element], phrases: Sequence[Phrase]) -> None:
        _paint("match", [found for message in messages for found in _ranges(message, phrases)])

    def clear(self) -> None:
        self._showing.cancel()
        js.CSS.highlights.clear()

    async def _show(self, place: Place, query: str) -> None:
        where = {"sessionID": place.session_id, "messageID": place.message_id, "q": query}
        location = await client.attempt(client.post(MatchLocation, "/ui/locate", where)) if place.message_id else None
        message = self._transcript.element(place.message_id or "")
        if not location or not message:
            return
        phrases = list(map(Phrase._make, location["phrases"]))
        part = message.querySelector(f"[data-part='{location['part']}']") or message
        if part.tagName == "DETAILS":
            await self._cards.open(part)
        elif part.querySelector("[data-action=show-all]"):
            await self._cards.show_all(part)
        ranges = _ranges(part, phrases)
        _paint("current-match", ranges)
        if ranges and self._session.active and self._session.active.id == place.message_id:
            self._reveal(ranges[0])

    def _reveal(self, match: Any) -> None:
        inner = match.startContainer.parentElement.closest("pre, .diff, .table")
        if inner:
            box, frame = match.getBoundingClientRect(), inner.getBoundingClientRect()
            if box.bottom > frame.bottom or box.top < frame.top:
                inner.scrollTop += box.top - frame.top - frame.height / 3
            if box.right > frame.right or box.left < frame.left:
                inner.scrollLeft += box.left - frame.left - frame.width / 3
        offset, height = self._scroller.offset_of(match), self._scroller.view.height
        if not 0 <= offset <= height - MARGIN_PX:
            self._scroller.put(match, height / 3)


def _paint(name: str, ranges: list[Any]) -> None:
    highlight = js.Highlight.new(*ranges)
    highlight.priority = int(name == "current-match")
    js.CSS.highlights.set(name, highlight)


def _ranges(root: dom.Element, phrases: Sequence[Phrase]) -> list[Any]:
    walker = js.document.createTreeWalker(root, SHOW_TEXT)
    nodes = []
    while node := walker.nextNode():
        nodes.append(node)
    texts: list[str] = [node.data for node in nodes]
    starts = list(accumulate((len(text) + 1 for text in texts), initial=0))

    def point(offset: int) -> tuple[Any, int]:
        index = min(bisect_right(starts, offset), len(nodes)) - 1
        return nodes[index], dom.units(texts[index][: offset - starts[index]])

    ranges = []
    for start, end in islice(locate(" ".join(texts), phrases), MAX_RANGES):
        found = js.Range.new()
        found.setStart(*point(start))
        found.setEnd(*point(end))
        if not found.startContainer.parentElement.closest(".permalink, .copy, .numbers"):
            ranges.append(found)
    return ranges
