"""The popup beside a marker. It never loads a window."""

import time
from collections.abc import Sequence

import js

from threadrail_shared.replies import Previews
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.previews import PreviewCache, popup_corner
from threadrail_web.ui.browser import client, dom


class Preview:
    def __init__(self, session: OpenSession) -> None:
        self.message_id: str | None = None
        self._element = dom.find("[data-testid=preview]")
        self._session = session
        self._marker: dom.Element | None = None
        self._cache = PreviewCache(
            lambda request: client.post(Previews, "/api/session-history/outlinePreview", request), time.time, self._draw
        )
        dom.listen(js.window, "resize", lambda _: self.hide())
        dom.listen(js.document, "keydown", self._on_key, capture=True)

    def show(self, marker: dom.Element, nearby_ids: Sequence[str]) -> None:
        """Shows a marker's preview, and fetches those of `nearby_ids`, which begin with its own."""
        if self._session.head:
            self._marker, self.message_id = marker, nearby_ids[0]
            self._cache.want(self._session.head, nearby_ids)
            self._draw()

    def hide(self) -> None:
        self._cache.cancel()
        self._marker = self.message_id = None
        self._element.hidden = True

    def _on_key(self, event: dom.Event) -> None:
        if getattr(event, "key", "") == "Escape" and self._marker:
            event.preventDefault()
            message_id = self.message_id
            self.hide()
            self.message_id = message_id  # so that a twitch of the pointer does not bring it back

    def _draw(self) -> None:
        element = self._element
        if not (self._session.id and self._marker and self.message_id):
            return
        element.innerHTML = self._cache.get(self._session.id, self.message_id)
        element.hidden = not element.firstElementChild
        rail, marker = dom.find("#rail-frame").getBoundingClientRect(), self._marker.getBoundingClientRect()
        beside = rail.left, rail.right, marker.top + marker.height / 2
        left, top = popup_corner(beside, (element.offsetWidth, element.offsetHeight), (js.innerWidth, js.innerHeight))
        element.style.left, element.style.top = f"{left}px", f"{top}px"
