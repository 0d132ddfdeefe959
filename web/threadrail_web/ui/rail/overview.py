"""The rail, its minimap and their controls, kept in step with the session's outline."""

from collections.abc import Callable
from functools import partial

import js

from threadrail_shared.leaf import Entry, Position
from threadrail_shared.replies import SessionChanged
from threadrail_web.core.geometry import FILTERS, TOOL_MARKS
from threadrail_web.core.matches import Matches
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.outline import Outline
from threadrail_web.core.outline_loader import Change, OutlineLoader
from threadrail_web.core.restoration import Restoration
from threadrail_web.core.windows import Window
from threadrail_web.ui.browser import client, dom, storage
from threadrail_web.ui.browser.live import Live
from threadrail_web.ui.rail.minimap import Minimap
from threadrail_web.ui.rail.preview import Preview
from threadrail_web.ui.rail.rail import Rail
from threadrail_web.ui.shell.actions import Actions


class Overview:
    def __init__(
        self,
        actions: Actions,
        live: Live,
        session: OpenSession,
        resident: Callable[[], Window | None],
        choose: Callable[[Entry], None],
    ) -> None:
        self.outline = Outline()
        self._restoration = Restoration(
            storage.IndexedByteStore("threadrail-outlines"), enabled=storage.load("restore-outlines", True)
        )
        self._loader = OutlineLoader(
            lambda request: client.fetch_bytes("/ui/outline", request), self._restoration, self._show, self._report
        )
        self._minimap = Minimap(lambda entry: self._rail.browse_to(entry), lambda entry: choose(self.outline[entry]))
        self._rail = Rail(Preview(resident), choose, lambda: self._minimap.set_view(self._rail.entries_in_view))
        self.on_change: list[Callable[[], None]] = []
        actions.on("retry-outline", lambda _: self._loader.resume())
        actions.command("toggle-tools", "Show or hide tool calls on the rail", "t", self._toggle_tools)
        for name in FILTERS:
            label = "Rail: show everything" if name == "all" else f"Rail: show only {name}"
            actions.command(f"rail-{name}", label, "", partial(self._set_filter, name))
        dom.listen(js.document, "visibilitychange", lambda _: self._loader.set_hidden(js.document.hidden))
        session.on_switch.append(self._rail.reset)
        session.on_change.append(lambda: self._loader.show(session.head))
        live.on("session", self._on_change)
        live.on("reconnected", lambda _: self._loader.distrust_all())
        self._set_filter("all")

    def set_active(self, position: Position, *, gesture: bool) -> None:
        self._rail.set_active(position, gesture=gesture)

    def stop_browsing(self) -> None:
        """Lets the rail follow the reader again."""
        self._rail.stop_browsing()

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
        for listener in self.on_change:
            listener()

    def _report(self, failure: str | None) -> None:
        retry = dom.find("[data-action=retry-outline]")
        retry.hidden, retry.title = failure is None, f"The rail could not be read. {failure} Click to retry."

    def _toggle_tools(self) -> None:
        storage.save("rail-tools", not storage.load("rail-tools", True))
        self._set_filter("all")

    def _set_filter(self, name: str) -> None:
        tools = storage.load("rail-tools", True)
        dom.find("[data-action=toggle-tools]").setAttribute("aria-pressed", "true" if tools else "false")
        dom.find("#rail-frame").setAttribute("data-filter", name)
        for each in FILTERS:
            dom.find(f"[data-action=rail-{each}]").setAttribute("aria-pressed", "true" if each == name else "false")
        self._rail.set_shown(FILTERS[name] if tools or name != "all" else FILTERS[name] - TOOL_MARKS)
