"""Finds in the whole of the open session, most of which is not in the page."""

from threadrail_shared.places import Place
from threadrail_web.core.matches import Matches
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.sessions import RequestFailed
from threadrail_web.ui.browser import client, dom
from threadrail_web.ui.rail.overview import Overview
from threadrail_web.ui.reading.scroller import Scroller
from threadrail_web.ui.reading.transcript import Transcript
from threadrail_web.ui.search.highlights import MARGIN_PX, Highlights
from threadrail_web.ui.shell.actions import Actions
from threadrail_web.ui.shell.option_list import is_composing

MARK_SECONDS = 0.12
REFRESH_SECONDS = 0.5


class FindBar:
    def __init__(
        self,
        actions: Actions,
        session: OpenSession,
        transcript: Transcript,
        scroller: Scroller,
        overview: Overview,
        highlights: Highlights,
    ) -> None:
        self._session = session
        self._transcript = transcript
        self._scroller = scroller
        self._overview = overview
        self._highlights = highlights
        self._bar = dom.find("#find")
        self._field, self._count = dom.find("input", self._bar), dom.find("[data-testid=find-count]")
        self._matches = Matches()
        self._is_open = False
        self._current = -1
        self._awaits_outline = False
        self._finding = dom.Latest()
        self._refresh = dom.Delayed(REFRESH_SECONDS, self._find_again)
        self._marking = dom.Delayed(MARK_SECONDS, self._mark_those_in_view)
        dom.listen(self._field, "input", lambda _: self._finding.run(self._find(go=True)))
        dom.listen(self._bar, "keydown", self._on_key)
        dom.listen(scroller.element, "scroll", lambda _: self._mark_soon(), passive=True)
        session.on_switch.append(self._on_switch)
        overview.on_change.append(self._on_outline)
        actions.command("find", "Find in this session", "Mod+F", self._open, lambda: session.head is not None)
        actions.command("find-next", "Next match", "Mod+G", lambda: self._step(1), self._has_matches)
        actions.command("find-previous", "Previous match", "Mod+Shift+G", lambda: self._step(-1), self._has_matches)
        actions.on("find-close", lambda _: self._close())

    def _has_matches(self) -> bool:
        return self._matches.total > 0

    def _open(self) -> None:
        was_open, self._is_open, self._bar.hidden = self._is_open, True, False
        self._field.focus()
        self._field.select()
        if not was_open:
            self._finding.run(self._find(go=False))

    def _close(self) -> None:
        self._finding.cancel()
        self._is_open, self._bar.hidden = False, True
        self._set(Matches())
        self._highlights.clear()
        self._scroller.element.focus()

    def _on_key(self, event: dom.Event) -> None:
        if is_composing(event):
            return
        if event.key == "Escape":
            self._close()
        elif event.key == "Enter" and event.target == self._field:
            self._step(-1 if event.shiftKey else 1)

    def _on_switch(self) -> None:
        self._current, self._awaits_outline = -1, False
        self._finding.cancel()
        self._set(Matches())
        self._highlights.clear()
        self._refresh.request()

    def _on_outline(self) -> None:
        if self._awaits_outline:
            self._go(self._matches.nearest(self._reader_entry()))
        elif self._is_open:
            self._refresh.request()

    def _find_again(self) -> None:
        if self._finding.is_running:
            self._refresh.request()
        elif self._is_open:
            self._finding.run(self._find(go=False))

    async def _find(self, *, go: bool) -> None:
        matches = Matches()
        if self._session.id and self._field.value.strip():
            self._bar.classList.add("busy")
            try:
                request = {"sessionID": self._session.id, "q": self._field.value}
                matches = Matches.decode(await client.fetch_bytes("/ui/find", request))
            except RequestFailed as failure:
                self._count.textContent, self._count.title = "Failed", failure.message
                return
            finally:
                self._bar.classList.remove("busy")
        if go:
            self._highlights.clear()
            self._current = matches.nearest(self._reader_entry())
        self._set(matches)
        if go:
            await dom.painted()  # the count comes first
            self._go(self._current)

    def _reader_entry(self) -> int:
        """Gives the entry from which to look for the next match."""
        if self._matches.has(self._current):
            return self._current
        active, outline = self._session.active, self._overview.outline
        return outline.index_at(active.position) if active else 0

    def _step(self, direction: int) -> None:
        here = self._reader_entry()
        if self._current >= 0:
            self._go(self._matches.following(here, direction))
        else:
            self._go(self._matches.nearest(here))

    def _go(self, entry: int) -> None:
        outline = self._overview.outline
        self._current, self._awaits_outline = entry, entry >= len(outline)
        self._set(self._matches)
        if self._session.id and 0 <= entry < len(outline):
            self._overview.stop_browsing()
            place = Place(self._session.id, outline[entry].id, MARGIN_PX)
            self._highlights.go_to(place, self._field.value, new_entry=False)

    def _set(self, matches: Matches) -> None:
        if matches != self._matches:
            self._matches = matches
            self._overview.set_matches(matches)
        number = matches.number_of(self._current)
        self._count.textContent = f"{number} of {matches.total}" if self._field.value.strip() else ""
        self._mark_soon()

    def _mark_soon(self) -> None:
        if self._matches.flags:
            self._marking.request()

    def _mark_those_in_view(self) -> None:
        outline, transcript = self._overview.outline, self._transcript
        hits = (shown for row, shown in transcript.in_view() if self._matches.has(outline.index_at(row.position)))
        self._highlights.mark_others(list(hits), self._matches.phrases)
