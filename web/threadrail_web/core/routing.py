"""Keeps the address bar and the browser's history in step with the reader's place."""

import secrets
from collections.abc import Callable
from typing import Protocol

from threadrail_shared.places import Opened, Place
from threadrail_web.core.sessions import Json
from threadrail_web.core.stores import ValueStore

MAX_SAVED_PLACES = 200
_BY_SESSION, _BY_ENTRY = "places", "entries"  # names in storage


class AddressBar(Protocol):
    @property
    def path(self) -> str: ...

    @property
    def key(self) -> str | None:
        """The key that the current history entry holds."""

    def push(self, key: str, path: str) -> None: ...

    def replace(self, key: str, path: str) -> None: ...


class Router:
    """A history entry holds only a key. Its place is in storage, where it can still be written after leaving."""

    def __init__(
        self, bar: AddressBar, store: ValueStore, here: Callable[[], Place | None], *, was_reloaded: bool
    ) -> None:
        self._bar = bar
        self._store = store
        self._here = here
        key = bar.key or _new_key()
        self._key: str | None = key  # None between Back or Forward and the arrival
        named = Place.parse(bar.path)
        if was_reloaded and bar.key is None and named:
            # A reload that crossed a change of the address has lost its key, and the address is out of date.
            self._keep(_BY_ENTRY, key, self._recall(_BY_SESSION, named.session_id))
        bar.replace(key, bar.path)

    def entry(self) -> Place | None:
        """Gives the place that the current history entry stands for."""
        return self._recall(_BY_ENTRY, self._bar.key or "") or self.resolve(self._bar.path)

    def resolve(self, path: str) -> Place | None:
        """Gives the place for an address. A session without a message opens where it was left."""
        place = Place.parse(path)
        if place and not place.message_id:
            return self._recall(_BY_SESSION, place.session_id) or place
        return place

    def save(self) -> None:
        """Remembers the reader's place, and shows it in the address."""
        place = self.remember()
        if place and self._key:
            self._bar.replace(self._key, place.path)

    def remember(self) -> Place | None:
        place = self._here()
        if place:
            self._keep(_BY_SESSION, place.session_id, place if place.message_id or place.opened else None)
            if self._key:
                self._keep(_BY_ENTRY, self._key, place)
        return place

    def went_back_or_forward(self) -> Place | None:
        """Saves the place of the entry that was left, and gives that of the one now current."""
        self.remember()
        self._key = None
        return self.entry()

    def arrived(self, place: Place | None, *, new_entry: bool) -> None:
        path = place.path if place else "/"
        if new_entry and path != self._bar.path:
            self._key = _new_key()
            self._bar.push(self._key, path)
        else:
            self._key = self._bar.key or _new_key()
            self._bar.replace(self._key, path)
        self._keep(_BY_ENTRY, self._key, place)

    def gave_up(self) -> None:
        """Lets the current entry stand for where the page is, since it is not going to move."""
        self._key = self._key or self._bar.key or _new_key()

    def _recall(self, name: str, key: str) -> Place | None:
        kept = self._store.load(name, Json()).get(key)
        if not kept:
            return None
        session_id, message_id, offset, *opened = kept
        return Place(session_id, message_id, offset, saved=True, opened=tuple(map(Opened._make, opened)))

    def _keep(self, name: str, key: str, place: Place | None) -> None:
        places = self._store.load(name, Json())
        places.pop(key, None)
        if place:
            places[key] = [place.session_id, place.message_id, place.offset, *place.opened]
        self._store.save(name, dict(list(places.items())[-MAX_SAVED_PLACES:]))


def _new_key() -> str:
    return secrets.token_hex(6)
