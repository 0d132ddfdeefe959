"""Opens cards, and shows the rest of long texts. Both stay on the server until then."""

import asyncio

from threadrail_shared.places import Opened, Place
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.sessions import RequestFailed
from threadrail_web.ui.browser import client, dom
from threadrail_web.ui.browser.clipboard import copy_text
from threadrail_web.ui.reading.opened import arrange, describe
from threadrail_web.ui.reading.transcript import Transcript
from threadrail_web.ui.shell.actions import Actions


class Cards:
    def __init__(self, transcript: Transcript, actions: Actions, session: OpenSession) -> None:
        self._transcript = transcript
        self._scroller = scroller = transcript.scroller
        self._session = session
        self._loading: list[tuple[dom.Element, asyncio.Task[None]]] = []
        dom.listen(scroller.element, "toggle", lambda event: self._load_if_open(event.target), capture=True)
        dom.delegate(scroller.element, "click", "summary", self._on_summary_click)
        transcript.on_land.append(self._reopen)
        actions.on("copy-code", _copy_code)
        actions.on("unfold", self._unfold)
        actions.on("show-all", self._on_show_all)
        actions.on("reload-card", lambda button: self.show(dom.required(button.closest("details"))))

    def load_those_opened_early(self) -> None:
        for card in dom.find_all("details[open]", self._scroller.element):
            self._load_if_open(card)

    async def show(self, part: dom.Element, *, whole: bool = False) -> None:
        """Opens a part if it is a card. With `whole`, nothing of it stays cut."""
        if part.tagName == "DETAILS":
            part.open = True
            if not part.querySelector(".body:not(.failed)"):
                await asyncio.shield(self._loading_of(part, whole))
        if whole and part.querySelector("[data-action=show-all]"):
            await self._show_all(part)

    def _loading_of(self, card: dom.Element, whole: bool) -> asyncio.Task[None]:
        for each, task in self._loading:
            if each == card:
                return task
        loading = card, dom.spawn(self._load(card, whole))
        self._loading.append(loading)
        loading[1].add_done_callback(lambda _: self._loading.remove(loading))
        return loading[1]

    async def _load(self, card: dom.Element, whole: bool) -> None:
        card.classList.add("loading")
        body = dom.create("div", "body")
        try:
            body.append(await self._fetch(card, whole))
        except RequestFailed as failure:
            body.classList.add("failed")
            body.append(failure.message, dom.create("button", "button", "Retry", data_action="reload-card"))
        card.classList.remove("loading")
        card.toggleAttribute("data-whole", whole)
        with self._scroller.holding():
            for earlier in dom.find_all(".body", card):
                earlier.remove()
            card.append(body)

    def _on_summary_click(self, summary: dom.Element, _: dom.Event) -> None:
        # Following would pull the card away from under the pointer as it grows.
        self._scroller.following &= dom.required(summary.parentElement).open

    def _load_if_open(self, card: dom.Element) -> None:
        if card.hasAttribute("data-part") and card.open and not card.querySelector(".body:not(.failed)"):
            dom.spawn(self._show_and_follow(card))

    async def _show_and_follow(self, card: dom.Element) -> None:
        await self.show(card)
        self._scroller.follow_if_at_end()

    async def _on_show_all(self, button: dom.Element) -> None:
        self._scroller.following = False
        await self._show_all(dom.required(button.closest("[data-part]")))
        self._scroller.focus()

    async def _show_all(self, part: dom.Element) -> None:
        content = await self._fetch(part, whole=True)
        body, state = part.querySelector(".body"), describe(part)
        with self._scroller.holding():
            if body:
                body.replaceChildren(content)
            else:
                part.replaceChildren(*dom.find(".prose", content).childNodes)
            arrange(part, state)
        part.setAttribute("data-whole", "")

    def _unfold(self, button: dom.Element) -> None:
        dom.required(button.closest(".diff")).focus(dom.options(preventScroll=True))
        button.remove()

    def _reopen(self, place: Place) -> None:
        """Gives each part that was open its old height at once, so that the reader lands before its body has come."""
        wanted = {(each.message_id, each.part): each for each in place.opened}
        first = self._transcript.element(place.message_id or "") if place.saved else None
        for card in dom.find_all("[data-part][open]", first) if first else ():
            card.open = (place.message_id, dom.data(card, "part")) in wanted
        for opened in place.opened:
            message = self._transcript.element(opened.message_id)
            part = message and message.querySelector(dom.with_data("part", opened.part))
            if part:
                part.style.minHeight = f"{opened.height}px"
                dom.spawn(self._restore(part, opened))

    async def _restore(self, part: dom.Element, opened: Opened) -> None:
        await client.attempt(self.show(part, whole=opened.is_whole))
        arrange(part, opened)
        part.style.minHeight = ""

    async def _fetch(self, part: dom.Element, whole: bool) -> dom.Element:
        message = client.message_url(self._session.id or "", dom.data(dom.required(part.parentElement), "message-id"))
        return dom.parse(await client.get_text(f"{message}/parts/{dom.data(part, 'part')}", whole=whole or None))


async def _copy_code(button: dom.Element) -> None:
    code = dom.find("code", dom.required(button.parentElement))
    await copy_text(code.textContent, button)
