"""The popup beside a marker. It never loads a window."""

import time
from collections.abc import Callable, Sequence

import js

from threadrail_shared.limits import EXCERPT_CHARS
from threadrail_shared.replies import Previews
from threadrail_web.core.previews import PreviewCache, popup_corner
from threadrail_web.core.windows import Window
from threadrail_web.ui.browser import client, dom


class Preview:
    def __init__(self, resident: Callable[[], Window | None]) -> None:
        self.message_id: str | None = None
        self._element = dom.find("[data-testid=preview]")
        self._resident = resident
        self._marker: dom.Element | None = None
        self._cache = PreviewCache(
            lambda request: client.post(Previews, "/api/session-history/outlinePreview", request), time.time, self._draw
        )
        dom.listen(js.window, "resize", lambda _: self.hide())
        dom.listen(js.document, "keydown", self._on_key)

    def show(self, marker: dom.Element, nearby_ids: Sequence[str]) -> None:
        """Shows a marker's preview, and fetches those of `nearby_ids`, which begin with its own."""
        window = self._resident()
        if window:
            self._marker, self.message_id = marker, nearby_ids[0]
            self._cache.want(window.session, [key for key in nearby_ids if key not in window.indexes])
            self._draw()

    def hide(self) -> None:
        self._cache.cancel()
        self._marker = self.message_id = None
        self._element.hidden = True

    def _on_key(self, event: dom.Event) -> None:
        if getattr(event, "key", "") == "Escape":
            message_id = self.message_id
            self.hide()
            self.message_id = message_id  # so that a twitch of the pointer does not bring it back

    def _draw(self) -> None:
        window, element = self._resident(), self._element
        if not (window and self._marker and self.message_id):
            return
        index = window.indexes.get(self.message_id)
        if index is None:
            element.innerHTML = self._cache.get(window.session.id, self.message_id)
        else:
            element.replaceChildren(*_excerpt(window.rows[index].html))
        element.hidden = not element.firstElementChild
        rail, marker = dom.find("#rail-frame").getBoundingClientRect(), self._marker.getBoundingClientRect()
        beside = rail.left, rail.right, marker.top + marker.height / 2
        left, top = popup_corner(beside, (element.offsetWidth, element.offsetHeight), (js.innerWidth, js.innerHeight))
        element.style.left, element.style.top = f"{left}px", f"{top}px"


def _excerpt(message_html: str) -> list[dom.Element]:
    """A preview from a message that the page already holds."""
    message = dom.parse(message_html)
    prose, room = dom.create("div", "prose"), EXCERPT_CHARS
    for block in dom.find_all(".prose > :not(button), .failure p, .note:not(.done)", message):
        text = block.textContent
        prose.append(block if len(text) <= room else dom.create("p", "plain", text[:room], dir="auto"))
        room -= len(text)
        if room <= 0:
            break
    for code in dom.find_all("pre code", prose):
        code.textContent = code.textContent  # without its highlighting
    calls = "\n".join(line.textContent.strip() for line in dom.find_all(".card:not(.reasoning) > summary", message))
    tools = dom.create("pre", "tools", calls[:EXCERPT_CHARS], dir="ltr")
    return [part for part in (prose, tools) if part.textContent]
