"""One box that searches all sessions as one types, and after a ">" lists every command."""

from threadrail_shared.places import Place, segment
from threadrail_shared.replies import IndexStatus, RenderedResults
from threadrail_shared.words import fold
from threadrail_web.core.sessions import RequestFailed
from threadrail_web.ui.browser import client, dom
from threadrail_web.ui.browser.live import Live
from threadrail_web.ui.search.highlights import MARGIN_PX, Highlights
from threadrail_web.ui.shell.actions import Actions, key_label
from threadrail_web.ui.shell.option_list import OptionList, option
from threadrail_web.ui.shell.viewer import Viewer

COMMAND_PREFIX = ">"
PAGE_HITS = 30


class Palette:
    def __init__(self, actions: Actions, live: Live, highlights: Highlights, viewer: Viewer) -> None:
        self._actions = actions
        self._highlights = highlights
        self._viewer = viewer
        self._dialog = dom.find("#palette")
        self._field, self._sort = dom.find("input", self._dialog), dom.find("select", self._dialog)
        self._status, self._help = dom.find("[role=status]", self._dialog), dom.find(".help", self._dialog)
        self._list = OptionList(dom.find("#palette-options"), self._choose)
        self._groups: list[dom.Element] = []
        self._cursor: str | None = None
        self._complete = True
        self._searching = dom.Latest()
        dom.listen(self._dialog, "input", lambda _: self._update())
        dom.listen(self._field, "keydown", self._on_key)
        live.on("index", self._on_index)
        actions.command("search", "Search all sessions", "Mod+K", lambda: self._open(commands=False))
        actions.command("commands", "Command palette", "Mod+Shift+P", lambda: self._open(commands=True))

    def _open(self, *, commands: bool) -> None:
        if commands or self._field.value.startswith(COMMAND_PREFIX):
            self._field.value = COMMAND_PREFIX if commands else ""
        if not self._dialog.open:
            self._dialog.showModal()
        self._field.focus()
        if not commands:
            self._field.select()
        self._update()

    def _on_index(self, progress: IndexStatus) -> None:
        share = progress["done"] / (progress["total"] or 1)
        dom.find("#index-progress").textContent = "" if progress["ready"] else f"Indexing for search: {share:.0%}"
        if progress["ready"] and self._dialog.open and not self._complete:
            self._update()

    def _on_key(self, event: dom.Event) -> None:
        if event.key == "Enter" and self._searching.is_running:  # it is meant for what has been typed
            event.preventDefault()
            dom.spawn(self._choose_once_found())
        else:
            self._list.handle_key(event)

    async def _choose_once_found(self) -> None:
        await self._searching.finished()
        self._list.choose_selected()

    def _update(self) -> None:
        text = self._field.value
        self._searching.cancel()
        self._help.hidden, self._sort.hidden = bool(text.strip()), text.startswith(COMMAND_PREFIX)
        if text.startswith(COMMAND_PREFIX):
            self._list_commands(fold(text[1:]).split())
        elif text.strip():
            self._searching.run(self._search(None))
        else:
            self._show([], "")

    def _list_commands(self, words: list[str]) -> None:
        rows = []
        for name, command in sorted(self._actions.commands.items(), key=lambda item: item[1].label):
            if command.available() and all(word in fold(command.label) for word in words):
                rows.append(option(command.label, key_label(command.key), key=True))
                rows[-1].setAttribute("data-command", name)
        self._show(rows, "" if rows else "No command has these words.")

    async def _search(self, cursor: str | None) -> None:
        try:
            found = await client.get(
                RenderedResults,
                "/ui/search",
                q=self._field.value,
                sort=self._sort.value,
                limit=PAGE_HITS,
                cursor=cursor,
            )
        except RequestFailed as failure:
            self._show([], failure.message)
            return
        seen = len(dom.find_all(".hit", self._list.element)) if cursor else 0
        self._groups = (self._groups if cursor else []) + list(dom.parse(found["html"]).children)
        self._cursor, self._complete = found["cursor"], found["complete"]
        status = "" if self._groups else "Nothing was found."
        more = [option("More results")] if self._cursor else []
        self._show(
            self._groups + more,
            status if self._complete else "The index is still being built: there may be more.",
            seen,
        )

    def _show(self, rows: list[dom.Element], status: str, selected: int = 0) -> None:
        self._list.show(self._field, *rows, selected=selected)
        self._status.textContent, self._status.hidden = status, not status

    def _choose(self, _: int, row: dom.Element) -> None:
        command, report_id = dom.data(row, "command"), dom.data(row, "report")
        if not command and not row.hasAttribute("data-session"):
            self._searching.run(self._search(self._cursor))
            return
        self._dialog.close()
        if command:
            self._actions.perform(self._actions.commands[command].run())
        elif report_id:
            self._actions.perform(self._viewer.show(f"/ui/reports/{segment(report_id)}"))
        else:
            place = Place(dom.data(row, "session"), dom.data(row, "message") or None, MARGIN_PX)
            self._highlights.go_to(place, self._field.value)
