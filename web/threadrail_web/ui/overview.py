"""The rail, its minimap and their controls, kept in step with the session's outline."""

from collections.abc import Callable
from functools import partial

import js

from threadrail_web.core.geometry import FILTERS, TOOL_MARKS
from threadrail_web.core.leaf import Entry
from threadrail_web.core.matches import Matches
from threadrail_web.core.outline import Outline
from threadrail_web.core.outline_keeper import OutlineKeeper
from threadrail_web.core.restoration import Restoration
from threadrail_web.core.windows import Window
from threadrail_web.ui import client, dom, storage
from threadrail_web.ui.actions import Actions
from threadrail_web.ui.minimap import Minimap
from threadrail_web.ui.preview import Preview
from threadrail_web.ui.rail import Rail


class Overview:
    def __init__(
        self, actions: Actions, resident: Callable[[], Window | None], choose: Callable[[Entry], None]
    ) -> None:
        self.outline = Outline()
        self.restoration = Restoration(
            storage.IndexedShelf("threadrail-outlines"), enabled=storage.load("restore-outlines", True)
        )
        self.keeper = OutlineKeeper(
            lambda request: client.fetch_bytes("/ui/outline", request), self.restoration, self._show, self._report
        )
        self._minimap = Minimap(lambda entry: self.rail.browse_to(entry), lambda entry: choose(self.outline[entry]))
        self.rail = Rail(Preview(resident), choose, lambda: self._minimap.set_view(self.rail.entries_in_view))
        self.on_change: list[Callable[[], None]] = []
        actions.on("retry-outline", lambda _: self.keeper.resume())
        actions.command("toggle-tools", "Show or hide tool calls on the rail", "t", self._toggle_tools)
        for name in FILTERS:
            label = "Rail: show everything" if name == "all" else f"Rail: show only {name}"
            actions.command(f"rail-{name}", label, "", partial(self._set_filter, name))
        dom.listen(js.document, "visibilitychange", lambda _: self.keeper.set_hidden(js.document.hidden))
        self._set_filter("all")

    def set_matches(self, matches: Matches) -> None:
        self.rail.matches = matches
        self.rail.redraw()
        self._minimap.set_hits(matches.flags)

    def _show(self, outline: Outline | None) -> None:
        self.outline = outline or Outline()
        self._minimap.set_outline(self.outline)
        self.rail.set_outline(outline)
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
        self.rail.set_shown(FILTERS[name] if tools or name != "all" else FILTERS[name] - TOOL_MARKS)
