"""What each session is doing right now. Its source's running program knows, and its stored history may not."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple

import apsw
from cachetools import LRUCache

from threadrail.domain.driver import Driver
from threadrail.domain.errors import Refusal
from threadrail.domain.events import (
    Answered,
    CommandEnded,
    CommandStarted,
    Event,
    Retrying,
    RunEnded,
    RunFailed,
    RunStarted,
    ToolEnded,
    UserRequest,
)
from threadrail.domain.model import Retry, Session
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.live.hub import Hub, Tab
from threadrail.state.database import StateDatabase

EXPECTED_SECONDS = 10  # a prompted session counts as busy until its run shows, but no longer than this
TERMINAL_POLL_SECONDS = 0.5
MAX_REMEMBERED = 2000

Condition = Literal["waiting", "busy", "failed", "unread", "idle"]


class _Failure(NamedTuple):
    at: float
    cause: str


class Activity:
    def __init__(self, histories: Histories, catalog: Catalog, state: StateDatabase, hub: Hub) -> None:
        self.requests: dict[str, UserRequest] = {}
        self.running: set[str] = set()
        self.in_terminals: set[str] = set()  # those that run without us
        self.retrying: dict[str, Retry] = {}
        self.commands: dict[str, str] = {}  # the session of each of the user's commands that is no run
        self.on_change: list[Callable[[], None]] = []
        self.on_tool_end: list[Callable[[str], None]] = []
        self._histories = histories
        self._catalog = catalog
        self._state = state
        self._hub = hub
        self._expected: dict[str, float] = {}
        self._ended: LRUCache[str, float] = LRUCache(MAX_REMEMBERED)
        self._failed: LRUCache[str, _Failure] = LRUCache(MAX_REMEMBERED)
        self._unread = {session_id for (session_id,) in state.execute("select session_id from unread")}
        hub.on_watch.append(self._on_watch)

    def is_busy(self, session_id: str) -> bool:
        is_expected = self._expected.get(session_id, 0) > time.monotonic()
        return is_expected or session_id in self.running or session_id in list(self.commands.values())

    def calls_awaiting_permission(self) -> set[str]:
        return {request.call[1] for request in list(self.requests.values()) if request.call}

    def last_ended(self, session_id: str) -> float:
        return self._ended.get(session_id, 0)

    def last_failed(self, session_id: str) -> float:
        failure = self._failed.get(session_id)
        return failure.at if failure else 0

    def failure(self, session_id: str) -> str | None:
        """Why the latest run failed, as the agent said. It may store that only later, or never."""
        failure = self._failed.get(session_id)
        return failure.cause if failure else None

    def condition(self, session: Session) -> Condition:
        if any(request.session_id == session.id for request in list(self.requests.values())):
            return "waiting"
        if self.is_busy(session.id) or session.id in self.in_terminals:
            return "busy"
        if session.failed or session.id in self._failed:
            return "failed"
        return "unread" if session.id in self._unread else "idle"

    def mark_prompted(self, session_id: str, sent_at: float) -> None:
        """Counts a session as busy, since the answer to a prompt can come before the event that its run has started."""
        if not self.is_busy(session_id) and max(self.last_ended(session_id), self.last_failed(session_id)) < sent_at:
            self._expected[session_id] = time.monotonic() + EXPECTED_SECONDS
            asyncio.get_running_loop().call_later(EXPECTED_SECONDS + 0.1, self._expire, session_id)
            self.announce()

    def running_in(self, source: str) -> set[str]:
        return {session_id for session_id in self.running if self._histories.of(session_id).name == source}

    async def read_again(self, source: str, driver: Driver) -> None:
        """Replaces all that is known of one source's sessions, after some of its events may have been missed."""

        def is_foreign(session_id: str) -> bool:
            return self._histories.of(session_id).name != source

        listing = await asyncio.to_thread(self._catalog.listing)
        live = await driver.live_state([session for session in listing.newest_first if session.source == source])
        for session_id in self.running_in(source) - live.busy:
            self.apply(RunEnded(session_id))
        self.running = self.running | live.busy
        self._expected = {key: until for key, until in self._expected.items() if is_foreign(key)}
        self.retrying = {key: retry for key, retry in self.retrying.items() if is_foreign(key)} | live.retrying
        self.commands = {key: owner for key, owner in self.commands.items() if is_foreign(owner)} | live.commands
        kept = [request for request in self.requests.values() if is_foreign(request.session_id)]
        self.requests = {request.id: request for request in (*kept, *live.requests)}
        self.announce()

    async def follow_terminals(self) -> None:
        while True:
            running = await asyncio.to_thread(lambda: {key for each in self._histories for key in each.running()})
            if running != self.in_terminals:
                for session_id in self.in_terminals - running:
                    self._set_unread(session_id, not self._hub.watching(session_id))
                self.in_terminals = running
                self.announce()
            await asyncio.sleep(TERMINAL_POLL_SECONDS)

    def apply(self, event: Event) -> None:
        match event:
            case RunStarted(session_id) if session_id not in self.running or self._is_troubled(session_id):
                self.running.add(session_id)
                self._expected.pop(session_id, None)
                self._failed.pop(session_id, None)
                self.retrying.pop(session_id, None)
            case Retrying(session_id, retry):
                self.retrying[session_id] = retry
            case RunFailed(session_id, cause):
                self._failed[session_id] = _Failure(time.time(), cause)
                self._expected.pop(session_id, None)
            case CommandStarted(session_id, command_id):
                self.commands[command_id] = session_id
                self._expected.pop(session_id, None)
            case CommandEnded(session_id, command_id):
                self.commands.pop(command_id, None)
                self._ended[session_id] = time.time()
            case RunEnded(session_id) if session_id in self.running:
                self.running.remove(session_id)
                self.retrying.pop(session_id, None)
                self._ended[session_id] = time.time()
                self.requests = {key: each for key, each in self.requests.items() if each.session_id != session_id}
                self._set_unread(session_id, not self._hub.watching(session_id))
            case UserRequest():
                self.requests[event.id] = event
            case Answered(request_id) if request_id in self.requests:
                del self.requests[request_id]
            case ToolEnded(session_id):
                for listener in self.on_tool_end:
                    listener(session_id)
                return
            case _:
                return
        self.announce()

    def _is_troubled(self, session_id: str) -> bool:
        return session_id in self._failed or session_id in self.retrying

    def _expire(self, session_id: str) -> None:
        if session_id in self._expected and not self.is_busy(session_id):
            del self._expected[session_id]
            self.announce()

    def _on_watch(self, tab: Tab) -> None:
        if tab.session_id in self._unread:
            self._set_unread(tab.session_id or "", False)
            self.announce()

    def _set_unread(self, session_id: str, unread: bool) -> None:
        if unread != (session_id in self._unread):
            self._unread ^= {session_id}
            asyncio.get_running_loop().run_in_executor(None, self._store_unread, session_id)

    def _store_unread(self, session_id: str) -> None:
        # A dot in the list is not worth failing for.
        with suppress(Refusal, apsw.ConnectionClosedError), self._state.transaction() as connection:
            connection.execute("delete from unread where session_id = ?", (session_id,))
            if session_id in self._unread:
                connection.execute("insert into unread values (?)", (session_id,))

    def announce(self) -> None:
        self._hub.broadcast("activity")
        for listener in self.on_change:
            listener()
