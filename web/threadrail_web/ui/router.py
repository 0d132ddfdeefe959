"""The address bar, Back and Forward, and where each session was left."""

import json
from collections.abc import Callable

import js

from threadrail_web.core.places import Place
from threadrail_web.ui import dom, storage

MAX_SAVED_PLACES = 200
SAVE_SECONDS = 0.3  # Safari allows 100 changes of the address in 30 seconds


class Router:
    def __init__(self, here: Callable[[], Place | None], visit: Callable[[Place | None, bool], None]) -> None:
        """`visit` gets a place, or None for the start page, and whether it makes a new history entry."""
        self._here = here
        self._visit = visit
        self._travelling = False  # Back or Forward has changed the entry, and the page has not arrived yet
        self._save = dom.Delayed(SAVE_SECONDS, self.save)
        js.history.scrollRestoration = "manual"
        dom.listen(js.window, "popstate", self._on_pop)
        dom.listen(js.window, "pagehide beforeunload", lambda _: self.save())
        dom.delegate(js.document.body, "click", "a[href]", self._on_link)

    def first_entry(self) -> Place | None:
        """A reload takes the history entry as it was a moment ago, but storage has the very last position."""
        place = self.entry()
        if place and js.performance.getEntriesByType("navigation")[0].type == "reload":
            return place if place.session_id not in _saved_places() else self.resolve(Place(place.session_id).path)
        return place

    def entry(self) -> Place | None:
        """The place that the current history entry stands for."""
        if js.history.state:
            return Place(*json.loads(js.history.state))._replace(saved=True)
        return self.resolve(js.location.pathname)

    def resolve(self, path: str) -> Place | None:
        place = Place.parse(path)
        if place and not place.message_id and (left := _saved_places().get(place.session_id)):
            return Place(place.session_id, left[0], left[1], saved=True)
        return place

    def save_soon(self) -> None:
        self._save.request()

    def save(self) -> None:
        self._save.cancel()
        if (place := self._here()) is None:
            return
        places = _saved_places()
        places.pop(place.session_id, None)
        if place.message_id:
            places[place.session_id] = (place.message_id, place.offset)
        storage.save("places", dict(list(places.items())[-MAX_SAVED_PLACES:]))
        if not self._travelling:
            js.history.replaceState(json.dumps(place), "", place.path)

    def arrived(self, place: Place | None, *, new_entry: bool) -> None:
        self._travelling = False
        path = place.path if place else "/"
        record = js.history.pushState if new_entry and path != js.location.pathname else js.history.replaceState
        record(json.dumps(place) if place else "", "", path)
        if place:
            self.save_soon()

    def gave_up(self) -> None:
        self._travelling = False

    def _on_pop(self, _: dom.Event) -> None:
        self._travelling = True
        self._visit(self.entry(), False)

    def _on_link(self, link: dom.Element, event: dom.Event) -> None:
        plain = not (event.ctrlKey or event.metaKey or event.shiftKey or event.altKey or link.target)
        if plain and link.origin == js.location.origin and (link.pathname == "/" or Place.parse(link.pathname)):
            event.preventDefault()
            self.save()
            self._visit(self.resolve(link.pathname), True)


def _saved_places() -> dict[str, tuple[str, float]]:
    return storage.load("places", dict[str, tuple[str, float]]())
