"""Shows the open session: joins navigation, the transcript, the rail and the address bar."""

from collections.abc import Callable
from functools import partial

import js

from threadrail_shared.leaf import Entry
from threadrail_shared.places import Place
from threadrail_shared.replies import RenderedWindow, SessionChanged
from threadrail_web.core.navigation import Arrival, Navigator
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.sessions import RequestFailed
from threadrail_web.core.unseen import Unseen
from threadrail_web.core.windows import Row, Window
from threadrail_web.ui.browser import client, dom, storage
from threadrail_web.ui.browser.live import Live
from threadrail_web.ui.rail.overview import Overview
from threadrail_web.ui.reading.address_bar import make_router
from threadrail_web.ui.reading.opened import OPENED_PARTS, opened_in
from threadrail_web.ui.reading.transcript import Transcript
from threadrail_web.ui.shell.actions import Actions
from threadrail_web.ui.shell.notices import Notices

SAVE_SECONDS = 0.3  # Safari allows 100 changes of the address in 30 seconds


class SessionView:
    """The only writer of `OpenSession`. It also makes the transcript and the overview, which call back into it."""

    def __init__(self, actions: Actions, notices: Notices, live: Live, session: OpenSession) -> None:
        self._session = session
        self._notices = notices
        self._unseen = Unseen(storage)
        self._landed_at: Place | None = None
        self._head_html: str | None = None
        self._navigator = Navigator(partial(client.post_for_lines, RenderedWindow, "/ui/window"), self, dom.spawn)
        self.transcript = Transcript(self._navigator.page, self._on_gesture)
        self._scroller = self.transcript.scroller
        self.overview = Overview(actions, live, session, self.go_to_entry)
        self.overview.on_change.append(self._show_distance)
        self._router = make_router(self._place, lambda place, new_entry: self.leave_for(place, new_entry=new_entry))
        self._saving = dom.Delayed(SAVE_SECONDS, self._router.save)
        self._tracking = dom.Frame(self._track_reader)
        session.on_switch.append(self._on_switch)
        session.on_change.append(self._show_head)
        live.on("session", self._on_change)
        sizes = dom.resize_observer(self._show_rail_if_needed)
        for element in (self._scroller.element, dom.find("#messages")):
            sizes.observe(element)

    def start(self, first_screen: RenderedWindow | None) -> None:
        """Takes over from the page that the server rendered."""
        wanted = self._router.entry()
        if first_screen is None:
            self._session.set(None)
            return
        shown = zip(first_screen["rows"], dom.find("#messages").children, strict=True)
        first_screen["rows"] = [(key, position, stamp, each.outerHTML) for (key, position, stamp, _), each in shown]
        window = self._navigator.window = Window.decode(first_screen)
        is_untouched = self._scroller.view.top == 0
        self.transcript.adopt(window)
        self._session.set(window.session)
        self._track_reader(gesture=False)
        if wanted and wanted.saved and is_untouched:
            self._notices.dismiss()
            self.visit(wanted, new_entry=False)
        if js.document.activeElement == js.document.body:
            self._scroller.element.focus(dom.options(preventScroll=True, focusVisible=False))
        self._navigator.page("older")
        self._navigator.page("newer")

    def visit(self, place: Place | None, *, new_entry: bool = True, arrived: Arrival = lambda: None) -> None:
        """Goes to a place, or to the start page for None."""

        asker = js.document.activeElement

        def record() -> None:
            self._router.arrived(self._landed_at if place else None, new_entry=new_entry)
            if place:
                self._take_focus_from(asker)
            arrived()

        self._saving.cancel()
        self._router.save()
        if place:
            self._navigator.go(place, record)
        else:
            self._navigator.leave()
            self.transcript.clear()
            self._session.set(None)
            record()

    @property
    def is_jumping(self) -> bool:
        return self._navigator.jumping

    def leave_for(self, place: Place | None, *, new_entry: bool = True, arrived: Arrival = lambda: None) -> None:
        """Visits a place that the reader has asked for, by a link, a search hit, Back or Forward."""
        self._session.leave()
        self.visit(place, new_entry=new_entry, arrived=arrived)

    def go_to_entry(self, entry: Entry, *, new_entry: bool = True) -> None:
        if self._session.id:
            self.visit(Place(self._session.id, entry.id), new_entry=new_entry)

    def is_jumping_to(self, message_id: str) -> bool:
        return self._navigator.is_jumping_to(message_id)

    def _take_focus_from(self, asker: "dom.Element | js.Null") -> None:
        """Gives the keys to the transcript, unless the reader is writing or has gone on to something else."""
        focused = js.document.activeElement
        if focused == js.document.body or (
            focused and focused == asker and not focused.closest("#dock, #find, dialog")
        ):
            self._scroller.focus()

    # What the navigator asks of its view.

    @property
    def following(self) -> bool:
        return self._scroller.following

    def land(self, window: Window, place: Place) -> None:
        is_first = place.message_id is None and place.end == "oldest" and window.rows
        self._landed_at = place._replace(message_id=window.rows[0].id) if is_first else place
        self._notices.dismiss()
        self._session.set(window.session)
        self.transcript.land(window, place)
        self._set_active(window.row_at(place), gesture=False)
        self._show_rail_if_needed()
        element = self.transcript.element(place.message_id or "")
        if element and not place.saved:
            for earlier in dom.find_all(".message.landed"):
                earlier.classList.remove("landed")
            element.classList.add("landed")

    def update(self, window: Window) -> None:
        with self._scroller.holding():
            self._session.set(window.session)
        self.transcript.update(window)
        active = self._session.active
        if self.following or (active and active.id not in window.indexes):
            self._track_reader(gesture=False)
        self._show_distance()

    def set_loading(self, loading: bool) -> None:
        dom.find("#bar").classList.toggle("waiting", loading)
        self.transcript.set_leaving(loading)

    def show_failure(self, failure: RequestFailed, retry: Callable[[], None]) -> None:
        self._router.gave_up()
        is_final = failure.reason in ("anchor_missing", "session_missing")
        self._notices.show(failure.message, None if is_final else retry)

    def _place(self) -> Place | None:
        if self._session.id is None:
            return None
        visible = None if self.following else self.transcript.first_visible()
        has_opened = self._scroller.element.querySelector(OPENED_PARTS)
        opened = opened_in(element for _, element in self.transcript.in_view()) if has_opened else ()
        if visible is None:
            return Place(self._session.id, opened=opened)
        row, offset = visible
        return Place(self._session.id, row.id, round(offset, 2), opened=opened)

    def _show_rail_if_needed(self) -> None:
        dom.find("#app").classList.toggle("fits", self.transcript.fits)

    def _on_switch(self) -> None:
        dom.find("#app").setAttribute("data-view", "session" if self._session.head else "home")

    def _show_head(self) -> None:
        head = self._session.head
        if head and head.html != self._head_html:
            self._head_html = dom.find("#session-head").innerHTML = head.html

    def _on_change(self, change: SessionChanged) -> None:
        self._navigator.announce(change["sessionID"], change["version"])

    def _on_gesture(self) -> None:
        if self._navigator.jumping:
            self._navigator.interrupt()
            self._router.gave_up()
        self._tracking.request()
        self._saving.request()

    def _track_reader(self, gesture: bool = True) -> None:
        window = self.transcript.window
        if window and window.rows and not self._navigator.jumping:
            visible = None if self.following else self.transcript.first_visible()
            self._set_active(visible[0] if visible else window.rows[-1], gesture=gesture)

    def _set_active(self, row: Row | None, *, gesture: bool) -> None:
        if row:
            self.overview.set_active(row.position, gesture=gesture)
        self._session.set_active(row)
        self._show_distance()

    def _show_distance(self) -> None:
        """Shows the button that leads to the end, with a count of what has arrived since the reader left it."""
        button = dom.find("#to-latest")
        is_at_end = self.following or (self._scroller.at_latest and self._scroller.view.below < 1)
        arrived = 0
        if self._session.id and self._session.active:  # else the transcript is still another session's
            arrived = self._unseen.count(self._session.id, self.overview.outline, is_at_end=is_at_end)
        button.toggleAttribute("hidden", self._session.head is None or is_at_end)
        dom.set_text(dom.find("span", button), f"{arrived:,} new" if arrived else "Latest")
