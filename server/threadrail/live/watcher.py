"""Polls each source for changes, and works out what they mean for each session that a tab shows."""

import asyncio
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import LRUCache

from threadrail.domain.cancellation import in_thread
from threadrail.domain.errors import Refusal
from threadrail.domain.events import Event, Written
from threadrail.history.histories import Histories
from threadrail.live.hub import Hub, Tab
from threadrail.live.sweep import Baseline
from threadrail_shared.replies import SessionChanged

POLL_SECONDS = 0.1
GATHER_SECONDS = 0.005  # writes come in bursts
MIN_SWEEP_PAUSE_SECONDS = 0.3
SWEEP_PAUSE_FACTOR = 10  # sweeping takes at most about a tenth of the time, however long the session
MAX_FOLLOWED = 64
UNREADABLE = "unreadable"


def _new_settled_version() -> str:
    return secrets.token_hex(6)


@dataclass
class _Followed:
    first_version: str
    version: str = ""
    settled_version: str = field(default_factory=_new_settled_version)
    baseline: Baseline | None = None
    swept_version: str = ""
    sweeper: asyncio.Task[None] | None = None


class Watcher:
    def __init__(self, histories: Histories, hub: Hub) -> None:
        self._histories = histories
        self._hub = hub
        self._followed: LRUCache[str, _Followed] = LRUCache(MAX_FOLLOWED)
        self._newcomers: set[Tab] = set()
        self._wake = asyncio.Event()
        hub.on_watch.append(self._on_watch)

    def on_event(self, event: Event) -> None:
        if isinstance(event, Written):
            self._wake.set()

    async def run(self) -> None:
        seen: dict[str, object] = {}
        async with asyncio.TaskGroup() as self._sweepers:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS if self._hub.tabs else None):
                        await self._wake.wait()
                await asyncio.sleep(GATHER_SECONDS)
                self._wake.clear()
                newcomers, self._newcomers = self._newcomers, set()
                revisions = await asyncio.to_thread(self._revisions)
                changed = {source for source, revision in revisions.items() if revision != seen.get(source)}
                seen = revisions
                if changed:
                    self._hub.broadcast("sessions")
                for session_id in self._due(changed, newcomers):
                    await self._check(session_id, newcomers)

    def _due(self, changed_sources: set[str], newcomers: set[Tab]) -> set[str]:
        """Lists the watched sessions that may have changed, or that a tab has yet to hear of."""
        return {
            tab.session_id
            for tab in self._hub.tabs
            if tab.session_id and (tab in newcomers or self._histories.of(tab.session_id).name in changed_sources)
        }

    def _on_watch(self, tab: Tab) -> None:
        self._newcomers.add(tab)
        self._wake.set()

    def _revisions(self) -> dict[str, object]:
        revisions: dict[str, object] = {}
        for history in self._histories:
            try:
                revisions[history.name] = history.revision()
            except Refusal:
                revisions[history.name] = UNREADABLE
        return revisions

    def _version(self, session_id: str) -> str:
        try:
            revision = self._histories.revision_of(session_id)
            with self._histories.open(session_id) as log:
                return self._histories.version(log, revision)
        except Refusal:
            return UNREADABLE  # the tab's next read is told why

    async def _check(self, session_id: str, newcomers: set[Tab]) -> None:
        version = await asyncio.to_thread(self._version, session_id)
        followed = self._followed.setdefault(session_id, _Followed(version))
        tabs = self._hub.watching(session_id)
        changed, followed.version = version != followed.version, version
        self._tell(tabs if changed else [tab for tab in tabs if tab in newcomers], session_id, followed)
        if version != followed.swept_version and (followed.sweeper is None or followed.sweeper.done()):
            followed.sweeper = self._sweepers.create_task(self._sweep(session_id, followed))

    def _tell(self, tabs: list[Tab], session_id: str, followed: _Followed) -> None:
        news = SessionChanged(sessionID=session_id, version=followed.version, settledVersion=followed.settled_version)
        for tab in tabs:
            tab.post("session", news)

    async def _sweep(self, session_id: str, followed: _Followed) -> None:
        pause = MIN_SWEEP_PAUSE_SECONDS
        while followed.version != followed.swept_version:
            version = followed.version
            await asyncio.sleep(pause)  # the tab's own reads come first
            if not self._hub.watching(session_id):
                return
            started = time.monotonic()
            if not await in_thread(lambda: self._only_tail_changed(session_id, followed)):
                followed.settled_version = _new_settled_version()
                self._tell(self._hub.watching(session_id), session_id, followed)
            followed.swept_version = version
            pause = max(MIN_SWEEP_PAUSE_SECONDS, (time.monotonic() - started) * SWEEP_PAUSE_FACTOR)

    def _only_tail_changed(self, session_id: str, followed: _Followed) -> bool:
        earlier, followed.baseline = followed.baseline, None
        with suppress(Refusal):
            if earlier and earlier.advance():
                followed.baseline = earlier
                return True
        with suppress(Refusal):
            followed.baseline = Baseline(self._histories, session_id)
            # A first baseline vouches for what the tabs have read only if nothing was written in between.
            return not followed.swept_version and self._version(session_id) == followed.first_version
        return False
