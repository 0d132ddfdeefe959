"""One box that searches all sessions as one types, and after a ">" lists every command."""

from threadrail_shared.places import Place, segment
from threadrail_shared.replies import IndexStatus, RenderedResults
from threadrail_shared.words import fold
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.sessions import RequestFailed
from threadrail_web.ui.browser import client, dom
from threadrail_web.ui.browser.live import Live
from threadrail_web.ui.search.highlights import MARGIN_PX, Highlights
from threadrail_web.ui.shell.actions import Actions, key_label
from threadrail_web.ui.shell.option_list import OptionList, option
from threadrail_web.ui.shell.viewer import Viewer

COMMAND_PREFIX = ">"
PAGE_HITS = 30
MAX_HITS = 1000


class Palette:
    def __init__(
        self, actions: Actions, live: Live, session: OpenSession, highlights: Highlights, viewer: Viewer
    ) -> None:
        self._actions = actions
        self._session = session
        self._highlights = highlights
        self._viewer = viewer
        self._dialog = dom.find("#palette")
        self._field, self._sort = dom.find("input", self._dialog), dom.find("select", self._dialog)
        self._status, self._help = dom.find("[role=status]", self._dialog), dom.find(".help", self._dialog)
        self._list = OptionList(dom.find("#palette-options"), self._choose)
        self._reading, self._scope_chip = dom.find(".reading", self._dialog), dom.find(".scope", self._dialog)
        self._within: str | None = None  # the one session that is searched
        self._limit = PAGE_HITS
        self._complete = True
        self._searching = dom.Latest()
        dom.listen(self._dialog, "input", lambda _: self._update())
        dom.listen(self._field, "keydown", self._on_key)
        live.on("index", self._on_index)
        actions.command("search", "Search all sessions", "Mod+K", lambda: self._open(commands=False))
        actions.command(
            "search-here", "Search this session", "Mod+Shift+F", self._open_here, lambda: bool(session.head)
        )
        actions.on("search-everywhere", lambda _: self._set_scope(None))
        actions.command("commands", "Command palette", "Mod+Shift+P", lambda: self._open(commands=True))

    def _open(self, *, commands: bool) -> None:
        if commands or self._field.value.startswith(COMMAND_PREFIX):
            self._field.value = COMMAND_PREFIX if commands else ""
        if not self._dialog.open:
            self._dialog.showModal()
        self._field.focus()
        if not commands:
            self._field.select()
        self._set_scope(None)

    def _open_here(self) -> None:
        self._open(commands=False)
        if self._session.head:
            self._set_scope(self._session.id, self._session.head.title)

    def _set_scope(self, session_id: str | None, title: str = "") -> None:
        self._within, self._scope_chip.hidden = session_id, session_id is None
        dom.find("bdi", self._scope_chip).textContent = title
        self._field.placeholder = "Search this session" if session_id else "Search all sessions"
        self._field.focus()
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
        self._limit = PAGE_HITS
        self._help.hidden, self._sort.hidden = bool(text.strip()), text.startswith(COMMAND_PREFIX)
        if text.startswith(COMMAND_PREFIX):
            self._list_commands(fold(text[1:]).split())
        elif text.strip():
            self._searching.run(self._search())
        else:
            self._show([], "")

    def _list_commands(self, words: list[str]) -> None:
        rows = []
        for name, command in sorted(self._actions.commands.items(), key=lambda item: item[1].label):
            if command.available() and all(word in fold(command.label) for word in words):
                rows.append(option(command.label, key_label(command.key), key=True))
                rows[-1].setAttribute("data-command", name)
        self._show(rows, "" if rows else "No command has these words.")

    async def _search(self, *, thorough: bool = False, selected: int = 0) -> None:
        try:
            found = await client.get(
                RenderedResults,
                "/ui/search",
                q=self._field.value,
                sessionID=self._within,
                sort=self._sort.value,
                limit=self._limit,
                thorough=thorough,
            )
        except RequestFailed as failure:
            self._show([], failure.message)
            return
        self._complete = found["complete"]
        rows, status = list(dom.parse(found["html"]).children), found["status"]
        if found["hasMore"] and not rows:
            self._show([], "Reading through all messages, since the index has only words…", found["reading"])
            await self._search(thorough=True)
            return
        if found["hasMore"] and self._limit < MAX_HITS:
            rows.append(option("More results"))
        elif found["hasMore"]:
            status = f"These are the first {MAX_HITS:,}. Add a word or a filter to reach the others."
        self._show(rows, status, found["reading"], selected)

    def _show(self, rows: list[dom.Element], status: str, reading: str = "", selected: int = 0) -> None:
        self._reading.hidden = not reading
        dom.find("span", self._reading).innerHTML = reading
        self._list.show(self._field, *rows, selected=selected)
        self._status.textContent, self._status.hidden = status, not status

    def _choose(self, index: int, row: dom.Element) -> None:
        command, report_id = dom.data(row, "command"), dom.data(row, "report")
        if row.hasAttribute("data-within"):
            self._set_scope(dom.data(row, "within"), dom.data(row, "title"))
            return
        if not command and not row.hasAttribute("data-session"):
            self._limit = min(2 * self._limit, MAX_HITS)
            self._searching.run(self._search(thorough=True, selected=index))
            return
        self._dialog.close()
        if command:
            self._actions.perform(self._actions.commands[command].run())
        elif report_id:
            self._actions.perform(self._viewer.show(f"/ui/reports/{segment(report_id)}"))
        else:
            place = Place(dom.data(row, "session"), dom.data(row, "message") or None, MARGIN_PX)
            self._highlights.go_to_hit(place, self._field.value, is_partial=row.hasAttribute("data-partial"))
