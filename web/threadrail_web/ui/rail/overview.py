"""The rail, its minimap and their controls, kept in step with the session's outline."""

from collections.abc import Callable
from functools import partial

import js

from threadrail_shared.leaf import Entry, Position
from threadrail_shared.replies import SessionChanged
from threadrail_web.core.days import Calendar
from threadrail_web.core.geometry import FILTERS
from threadrail_web.core.matches import Matches
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.outline import Outline
from threadrail_web.core.outline_loader import Change, OutlineLoader
from threadrail_web.core.restoration import Restoration
from threadrail_web.ui.browser import client, dom, storage
from threadrail_web.ui.browser.live import Live
from threadrail_web.ui.rail.minimap import Minimap
from threadrail_web.ui.rail.rail import Rail
from threadrail_web.ui.shell.actions import Actions

_FILTER_WORDS = {  # for its command, and for a rail that it leaves empty
    "all": ("show everything", ""),
    "talk": ("leave out tool calls", "Only tool calls"),
    "prompts": ("show only prompts", "No prompts"),
    "errors": ("show only errors", "No errors"),
    "edits": ("show only edits", "No edits"),
}


class Overview:
    def __init__(
        self,
        actions: Actions,
        live: Live,
        session: OpenSession,
        choose: Callable[[Entry], None],
    ) -> None:
        self.outline = Outline()
        self._restoration = Restoration(
            storage.IndexedByteStore("threadrail-outlines"), enabled=storage.load("restore-outlines", True)
        )
        self._loader = OutlineLoader(
            lambda request: client.fetch_bytes("/ui/outline", request), self._restoration, self._show, self._report
        )
        self._choose = choose
        self._filter = "all"
        calendar = Calendar(lambda minute: -round(js.Date.new(minute * 60_000.0).getTimezoneOffset()))
        self._minimap = Minimap(
            calendar, lambda entry: self._rail.browse_to(entry), lambda entry: self._go(self.outline[entry])
        )
        self._rail = Rail(session, calendar, self._go, lambda: self._minimap.set_view(self._rail.entries_in_view))
        self.on_change: list[Callable[[], None]] = []
        actions.on("retry-outline", lambda _: self._loader.resume())
        actions.command("toggle-tools", "Show or hide tool calls on the rail", "t", self._toggle_tools)
        actions.command("toggle-rail", "Go to the rail", "r", self._toggle, lambda: session.head is not None)
        for name, (label, _) in _FILTER_WORDS.items():
            actions.command(f"rail-{name}", f"Rail: {label}", "", partial(self._set_filter, name))
        dom.listen(js.document, "visibilitychange", lambda _: self._loader.set_hidden(js.document.hidden))
        session.on_switch.append(self._rail.reset)
        session.on_change.append(lambda: self._loader.show(session.head))
        live.on("session", self._on_change)
        live.on("reconnected", lambda _: self._loader.distrust_all())
        session.on_leave.append(self._close)
        self._set_filter("all" if storage.load("rail-tools", True) else "talk")

    def set_active(self, position: Position, *, gesture: bool) -> None:
        self._rail.set_active(position, gesture=gesture)

    def stop_browsing(self) -> None:
        """Lets the rail follow the reader again."""
        self._rail.stop_browsing()
        self._close()

    async def set_remembering(self, enabled: bool) -> None:
        await self._restoration.set_enabled(enabled)

    def _on_change(self, change: SessionChanged) -> None:
        self._loader.announce(change["sessionID"], Change(change["version"], change["settledVersion"]))

    def set_matches(self, matches: Matches) -> None:
        self._rail.set_matches(matches)
        self._minimap.set_hits(matches.flags)

    def _show(self, outline: Outline | None) -> None:
        self.outline = outline or Outline()
        self._minimap.set_outline(self.outline)
        self._rail.set_outline(outline)
        self._say_if_empty()
        for listener in self.on_change:
            listener()

    def _report(self, failure: str | None) -> None:
        retry = dom.find("[data-action=retry-outline]")
        retry.hidden, retry.title = failure is None, f"The rail could not be read. {failure} Click to retry."

    def _go(self, entry: Entry) -> None:
        self._choose(entry)
        self._close()

    def _toggle(self) -> None:
        """On a phone, the rail lies over the text while it is wanted."""
        if dom.is_narrow():
            dom.find("#app").classList.toggle("rail-open")
        self._rail.take_focus()

    def _close(self) -> None:
        dom.find("#app").classList.remove("rail-open")

    def _toggle_tools(self) -> None:
        self._set_filter("all" if self._filter == "talk" else "talk")

    def _set_filter(self, name: str) -> None:
        self._filter = name
        if name in ("all", "talk") and storage.load("rail-tools", True) != (name == "all"):
            storage.save("rail-tools", name == "all")
        dom.find("#rail-frame").setAttribute("data-filter", name)
        for each in FILTERS:
            dom.find(f"[data-action=rail-{each}]").setAttribute("aria-pressed", "true" if each == name else "false")
        self._rail.set_shown(FILTERS[name])
        self._say_if_empty()

    def _say_if_empty(self) -> None:
        note = dom.find("#rail-empty")
        _, note.textContent = _FILTER_WORDS[self._filter]
        note.hidden = not len(self.outline) or len(self._rail.layout) > 0
