"""The session on screen: joins navigation, the transcript, the rail and the address bar."""

from collections.abc import Callable

from threadrail_web.core.leaf import Entry
from threadrail_web.core.navigation import Arrival, Navigator
from threadrail_web.core.outline_keeper import Change
from threadrail_web.core.places import Place
from threadrail_web.core.sessions import Json, RequestFailed, SessionHead
from threadrail_web.core.windows import Row, Window
from threadrail_web.ui import client, dom
from threadrail_web.ui.actions import Actions
from threadrail_web.ui.cards import Cards
from threadrail_web.ui.live import Live
from threadrail_web.ui.notices import Notices
from threadrail_web.ui.overview import Overview
from threadrail_web.ui.router import Router
from threadrail_web.ui.transcript import Transcript


class Workspace:
    def __init__(self, actions: Actions, notices: Notices, live: Live) -> None:
        self.session: SessionHead | None = None
        self.active: Row | None = None  # the message that the reader is at
        self.on_session: list[Callable[[SessionHead | None], None]] = []  # another session, or a change of its head
        self.on_mount: list[Callable[[dom.Element], None]] = []  # a message joined the page, or changed in it
        self.on_move: list[Callable[[], object]] = []  # `active` was set
        self.on_leave: list[Callable[[], None]] = []  # the reader has asked for another place, or is at one
        self._notices = notices
        self._live = live
        self._app = dom.find("#app")
        self._seen_entries: int | None = None
        self._landed_at: Place | None = None
        self.navigator = Navigator(lambda request: client.post_for_lines("/ui/window", request), self, dom.spawn)
        self.transcript = Transcript(self.navigator.page, self._on_gesture, self._on_mount)
        self.overview = Overview(actions, lambda: self.transcript.window, self.go_to_entry)
        self.overview.on_change.append(self._show_distance)
        self.cards = Cards(self.transcript.scroller, actions, lambda: self.session.id if self.session else "")
        self.router = Router(self.place, lambda place, new_entry: self.leave_for(place, new_entry=new_entry))
        self._tracking = dom.Frame(self._track_reader)
        live.on("session", self._on_change)
        live.on("reconnected", lambda _: self.overview.keeper.distrust_all())

    def start(self, first_screen: Json | None) -> None:
        """Takes over from the page that the server rendered."""
        wanted = self.router.entry()
        if first_screen is None:
            for listener in self.on_session:
                listener(None)
            return
        messages = dom.find("#messages").children
        for row, element in zip(first_screen["rows"], messages, strict=True):
            row[3] = element.outerHTML
        window = self.navigator.window = Window.decode(first_screen)
        untouched = self.transcript.scroller.element.scrollTop == 0
        self.transcript.adopt(window)
        self._set_session(window.session)
        self.cards.load_those_opened_early()
        self._track_reader(gesture=False)
        if wanted and wanted.saved and untouched:
            self._notices.dismiss()
            self.visit(wanted, new_entry=False)
        self.navigator.page("older")
        self.navigator.page("newer")

    def visit(self, place: Place | None, *, new_entry: bool = True, arrived: Arrival = lambda: None) -> None:
        def record() -> None:
            self.router.arrived(self._landed_at if place else None, new_entry=new_entry)
            arrived()

        self.router.save()
        if place:
            self.navigator.go(place, record)
        else:
            self.navigator.leave()
            self.transcript.clear()
            self._set_session(None)
            record()

    def leave_for(self, place: Place | None, *, new_entry: bool = True, arrived: Arrival = lambda: None) -> None:
        """Visits a place that the reader has asked for, by a link, a search hit, Back or Forward."""
        self._tell_of_leaving()
        self.visit(place, new_entry=new_entry, arrived=arrived)

    def _tell_of_leaving(self) -> None:
        for listener in self.on_leave:
            listener()

    def go_to_entry(self, entry: Entry, *, new_entry: bool = True) -> None:
        if self.session:
            self.visit(Place(self.session.id, entry.id), new_entry=new_entry)

    def place(self) -> Place | None:
        if self.session is None:
            return None
        visible = None if self.following else self.transcript.first_visible()
        return Place(self.session.id, visible[0].id, round(visible[1], 2)) if visible else Place(self.session.id)

    # What the navigator asks of its view.

    @property
    def following(self) -> bool:
        return self.transcript.scroller.following

    def land(self, window: Window, place: Place) -> None:
        self._landed_at = place
        self._notices.dismiss()
        self._set_session(window.session)
        self.transcript.land(window, place)
        end = -1 if place.end == "latest" else 0
        self._set_active(window.rows[window.indexes.get(place.message_id or "", end)] if window.rows else None, False)
        if place.message_id and not place.saved and (element := self.transcript.element(place.message_id)):
            for earlier in dom.find_all(".message.landed"):
                earlier.classList.remove("landed")
            element.classList.add("landed")

    def update(self, window: Window) -> None:
        with self.transcript.scroller.holding():
            self._set_session(window.session)
        self.transcript.update(window)
        if self.following or (self.active and self.active.id not in window.indexes):
            self._track_reader(gesture=False)
        self._show_distance()

    def set_loading(self, loading: bool) -> None:
        dom.find("#bar").classList.toggle("waiting", loading)
        self.transcript.set_leaving(loading)

    def show_failure(self, failure: RequestFailed, retry: Callable[[], None]) -> None:
        self.router.gave_up()
        final = failure.reason in ("anchor_missing", "session_missing")
        self._notices.show(failure.message, None if final else retry)

    def _set_session(self, session: SessionHead | None) -> None:
        previous, self.session = self.session, session
        if session == previous:
            return
        if (session and session.id) != (previous and previous.id):
            self._tell_of_leaving()
            self.active = self._seen_entries = None
            self.overview.rail.reset()
            self._live.watch(session.id if session else None)
        self._app.setAttribute("data-view", "session" if session else "home")
        if session and (previous is None or session.html != previous.html):
            dom.find("#session-head").innerHTML = session.html
        self.overview.keeper.show(session)
        for listener in self.on_session:
            listener(session)

    def _on_change(self, message: Json) -> None:
        self.navigator.announce(message["sessionID"], message["version"])
        self.overview.keeper.announce(message["sessionID"], Change(message["version"], message["generation"]))

    def _on_mount(self, element: dom.Element) -> None:
        for listener in self.on_mount:
            listener(element)

    def _on_gesture(self) -> None:
        if self.navigator.jumping:
            self.navigator.interrupt()
            self.router.gave_up()
        self._tracking.request()
        self.router.save_soon()

    def _track_reader(self, gesture: bool = True) -> None:
        window = self.transcript.window
        if window and window.rows and not self.navigator.jumping:
            visible = None if self.following else self.transcript.first_visible()
            self._set_active(visible[0] if visible else window.rows[-1], gesture)

    def _set_active(self, row: Row | None, gesture: bool) -> None:
        self.active = row
        if row:
            self.overview.rail.set_active(row.position, gesture=gesture)
        for listener in self.on_move:
            listener()
        self._show_distance()

    def _show_distance(self) -> None:
        """The button that leads to the end counts what has arrived since the reader left it."""
        outline = self.overview.outline
        if self.following or self._seen_entries is None:
            self._seen_entries = len(outline) or None
        arrived = max(0, len(outline) - (self._seen_entries or len(outline)))
        button = dom.find("#to-latest")
        scroller = self.transcript.scroller
        at_end = self.following or (scroller.at_latest and scroller.view.below < 1)
        button.toggleAttribute("hidden", self.session is None or at_end)
        dom.set_text(dom.find("span", button), f"{arrived:,} new" if arrived else "Latest")
