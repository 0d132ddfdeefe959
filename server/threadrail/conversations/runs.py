"""Waiting for runs, and stopping them."""

import asyncio
from collections.abc import Callable, Collection
from typing import Literal

from threadrail.conversations.held import HeldPrompts
from threadrail.conversations.inbox import Inbox, Pending
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.queue import STOPPED
from threadrail.conversations.states import RunState, RunStates
from threadrail.domain.wire import Wire
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.live.activity import Activity
from threadrail.live.connections import Connections
from threadrail_shared.replies import RunKind

POLL_SECONDS = 0.05
CALM_POLLS = 3  # a steering prompt can start another run a moment after one has ended
STOP_SECONDS = 10

Outcome = Literal["succeeded", "failed", "interrupted", "waiting", "running"]

_OUTCOMES: dict[RunKind, Outcome] = {
    "waiting": "waiting",
    "retrying": "running",
    "running": "running",
    "succeeded": "succeeded",
    "cut_off": "succeeded",
    "failed": "failed",
    "stopped": "interrupted",
    "unfinished": "interrupted",
}


class Waited(Wire):
    """`state` is finer than `outcome`. While it is `retrying`, `error` says why, and `retryAt` when."""

    outcome: Outcome
    state: RunKind
    cost: float
    answer: str | None = None
    error: str | None = None
    retry_at: int | None = None
    pending: Pending | None = None


class Runs:
    def __init__(
        self,
        histories: Histories,
        catalog: Catalog,
        connections: Connections,
        activity: Activity,
        ownership: Ownership,
        states: RunStates,
        inbox: Inbox,
        held: HeldPrompts,
        expects_report: Callable[[Collection[str]], bool],
    ) -> None:
        self._histories = histories
        self._catalog = catalog
        self._connections = connections
        self._activity = activity
        self._ownership = ownership
        self._states = states
        self._inbox = inbox
        self._held = held
        self._expects_report = expects_report

    async def wait(self, session_id: str, seconds: float, *, descendants: bool) -> Waited:
        """Ends early when the session or a descendant needs the user."""
        deadline, calm = asyncio.get_running_loop().time() + seconds, 0
        while True:
            waited = await self._look(session_id, descendants)
            calm = 0 if waited.outcome == "running" else calm + 1
            if waited.pending or calm >= CALM_POLLS or asyncio.get_running_loop().time() >= deadline:
                return waited
            await asyncio.sleep(POLL_SECONDS)

    async def stop(self, session_id: str, *, descendants: bool) -> list[str]:
        """Gives the sessions that were running and are no longer."""
        _, session = await self._ownership.writable(session_id)
        family = [session]
        if descendants:
            listing = await asyncio.to_thread(self._catalog.listing)
            family += [child for child, _ in listing.descendants(session_id)]
        running = [each for each in family if self._activity.is_busy(each.id)]
        for each in running or [session]:
            await asyncio.to_thread(self._held.pause, each.id, STOPPED)
            driver = await self._connections.of(each.id).ready()
            await self._inbox.before_stop(each.id)
            await driver.stop(each, [key for key, owner in self._activity.commands.items() if owner == each.id])
        stopped: set[str] = set()
        deadline = asyncio.get_running_loop().time() + STOP_SECONDS
        while len(stopped) < len(running) and asyncio.get_running_loop().time() < deadline:
            stopped |= {each.id for each in running if not self._activity.is_busy(each.id)}
            await asyncio.sleep(POLL_SECONDS / 5)
        self._activity.announce()
        return [each.id for each in running if each.id in stopped]

    async def _look(self, session_id: str, descendants: bool) -> Waited:
        listing = await asyncio.to_thread(self._catalog.listing)
        family = {session_id, *(each.id for each, _ in listing.descendants(session_id))}
        awaited = family if descendants else {session_id}
        more_to_come = await asyncio.to_thread(self._more_to_come, awaited, descendants)
        session = await asyncio.to_thread(self._histories.session, session_id)
        state = await self._states.of(session)
        for request in self._activity.requests.values():
            if request.session_id in family:
                pending = Pending.of(request, await self._inbox.call_of(request))
                return Waited("waiting", "waiting", session.cost, pending=pending)
        if not state.is_active and (more_to_come or (descendants and any(map(self._states.is_busy, family)))):
            state = RunState("running")
        waited = Waited(_OUTCOMES[state.kind], state.kind, session.cost)
        if state.is_active and state.retry:
            waited.error, waited.retry_at = state.retry.cause, state.retry.at
        elif not state.is_active:
            waited.answer, waited.error = state.answer, state.cause
        return waited

    def _more_to_come(self, sessions: set[str], with_reports: bool) -> bool:
        """Whether a queued prompt or a report is going to start one of them."""
        sessions = {each for each in sessions if self._connections.of(each).state != "absent"}
        is_queued = any(held.session_id in sessions and not held.problem for held in self._held.all())
        return is_queued or (with_reports and self._expects_report(sessions))
