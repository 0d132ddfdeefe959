"""The session list. Its rows are all one height, and only a slab of them around the view exists."""

import js

from threadrail_shared.replies import SidebarSlab
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.sessions import Json, RequestFailed
from threadrail_web.ui.browser import client, dom, storage
from threadrail_web.ui.browser.live import Live
from threadrail_web.ui.shell.actions import Actions

SLAB_ROWS = 80
MARGIN_ROWS = 8
REFRESH_SECONDS = 0.3


class Sidebar:
    def __init__(self, actions: Actions, live: Live, session: OpenSession, total_rows: int) -> None:
        self._session = session
        self._scroller = dom.find("#sessions")
        self._spacer = dom.find(".spacer", self._scroller)
        self._slab = dom.find(".slab", self._scroller)
        self._filter = dom.find("#session-filter")
        self._html = self._listed_for = ""
        self._first, self._total = 0, total_rows
        self._expanded: set[str] = set()
        self._to_reveal = ""  # the open session, until its row has been brought into view
        self._loading, self._moving = dom.Latest(), dom.Latest()
        self._refresh = dom.Delayed(REFRESH_SECONDS, self.reload)
        dom.listen(self._filter, "input", self._on_filter)
        dom.listen(self._filter, "keydown", self._on_filter_key)
        dom.listen(self._scroller, "scroll", self._on_scroll, passive=True)
        dom.listen(self._scroller, "keydown", self._on_list_key)
        dom.listen(self._scroller, "focusin focusout", self._on_focus)
        actions.on("fold-project", self._fold)
        actions.on("expand-project", self._expand)
        actions.on("reload-sessions", lambda _: self.reload())
        actions.command("filter-sessions", "Filter sessions by title", "s", self._focus_filter)
        actions.command("toggle-sidebar", "Show or hide the sessions", "b", self._toggle)
        session.on_switch.append(self._on_switch)
        session.on_leave.append(self.close_drawer)
        for kind in ("sessions", "activity"):
            live.on(kind, lambda _: self._refresh.request())
        live.on("reconnected", lambda _: self.reload())
        self._place()
        self.reload()

    def _on_switch(self) -> None:
        self._mark_open_session()
        self._to_reveal = self._session.id or ""
        link = self._slab.querySelector("[aria-current]")
        if link and self._scroller.clientHeight and not self._loading.is_running:
            self._to_reveal = ""
            link.scrollIntoView(dom.options(block="nearest"))
        elif self._to_reveal:
            self.reload()

    def _unmark(self) -> None:
        for link in dom.find_all("[aria-current]", self._slab):
            link.removeAttribute("aria-current")

    def _mark_open_session(self) -> None:
        self._unmark()
        link = self._session.id and self._slab.querySelector(dom.with_data("session-id", self._session.id))
        if link:
            link.setAttribute("aria-current", "page")

    def close_drawer(self) -> None:
        dom.find("#app").classList.remove("drawer-open")

    def reload(self) -> None:
        top, rows = self._rows_in_view()
        self._loading.run(self._load(max(0, top - max(MARGIN_ROWS, (SLAB_ROWS - rows) // 2))))

    def _row_height(self) -> float:
        return dom.find("#row-probe").getBoundingClientRect().height or 1

    def _rows_in_view(self) -> tuple[int, int]:
        height = self._row_height()
        return int(self._scroller.scrollTop // height), int(self._scroller.clientHeight // height) + 1

    async def _load(self, first: int) -> None:
        request: Json = {
            "q": self._filter.value,
            "offset": first,
            "limit": SLAB_ROWS,
            "archived": storage.load("show-archived", False),
            "collapsed": storage.load("collapsed-projects", list[str]()),
            "expanded": sorted(self._expanded),
            "pinned": storage.load("pinned", list[str]()),
            "reveal": self._to_reveal if self._scroller.clientHeight else "",
        }
        try:
            answer = await client.post(SidebarSlab, "/ui/sessions", request)
        except RequestFailed as failure:
            if failure.reason != "offline":  # the old list is better than none, and the page says that it is offline
                retry = dom.create("button", "button", "Retry", data_action="reload-sessions")
                self._slab.replaceChildren(dom.create("p", "hint", failure.message), retry)
                self._html = ""
            return
        self._total, self._first, self._listed_for = answer["total"], answer["first"], request["q"]
        if answer["html"] != self._html:
            self._html = answer["html"]
            self._replace_rows(dom.parse(self._html))
        self._place()
        if request["reveal"]:
            self._to_reveal = ""
        if answer["revealed"] is not None:
            self._expanded |= {answer["expanded"]} if answer["expanded"] else set()
            self._scroll_to(answer["revealed"], centred=True)

    def _scroll_to(self, row: int, *, centred: bool = False) -> None:
        height, view, top = self._row_height(), self._scroller.clientHeight, self._scroller.scrollTop
        nearest = max(min(top, row * height), (row + 1) * height - view)
        if nearest != top:
            self._scroller.scrollTop = row * height - view / 2 if centred else nearest

    def _replace_rows(self, fresh: dom.Element) -> None:
        focused = js.document.activeElement
        index = self._index_of(focused) if focused else None
        self._unmark()
        kept = {row.outerHTML: row for row in self._slab.children}
        dom.set_children(self._slab, [kept.pop(row.outerHTML, row) for row in list(fresh.children)])
        self._mark_open_session()
        if focused and index is not None:
            same = self._slab.querySelector(dom.with_data("session-id", dom.data(focused, "session-id")))
            row = focused if focused.isConnected else same or self._slab.children.item(index)
            (row or self._scroller).focus(dom.options(preventScroll=True))

    def _index_of(self, row: dom.Element) -> int | None:
        """Finds a row's place in the slab."""
        return list(self._slab.children).index(row) if row.parentElement == self._slab else None

    def _on_focus(self, event: dom.Event) -> None:
        """Makes the list one stop of the Tab key, which leads to the open session if that is in view."""
        self._scroller.tabIndex = -1 if event.type == "focusin" else 0
        if event.type == "focusin" and event.target == self._scroller and event.target.matches(":focus-visible"):
            top, rows = self._rows_in_view()
            current = self._slab.querySelector("[aria-current]")
            row = self._first + (self._index_of(current) or 0) if current else top
            self._moving.run(self._focus_row(row if top <= row < top + rows else top))

    def _on_list_key(self, event: dom.Event) -> None:
        top, screen = self._rows_in_view()
        steps = {"ArrowUp": -1, "ArrowDown": 1, "PageUp": -screen, "PageDown": screen}
        steps |= {"Home": -self._total, "End": self._total}
        if event.key in steps and not (event.ctrlKey or event.metaKey or event.altKey):
            event.preventDefault()
            index = self._index_of(event.target)
            row = top if index is None else self._first + index + steps[event.key]
            self._moving.run(self._focus_row(max(0, min(row, self._total - 1))))

    async def _focus_row(self, row: int) -> None:
        self._scroll_to(row)
        if not self._first <= row < self._first + SLAB_ROWS:
            self.reload()
            await self._loading.finished()
        element = self._slab.children.item(row - self._first)
        if element:
            element.focus(dom.options(preventScroll=True))

    def _place(self) -> None:
        height = self._row_height()
        self._spacer.style.height, self._slab.style.top = f"{self._total * height}px", f"{self._first * height}px"

    def _on_scroll(self, _: dom.Event) -> None:
        top, rows = self._rows_in_view()
        end = self._first + SLAB_ROWS
        if (self._first and top < self._first + MARGIN_ROWS) or (end < self._total and top + rows > end - MARGIN_ROWS):
            self.reload()

    def _on_filter(self, _: dom.Event) -> None:
        self._scroller.scrollTop = 0
        self.reload()

    def _on_filter_key(self, event: dom.Event) -> None:
        if event.key in ("Enter", "ArrowDown") and not event.isComposing:
            event.preventDefault()
            dom.spawn(self._go_to_first_match(opens=event.key == "Enter"))

    async def _go_to_first_match(self, *, opens: bool) -> None:
        await self._loading.finished()
        link = self._slab.querySelector("a")
        if not link or self._listed_for != self._filter.value:
            return
        if opens:
            link.click()
        else:
            link.focus()

    def _focus_filter(self) -> None:
        if not self._filter.offsetWidth:
            self._toggle()
        self._filter.focus()

    def _toggle(self) -> None:
        app = dom.find("#app")
        app.classList.toggle("drawer-open" if dom.is_narrow() else "sidebar-hidden")
        if app.classList.contains("drawer-open"):
            dom.find(".brand").focus()
        self.reload()

    def _fold(self, header: dom.Element) -> None:
        collapsed = set(storage.load("collapsed-projects", list[str]())) ^ {dom.data(header, "project")}
        storage.save("collapsed-projects", sorted(collapsed))
        self.reload()

    def _expand(self, button: dom.Element) -> None:
        self._expanded.add(dom.data(button, "project"))
        self.reload()
