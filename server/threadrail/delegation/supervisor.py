"""Sees to it that no parent waits in vain: finishes spawns, speaks for silent children, and sends deliveries."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from threadrail.conversations.states import RunState, RunStates
from threadrail.delegation.deliveries import Deliveries
from threadrail.delegation.spawn_store import Spawn, SpawnStore
from threadrail.delegation.spawning import Spawner
from threadrail.domain.driver import CanQueue, Driver
from threadrail.domain.errors import Refusal
from threadrail.domain.report import Submission
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.live.activity import Activity
from threadrail.live.connections import Connections
from threadrail.reports.service import Reports
from threadrail.reports.store import ReportStore
from threadrail_shared.replies import RunKind

ROUND_SECONDS = 0.5
SILENCE_SECONDS = 1.5  # one run can follow another, and a restarted service resumes its runs
RETRY_SECONDS = 3
LAST_WORDS_CHARS = 100_000
LOOK_BACK_MESSAGES = 50

_TITLES: dict[RunKind, str] = {
    "succeeded": "The session finished without a report",
    "cut_off": "The session’s answer was cut off at the model’s limit",
    "failed": "The session failed",
    "stopped": "The session was stopped",
    "unfinished": "The session’s run was cut short",
}

logger = logging.getLogger(__name__)


class Supervisor:
    """Each round works from what is stored, so it does not matter where an earlier one was cut short."""

    def __init__(
        self,
        histories: Histories,
        catalog: Catalog,
        connections: Connections,
        activity: Activity,
        states: RunStates,
        spawns: SpawnStore,
        spawner: Spawner,
        report_store: ReportStore,
        reports: Reports,
        deliveries: Deliveries,
    ) -> None:
        self._histories = histories
        self._catalog = catalog
        self._connections = connections
        self._activity = activity
        self._states = states
        self._spawns = spawns
        self._spawner = spawner
        self._report_store = report_store
        self._reports = reports
        self._deliveries = deliveries
        self._silent_since: dict[str, float] = {}
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._drivers: dict[str, Driver | None] = {}  # by source, as of the last round
        self._wake = asyncio.Event()
        activity.on_change.append(self._wake.set)
        connections.on_change.append(self._wake.set)

    async def run(self) -> None:
        wake, self._jobs = self._wake, {}
        self._reports.on_post = partial(asyncio.get_running_loop().call_soon_threadsafe, wake.set)
        self._drivers = {}
        async with asyncio.TaskGroup() as self._group:
            while True:
                wake.clear()
                self._note_new_drivers()
                unfinished = any(self._drivers.values())
                if unfinished:
                    with suppress(Refusal):
                        unfinished = await self._round()
                with suppress(TimeoutError):
                    async with asyncio.timeout(ROUND_SECONDS if unfinished else None):
                        await wake.wait()

    def _note_new_drivers(self) -> None:
        for history in self._histories:
            driver = self._connections.named(history.name).usable_driver
            if driver is not self._drivers.get(history.name):
                self._drivers[history.name], self._silent_since = driver, {}
                if isinstance(driver, CanQueue):
                    self._start(f"parked:{history.name}", partial(self._deliveries.wake_parked, history, driver))

    def _is_reachable(self, session_id: str) -> bool:
        return self._connections.of(session_id).usable_driver is not None

    async def _round(self) -> bool:
        at_work, stored = await asyncio.to_thread(lambda: (self._spawns.at_work(), self._report_store.pending()))
        parents = {delivery.parent_id for delivery in stored if not delivery.refused}
        for parent_id in filter(self._is_reachable, parents):
            self._start(parent_id, partial(self._deliver_to, parent_id))
        expecting = parents | {spawn.parent_id for spawn in at_work}
        silent = {}
        for spawn in at_work:
            if spawn.plan:
                self._start(spawn.key, partial(self._spawner.start, spawn))
            elif spawn.child_id and spawn.child_id not in expecting and self._is_reachable(spawn.child_id):
                state = await self._state_of_family(spawn.child_id)
                if state is None or not state.is_active:
                    silent[spawn.key] = self._silent_since.get(spawn.key, time.time())
                    await self._conclude(spawn, spawn.child_id, state, silent[spawn.key])
        self._silent_since = silent
        return bool(at_work or parents)

    def _start(self, name: str, job: Callable[[], Awaitable[object]]) -> None:
        """Starts a job unless one of that name is running. None holds up another."""

        async def run() -> None:
            try:
                await job()
            except Refusal:
                await asyncio.sleep(RETRY_SECONDS)
            except Exception:
                logger.exception("Delegation failed")
                await asyncio.sleep(RETRY_SECONDS)
            finally:
                del self._jobs[name]

        if name not in self._jobs:
            self._jobs[name] = self._group.create_task(run())

    async def _deliver_to(self, parent_id: str) -> None:
        for delivery in await asyncio.to_thread(self._report_store.pending):
            is_due = delivery.parent_id == parent_id and not delivery.refused
            if is_due and not await self._deliveries.deliver(delivery):
                return

    async def _state_of_family(self, session_id: str) -> RunState | None:
        """Gives a session's state, as running while any descendant is. Gives None if it has been deleted."""
        listing = await asyncio.to_thread(self._catalog.listing)
        if session_id not in listing.by_id:
            return None
        if any(map(self._states.is_busy, [session_id, *(each.id for each, _ in listing.descendants(session_id))])):
            return RunState("running")
        return await self._states.of(listing.by_id[session_id])

    async def _conclude(self, spawn: Spawn, child_id: str, state: RunState | None, silent_since: float) -> None:
        """Tells the parent how a child ended, unless it ended well and has told so itself."""
        is_clean = state is not None and state.kind == "succeeded" and not spawn.owes_report
        if is_clean and not await asyncio.to_thread(self._was_instructed_after_reporting, child_id):
            await asyncio.to_thread(self._spawns.note_clean_end, child_id)
        elif time.time() - max(silent_since, self._activity.last_ended(child_id)) > SILENCE_SECONDS:
            parent = (await asyncio.to_thread(self._catalog.listing)).by_id.get(spawn.parent_id)
            if parent is None:
                await asyncio.to_thread(self._spawns.abandon, spawn)
                return
            # Someone who has stopped a whole family does not want the news of that to start it again.
            was_interrupted = state is not None and state.kind in ("stopped", "unfinished")
            all_stopped = was_interrupted and (await self._states.of(parent)).kind == "stopped"
            report = _report_of(state)
            await asyncio.to_thread(self._reports.file, child_id, parent.id, report, "system", wakes=not all_stopped)

    def _was_instructed_after_reporting(self, child_id: str) -> bool:
        """Tells whether an instruction has crossed the report, which then does not answer it."""
        is_instructed = False
        with self._histories.open(child_id) as log:
            for header in reversed(log.headers(limit=LOOK_BACK_MESSAGES, newest=True)):
                message = log.message(header)
                if any(tool.own_name == "post_report" for tool in message.tools):
                    return is_instructed
                is_instructed = is_instructed or message.role == "user"
        return False


def _report_of(state: RunState | None) -> Submission:
    if state is None:
        return Submission("The session was deleted", "failure", "The session was deleted.")
    title = _TITLES[state.kind]
    cause = f"{title}: {state.cause[:2000]}" if state.cause else f"{title}."
    last_words = f"Its last words:\n\n{state.answer[:LAST_WORDS_CHARS]}" if state.answer else "It had said nothing."
    return Submission(
        title, "partial" if state.kind in ("succeeded", "cut_off") else "failure", f"{cause}\n\n{last_words}"
    )
