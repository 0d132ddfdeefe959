"""The panel beside a session: its prompts, its changes, its family and its cost."""

from functools import partial

from threadrail_shared.leaf import Mark
from threadrail_shared.places import segment
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.sessions import RequestFailed
from threadrail_web.ui.browser import client, dom, storage
from threadrail_web.ui.browser.live import Live
from threadrail_web.ui.rail.overview import Overview
from threadrail_web.ui.reading.scroller import Scroller
from threadrail_web.ui.shell.actions import Actions

TABS = {"prompts": "o", "changes": "f", "agents": "a", "usage": "$"}
REFRESH_SECONDS = 0.4
TRACK_SECONDS = 0.2


class Inspector:
    def __init__(
        self, actions: Actions, live: Live, session: OpenSession, scroller: Scroller, overview: Overview
    ) -> None:
        self._session = session
        self._scroller = scroller
        self._overview = overview
        self._element = dom.find("#inspector")
        self._content = dom.find(".content", self._element)
        self._tab = "" if dom.is_narrow() else storage.load("inspector", "")
        self._shown: tuple[str, str, str] | None = None  # the session, the tab and the HTML
        self._around: str | None = None
        self._prompt = ""
        self._loading = dom.Repeatable(self._load)
        self._refresh = dom.Delayed(REFRESH_SECONDS, self._loading.request)
        self._tracking = dom.Delayed(TRACK_SECONDS, self._track_reader)
        for kind in ("indexed", "activity", "reconnected"):
            live.on(kind, lambda _: self._refresh_if_open())
        session.on_change.append(self._on_session)
        session.on_move.append(self._on_move)
        overview.on_change.append(self._on_move)
        for tab, key in TABS.items():
            label = f"Show or hide the session’s {tab}"
            actions.command(f"inspect-{tab}", label, key, partial(self._toggle, tab), lambda: bool(session.head))
        actions.on("inspector-tab", lambda button: self._open(dom.data(button, "tab")))
        actions.on("toggle-inspector", lambda _: self._toggle(self._tab or storage.load("inspector-tab", "prompts")))
        actions.on("prompts-around", lambda button: self._center(dom.data(button, "around")))
        dom.delegate(self._content, "click", "a", lambda *_: self._close_if_narrow())
        self._open(self._tab)

    def _on_session(self) -> None:
        self._around = None
        self._loading.request()

    def _refresh_if_open(self) -> None:
        if self._tab:
            self._refresh.request()

    def _on_move(self) -> None:
        if self._tab == "prompts":
            self._tracking.request()

    def _close_if_narrow(self) -> None:
        if dom.is_narrow():
            self._open("")

    def _toggle(self, tab: str) -> None:
        self._open("" if tab == self._tab else tab)
        if self._tab and dom.is_narrow():  # it covers the transcript
            self._content.focus()

    def _open(self, tab: str) -> None:
        had_focus = self._element.matches(":focus-within")
        self._tab, self._around, self._prompt, self._element.hidden = tab, None, "", not tab
        if had_focus and not tab:
            self._scroller.focus()
        storage.save("inspector", tab)
        if tab:
            storage.save("inspector-tab", tab)
        for button in dom.find_all("[data-tab]", self._element):
            button.setAttribute("aria-pressed", "true" if dom.data(button, "tab") == tab else "false")
        self._loading.request()

    def _center(self, message_id: str) -> None:
        self._around = message_id
        self._loading.request()

    async def _load(self) -> None:
        session, tab, active = self._session.head, self._tab, self._session.active
        if not session or not tab:
            return
        around = self._around = self._around or (active.id if active and not self._scroller.following else None)
        try:
            html = await client.get_text(f"/ui/s/{segment(session.id)}/inspector/{tab}", around=around)
        except RequestFailed as failure:
            html = dom.create("p", "hint", failure.message).outerHTML
        earlier, self._shown = self._shown, (session.id, tab, html)
        if earlier != self._shown:
            dom.refill(self._content, dom.parse(html))
            if earlier is None or earlier[:2] != self._shown[:2]:
                self._content.scrollTop, self._prompt = 0, ""
        self._mark_prompt()
        if "data-incomplete" in html:
            self._refresh.request()

    def _track_reader(self) -> None:
        if self._tab == "prompts" and not self._mark_prompt():
            self._around = None
            self._loading.request()

    def _mark_prompt(self) -> bool:
        """Marks the prompt that the reader is at. Gives False if it is not in the list."""
        outline, active = self._overview.outline, self._session.active
        entry = outline.marks.rfind(Mark.PROMPT, 0, outline.index_at(active.position) + 1) if active else -1
        if self._tab != "prompts" or entry < 0:
            return True
        earlier, self._prompt = self._prompt, outline[entry].id
        for marked in dom.find_all(".current", self._content):
            marked.classList.remove("current")
        item = self._content.querySelector(dom.with_data("prompt", self._prompt))
        if not item:
            self._prompt = ""  # so that it is brought into view once it is listed
        else:
            item.classList.add("current")
            if earlier != self._prompt:
                item.scrollIntoView(dom.options(block="nearest" if earlier else "center"))
        return bool(item)
