"""Opens cards. Their bodies stay on the server until then."""

from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.sessions import RequestFailed
from threadrail_web.ui.browser import client, dom
from threadrail_web.ui.reading.scroller import Scroller
from threadrail_web.ui.shell.actions import Actions
from threadrail_web.ui.shell.notices import copy_text


class Cards:
    def __init__(self, scroller: Scroller, actions: Actions, session: OpenSession) -> None:
        self._scroller = scroller
        self._session = session
        self._loading: list[dom.Element] = []
        dom.listen(scroller.element, "toggle", lambda event: self._load_if_open(event.target), capture=True)
        dom.delegate(scroller.element, "click", "summary", self._on_summary_click)
        actions.on("copy-code", _copy_code)
        actions.on("show-all", lambda button: self.show_all(dom.required(button.parentElement)))
        actions.on("reload-card", lambda button: self.open(dom.required(button.closest("details"))))

    def load_those_opened_early(self) -> None:
        for card in dom.find_all("details[open]", self._scroller.element):
            self._load_if_open(card)

    async def open(self, card: dom.Element) -> None:
        if card.querySelector(".body:not(.failed)"):
            card.open = True
            return
        self._loading.append(card)
        card.classList.add("loading")
        card.open = True
        body = dom.create("div", "body")
        try:
            body.innerHTML = await self._fetch(card)
        except RequestFailed as failure:
            body.classList.add("failed")
            body.append(failure.message, dom.create("button", "button", "Retry", data_action="reload-card"))
        finally:
            self._loading.remove(card)
            card.classList.remove("loading")
        with self._scroller.holding():
            for earlier in dom.find_all(".body", card):
                earlier.remove()
            card.append(body)

    def _on_summary_click(self, summary: dom.Element, _: dom.Event) -> None:
        # Following would pull the card away from under the pointer as it grows.
        self._scroller.following &= dom.required(summary.parentElement).open

    def _load_if_open(self, card: dom.Element) -> None:
        if card.hasAttribute("data-part") and card.open and card not in self._loading:
            dom.spawn(self._load(card))

    async def _load(self, card: dom.Element) -> None:
        if card.open and card not in self._loading:
            await self.open(card)
            self._scroller.follow_if_at_end()

    async def show_all(self, prose: dom.Element) -> None:
        html = await self._fetch(prose)
        self._scroller.following = False
        with self._scroller.holding():
            prose.innerHTML = html

    async def _fetch(self, part: dom.Element) -> str:
        message = client.message_url(
            self._session.id or "", dom.data(dom.required(part.closest(".message")), "message-id")
        )
        return await client.get_text(f"{message}/parts/{dom.data(part, 'part')}")


async def _copy_code(button: dom.Element) -> None:
    code = dom.find("code", dom.required(button.parentElement))
    await copy_text(code.textContent.removesuffix("\n"), button)
