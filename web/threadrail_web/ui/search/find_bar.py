"""Finds in the whole of the open session, most of which is not in the page."""

from contextlib import aclosing

from threadrail_shared.places import Place
from threadrail_shared.replies import Counts
from threadrail_web.core.matches import Match, Matches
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
        self._progress = dom.find("progress", self._bar)
        self._matches = Matches()
        self._is_open = False
        self._current: Match | None = None
        self._direction = 1
        self._awaits_outline = False
        self._finding = dom.Latest()
        self._refresh = dom.Delayed(REFRESH_SECONDS, self._find_again)
        self._marking = dom.Delayed(MARK_SECONDS, self._mark_those_in_view)
        dom.listen(self._field, "input", lambda _: self._on_input())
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
        self._current, self._awaits_outline = None, False
        self._set(Matches())
        self._highlights.clear()
        self._scroller.focus()

    def _on_key(self, event: dom.Event) -> None:
        if is_composing(event):
            return
        if event.key == "Escape":
            self._close()
        elif event.key == "Enter" and event.target == self._field:
            self._step(-1 if event.shiftKey else 1)

    def _on_switch(self) -> None:
        self._current, self._awaits_outline = None, False
        self._finding.cancel()
        self._set(Matches())
        self._highlights.clear()
        self._refresh.request()

    def _on_outline(self) -> None:
        if self._awaits_outline:
            self._go(self._current)
        elif self._is_open:
            self._refresh.request()

    def _find_again(self) -> None:
        if self._finding.is_running:
            self._refresh.request()
        elif self._is_open and self._text:
            self._finding.run(self._find(go=False))

    def _on_input(self) -> None:
        near = self._reader_entry()
        self._current, self._direction = None, 1
        self._highlights.take_back()
        self._finding.run(self._find(go=True, near=near))

    async def _find(self, *, go: bool, near: int = 0) -> None:
        """Counts the field's text. For an empty field, the server still reads the session, and is then ready."""
        if self._session.id is None:
            return
        request = {"sessionID": self._session.id, "q": self._text, "near": near if go else self._reader_entry()}
        matches, is_recount = Matches(), self._matches.total > 0 and not go
        self._bar.classList.add("busy")
        try:
            async with aclosing(client.post_for_lines(Counts, "/ui/find", request)) as lines:
                async for counts in lines:
                    matches.add(counts)
                    if is_recount and matches.progress < 1:
                        continue
                    self._bar.classList.remove("busy")
                    is_first = go and self._current is None
                    if is_first:
                        self._current = matches.nearest(near)
                    self._set(matches)
                    if is_first and self._current:
                        await dom.painted()  # the count comes first
                        self._go(self._current)
        except RequestFailed as failure:
            self._bar.classList.remove("busy")
            self._count.textContent, self._count.title = "Failed", failure.message

    @property
    def _text(self) -> str:
        return self._field.value if self._field.value.strip() else ""

    def _reader_entry(self) -> int:
        active, outline = self._session.active, self._overview.outline
        return outline.index_at(active.position) if active else 0

    def _step(self, direction: int) -> None:
        self._direction = direction
        if self._current:
            self._go(self._matches.following(self._current, direction))
        else:
            self._go(self._matches.nearest(self._reader_entry()))

    def _go(self, match: Match | None) -> None:
        outline = self._overview.outline
        self._current, self._awaits_outline = match, match is not None and match.entry >= len(outline)
        self._show_count()
        if self._session.id and match and not self._awaits_outline:
            self._overview.stop_browsing()
            place = Place(self._session.id, outline[match.entry].id, MARGIN_PX)
            self._highlights.go_to_occurrence(place, self._text, lambda count: self._on_arrival(match, count))

    def _on_arrival(self, match: Match, count: int) -> int | None:
        """Settles on an occurrence, now that the message shows how many it has."""
        self._matches.correct(match.entry, count)
        if not count:
            self._step(self._direction)
            return None
        self._current = match._replace(number=min(match.number, count - 1))
        self._show_count()
        return self._current.number

    def _set(self, matches: Matches) -> None:
        self._matches = matches
        self._overview.set_matches(matches)
        self._show_count()

    def _show_count(self) -> None:
        matches, is_done = self._matches, self._matches.progress == 1
        words = f"{matches.rank(self._current)} of {matches.total}{'' if is_done else '…'}"
        self._count.textContent, self._count.title = words if self._text else "", ""
        self._progress.hidden = is_done or not self._text
        self._progress.setAttribute("value", str(matches.progress))
        self._mark_soon()

    def _mark_soon(self) -> None:
        if self._matches.total:
            self._marking.request()

    def _mark_those_in_view(self) -> None:
        messages = []
        for row, message in self._transcript.in_view():
            entry = self._overview.outline.index_at(row.position)
            if self._matches.has(entry):
                messages.append(
                    (message, self._current.number if self._current and self._current.entry == entry else 0)
                )
        self._highlights.mark_others(messages, self._text)
