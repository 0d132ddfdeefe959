"""Owns the outlines, apart from any transcript: which are retained, and when each is read again."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from threadrail_web.core.outline import Outline, Scan
from threadrail_web.core.restoration import Restoration
from threadrail_web.core.sessions import Json, RequestFailed, SessionHead

MAX_SNAPSHOTS = 16
MAX_RETAINED_ENTRIES = 200_000


class Change(NamedTuple):
    """The server's word on a session. The settled version stays the same while only its tail changes."""

    version: str
    settled_version: str


@dataclass
class _Slot:
    session: SessionHead
    outline: Outline | None = None
    scan: Scan | None = None
    suspect: bool = True
    announced: Change | None = None
    handled: Change | None = None

    def next_scan(self) -> Scan | None:
        announced, handled, self.handled = self.announced, self.handled, self.announced
        if self.outline is None or self.suspect:
            self.suspect = False
            return Scan(self.outline or Outline())
        if announced is None or announced == handled:
            return None
        current = announced.version == self.outline.version
        if handled and handled.settled_version == announced.settled_version:
            return None if current else Scan(self.outline, tail_only=True)
        return None if current and handled is None else Scan(self.outline)


class OutlineLoader:
    def __init__(
        self,
        fetch: Callable[[Json], Awaitable[bytes]],
        restoration: Restoration,
        publish: Callable[[Outline | None], None],
        report: Callable[[str | None], None],
    ) -> None:
        self._fetch = fetch
        self._restoration = restoration
        self._publish = publish
        self._report = report
        self._slots: dict[str, _Slot] = {}  # least recently shown first
        self._active: _Slot | None = None
        self._task: asyncio.Task[None] | None = None
        self._paused = False

    def show(self, session: SessionHead | None) -> None:
        """Shows a session's outline. Call it again when the session's head changes."""
        slot: _Slot | None = None
        if session:
            slot = self._slots.pop(session.id, _Slot(session))
            self._slots[session.id] = slot
            if slot.session.identity != session.identity:
                self._stop()
                slot.scan, slot.suspect = None, True
            slot.session = session
        if slot is not self._active:
            self._stop()
            self._active = slot
            self._report(None)
            self._publish(slot.outline if slot else None)
        self._evict()
        self.resume()

    def announce(self, session_id: str, change: Change) -> None:
        slot = self._slots.get(session_id)
        if slot:
            slot.announced = change
            self.resume()

    def distrust_all(self) -> None:
        """Has every outline read again, as is needed after a lost connection."""
        for slot in self._slots.values():
            slot.suspect = True
        self.resume()

    def set_hidden(self, hidden: bool) -> None:
        self._paused = hidden
        self._stop()
        self.resume()

    def resume(self) -> None:
        if self._active and not self._paused and (self._task is None or self._task.done()):
            self._task = asyncio.create_task(self._update(self._active))

    def _stop(self) -> None:
        if self._task:
            self._task.cancel()
            self._task = None

    async def _update(self, slot: _Slot) -> None:
        if slot.outline is None and slot.scan is None:
            slot.outline = await self._restoration.load(slot.session)
            if slot.outline is not None:
                self._publish(slot.outline)
        while scan := slot.scan or slot.next_scan():
            slot.scan = scan
            try:
                outline = scan.accept(await self._fetch(slot.session.address | scan.request()))
            except RequestFailed as failure:
                if failure.reason in ("conflict", "invalid"):  # the pages so far are of another session state
                    slot.scan, slot.suspect = None, True
                if failure.reason == "invalid":
                    slot.outline = None
                self._report(failure.message)
                return
            if outline is not None:
                slot.outline, slot.scan = outline, None
                self._report(None)
                self._publish(outline)
                self._restoration.save_soon(slot.session, outline)
                self._evict()

    def _evict(self) -> None:
        entries = sum(len(slot.outline or ()) for slot in self._slots.values())
        for session_id, slot in list(self._slots.items()):
            if slot is not self._active and (len(self._slots) > MAX_SNAPSHOTS or entries > MAX_RETAINED_ENTRIES):
                entries -= len(self._slots.pop(session_id).outline or ())
