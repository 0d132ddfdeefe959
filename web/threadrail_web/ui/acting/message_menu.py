"""Offers one menu for whichever message the pointer, a finger or the keyboard is at."""

import js

from threadrail_shared.replies import AboutMessage
from threadrail_web.core.open_session import OpenSession
from threadrail_web.ui.browser import client, dom
from threadrail_web.ui.reading.scroller import Scroller
from threadrail_web.ui.reading.transcript import Transcript
from threadrail_web.ui.shell.actions import Actions

MARGIN_PX = 8
CAPTION_PX = 40  # what the caption adds once it has arrived


class MessageMenu:
    def __init__(self, actions: Actions, session: OpenSession, transcript: Transcript, scroller: Scroller) -> None:
        self._session = session
        self._transcript = transcript
        self._scroller = scroller
        self._button, self._menu = dom.find("#message-button"), dom.find("#message-menu")
        self._pointed: dom.Element | None = None
        self._chosen: str | None = None
        self._describing = dom.Latest()
        dom.delegate(scroller.element, "mousemove click", ".message", self._point_at)
        dom.listen(scroller.element, "scroll", lambda _: self._hide_button(), passive=True)
        dom.listen(dom.find("#pane"), "pointerleave", self._on_leave)
        dom.listen(self._menu, "toggle", self._on_toggle)
        session.on_change.append(self._hide_button)
        actions.on("open-message-menu", lambda _: self._open(self._pointed))
        actions.command("message-menu", "Menu of this message", "m", self._open_for_active, lambda: bool(self.address))

    @property
    def address(self) -> tuple[str, str] | None:
        """The session and the message that an action is meant for."""
        session, active = self._session.head, self._session.active
        return (session.id, self._chosen or active.id) if session and active else None

    def _point_at(self, message: dom.Element, _: dom.Event | None = None) -> None:
        if message != self._pointed and self._chosen is None:
            self._pointed, self._button.hidden = message, False
            top = self._scroller.offset_of(message.querySelector(".permalink + *") or message)
            self._button.style.top = f"{max(0, top)}px"

    def _on_leave(self, event: dom.Event) -> None:
        if event.pointerType == "mouse":  # a finger leaves after every tap
            self._hide_button()

    def _hide_button(self) -> None:
        if self._pointed:
            self._pointed, self._button.hidden = None, True

    def _open_for_active(self) -> None:
        message = self.address and self._transcript.element(self.address[1])
        if message:
            self._point_at(message)
            self._open(message)

    def _open(self, message: dom.Element | None) -> None:
        if not message or not self._session.head:
            return
        self._chosen = dom.data(message, "message-id")
        dom.find("p", self._menu).textContent = ""
        self._describing.run(self._describe(client.message_url(self._session.head.id, self._chosen)))
        self._menu.showPopover()
        beside, width, height = self._button.getBoundingClientRect(), self._menu.offsetWidth, self._menu.offsetHeight
        self._menu.style.left = f"{max(MARGIN_PX, beside.right - width)}px"
        self._menu.style.top = f"{max(MARGIN_PX, min(beside.bottom, js.innerHeight - height - CAPTION_PX))}px"
        dom.find("button", self._menu).focus()

    async def _describe(self, url: str) -> None:
        about = await client.attempt(client.get(AboutMessage, f"{url}/about"))
        if about:
            dom.find("p", self._menu).textContent = about["caption"]

    def _on_toggle(self, _: dom.Event) -> None:
        if not self._menu.matches(":popover-open"):
            self._chosen = None
