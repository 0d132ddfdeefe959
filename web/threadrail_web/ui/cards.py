"""Opens cards. Their bodies stay on the server until then."""

from collections.abc import Callable

from threadrail_web.core.sessions import RequestFailed
from threadrail_web.ui import client, dom
from threadrail_web.ui.actions import Actions
from threadrail_web.ui.notices import copy_text
from threadrail_web.ui.scroller import Scroller


class Cards:
    def __init__(self, scroller: Scroller, actions: Actions, session_id: Callable[[], str]) -> None:
        self._scroller = scroller
        self._session_id = session_id
        dom.listen(scroller.element, "toggle", lambda event: self._load_if_open(event.target), capture=True)
        dom.delegate(scroller.element, "click", "summary", self._on_summary_click)
        actions.on(
            "copy-code",
            lambda button: copy_text(dom.find("code", button.parentElement).textContent.removesuffix("\n"), button),
        )
        actions.on("show-all", lambda button: self.show_all(button.parentElement))
        actions.on("reload-card", lambda button: self.open(button.closest("details")))

    def load_those_opened_early(self) -> None:
        for card in dom.find_all("details[open]", self._scroller.element):
            self._load_if_open(card)

    async def open(self, card: dom.Element) -> None:
        if card.querySelector(".body:not(.failed)"):
            card.open = True
            return
        card.classList.add("loading")
        card.open = True
        body = dom.create("div", "body")
        try:
            body.innerHTML = await self._fetch(card)
        except RequestFailed as failure:
            body.classList.add("failed")
            body.append(failure.message, dom.create("button", "button", "Retry", data_action="reload-card"))
        finally:
            card.classList.remove("loading")
        with self._scroller.holding():
            for earlier in dom.find_all(".body", card):
                earlier.remove()
            card.append(body)

    def _on_summary_click(self, summary: dom.Element, _: dom.Event) -> None:
        # Following would pull the card away from under the pointer as it grows.
        self._scroller.following &= summary.parentElement.open

    def _load_if_open(self, card: dom.Element) -> None:
        if card.hasAttribute("data-part") and card.open and not card.classList.contains("loading"):
            dom.spawn(self._load(card))

    async def _load(self, card: dom.Element) -> None:
        if card.open and not card.classList.contains("loading"):
            await self.open(card)
            self._scroller.follow_if_at_end()

    async def show_all(self, prose: dom.Element) -> None:
        html = await self._fetch(prose)
        self._scroller.following = False
        with self._scroller.holding():
            prose.innerHTML = html

    async def _fetch(self, part: dom.Element) -> str:
        message = client.message_url(self._session_id(), dom.data(part.closest(".message"), "message-id"))
        return await client.get_text(f"{message}/parts/{dom.data(part, 'part')}")
