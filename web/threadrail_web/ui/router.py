"""The address bar, Back and Forward, and where each session was left."""

import secrets
from collections.abc import Callable

import js

from threadrail_web.core.places import Place
from threadrail_web.core.sessions import Json
from threadrail_web.ui import dom, storage

MAX_SAVED_PLACES = 200
SAVE_SECONDS = 0.3  # Safari allows 100 changes of the address in 30 seconds


class Router:
    """A history entry holds only a key. Its place is in storage, where it can still be written after leaving."""

    def __init__(self, here: Callable[[], Place | None], visit: Callable[[Place | None, bool], None]) -> None:
        """`visit` gets a place, or None for the start page, and whether it makes a new history entry."""
        self._here = here
        self._visit = visit
        self._key: str | None = js.history.state or _new_key()  # None between Back or Forward and the arrival
        self._save = dom.Delayed(SAVE_SECONDS, self.save)
        if not js.history.state and js.performance.getEntriesByType("navigation")[0].type == "reload":
            # A reload that crossed a change of the address has lost its key, and the address is out of date.
            named = Place.parse(js.location.pathname)
            _keep("entries", self._key or "", named and _recall("places", named.session_id))
        js.history.scrollRestoration = "manual"
        js.history.replaceState(self._key, "", js.location.pathname)
        dom.listen(js.window, "popstate", self._on_pop)
        dom.listen(js.window, "pagehide beforeunload", lambda _: self._remember())
        dom.delegate(js.document.body, "click", "a[href]", self._on_link)

    def entry(self) -> Place | None:
        """The place that the current history entry stands for."""
        return _recall("entries", js.history.state or "") or self.resolve(js.location.pathname)

    def resolve(self, path: str) -> Place | None:
        place = Place.parse(path)
        return (place and not place.message_id and _recall("places", place.session_id)) or place

    def save_soon(self) -> None:
        self._save.request()

    def save(self) -> None:
        self._save.cancel()
        if (place := self._remember()) and self._key:
            js.history.replaceState(self._key, "", place.path)

    def arrived(self, place: Place | None, *, new_entry: bool) -> None:
        path = place.path if place else "/"
        push = new_entry and path != js.location.pathname
        self._key = _new_key() if push or not js.history.state else js.history.state
        (js.history.pushState if push else js.history.replaceState)(self._key, "", path)
        _keep("entries", self._key, place)

    def gave_up(self) -> None:
        """The page stays where it is, so the entry is to stand for that."""
        self._key = self._key or js.history.state or _new_key()

    def _remember(self) -> Place | None:
        if place := self._here():
            _keep("places", place.session_id, place if place.message_id else None)
            if self._key:
                _keep("entries", self._key, place)
        return place

    def _on_pop(self, _: dom.Event) -> None:
        self._remember()
        self._key = None
        self._visit(self.entry(), False)

    def _on_link(self, link: dom.Element, event: dom.Event) -> None:
        plain = not (event.ctrlKey or event.metaKey or event.shiftKey or event.altKey or link.target)
        if plain and link.origin == js.location.origin and (link.pathname == "/" or Place.parse(link.pathname)):
            event.preventDefault()
            self._visit(self.resolve(link.pathname), True)


def _new_key() -> str:
    return secrets.token_hex(6)


def _recall(shelf: str, key: str) -> Place | None:
    kept = storage.load(shelf, Json()).get(key)
    return Place(kept[0], kept[1], kept[2], saved=True) if kept else None


def _keep(shelf: str, key: str, place: Place | None) -> None:
    others = [item for item in storage.load(shelf, Json()).items() if item[0] != key]
    storage.save(shelf, dict(others[-MAX_SAVED_PLACES:]) | ({key: place[:3]} if place else {}))
