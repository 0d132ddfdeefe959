"""What each session is doing right now. Only the agent's server knows; the database does not."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from cachetools import LRUCache

from threadrail.errors import Refusal
from threadrail.history.catalog import Catalog
from threadrail.live.hub import Hub, Tab
from threadrail.model import Session
from threadrail.opencode.api import agent
from threadrail.state.database import StateDatabase

EXPECTED_SECONDS = 10  # a prompted session counts as busy until its run shows, but no longer than this
MAX_REMEMBERED = 2000

Condition = Literal["waiting", "busy", "failed", "unread", "idle"]


class Activity:
    def __init__(self, catalog: Catalog, state: StateDatabase, hub: Hub) -> None:
        self.requests: dict[str, agent.Request] = {}
        self.running: set[str] = set()
        self.on_change: list[Callable[[], None]] = []
        self._catalog = catalog
        self._state = state
        self._hub = hub
        self._expected: dict[str, float] = {}
        self._ended: LRUCache[str, float] = LRUCache(MAX_REMEMBERED)
        self._failed: LRUCache[str, float] = LRUCache(MAX_REMEMBERED)
        self._unread = {session_id for (session_id,) in state.execute("select session_id from unread")}
        hub.on_watch.append(self._on_watch)

    def is_busy(self, session_id: str) -> bool:
        return session_id in self.running or self._expected.get(session_id, 0) > time.time()

    def last_ended(self, session_id: str) -> float:
        return self._ended.get(session_id, 0)

    def last_failed(self, session_id: str) -> float:
        return self._failed.get(session_id, 0)

    def condition(self, session: Session) -> Condition:
        if any(request.session_id == session.id for request in list(self.requests.values())):
            return "waiting"
        if self.is_busy(session.id):
            return "busy"
        if session.failed or session.id in self._failed:
            return "failed"
        return "unread" if session.id in self._unread else "idle"

    def mark_prompted(self, session_id: str, sent_at: float) -> None:
        """The answer to a prompt can come before the event that its run has started."""
        if session_id not in self.running and max(self.last_ended(session_id), self.last_failed(session_id)) < sent_at:
            self._expected[session_id] = time.time() + EXPECTED_SECONDS
            asyncio.get_running_loop().call_later(EXPECTED_SECONDS + 0.1, self._expire, session_id)
            self._changed()

    async def read_again(self, connected: agent.Agent) -> None:
        """Events are only hints, and some were missed."""
        snapshot = await connected.snapshot((await asyncio.to_thread(self._catalog.listing)).newest_first)
        for session_id in self.running - snapshot.busy:
            self.apply(agent.RunEnded(session_id))
        self.running, self._expected = snapshot.busy, {}
        self.requests = {request.id: request for request in snapshot.requests}
        self._changed()

    def apply(self, event: agent.Event) -> None:
        match event:
            case agent.RunStarted(session_id) if session_id not in self.running:
                self.running.add(session_id)
                self._expected.pop(session_id, None)
                self._failed.pop(session_id, None)
            case agent.RunFailed(session_id):
                self._failed[session_id] = time.time()
                self._expected.pop(session_id, None)
            case agent.RunEnded(session_id) if session_id in self.running:
                self.running.remove(session_id)
                self._ended[session_id] = time.time()
                self.requests = {key: each for key, each in self.requests.items() if each.session_id != session_id}
                self._set_unread(session_id, not self._hub.watching(session_id))
            case agent.Request():
                self.requests[event.id] = event
            case agent.Answered(request_id) if request_id in self.requests:
                del self.requests[request_id]
            case _:
                return
        self._changed()

    def _expire(self, session_id: str) -> None:
        if session_id in self._expected and not self.is_busy(session_id):
            del self._expected[session_id]
            self._changed()

    def _on_watch(self, tab: Tab) -> None:
        if tab.session_id in self._unread:
            self._set_unread(tab.session_id or "", False)
            self._changed()

    def _set_unread(self, session_id: str, unread: bool) -> None:
        if unread != (session_id in self._unread):
            self._unread ^= {session_id}
            sql = "insert or ignore into unread values (?)" if unread else "delete from unread where session_id = ?"
            with suppress(Refusal):  # a dot in the list is not worth failing for
                self._state.execute(sql, session_id)

    def _changed(self) -> None:
        self._hub.broadcast("activity")
        for listener in self.on_change:
            listener()
