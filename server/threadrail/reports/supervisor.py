"""Sees to it that no parent waits in vain: finishes spawns, speaks for silent children, and sends deliveries."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from threadrail.conversations.outcomes import Outcome, latest_outcome
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.results import Failure
from threadrail.errors import Refusal
from threadrail.history.catalog import Catalog
from threadrail.live.activity import Activity
from threadrail.opencode.api.agent import Agent, UpstreamError
from threadrail.opencode.link import Link
from threadrail.opencode.storage.store import Store
from threadrail.reports.courier import Courier
from threadrail.reports.report import Submission
from threadrail.reports.service import Reports
from threadrail.reports.spawn_store import Spawn, SpawnStore
from threadrail.reports.spawning import Spawner
from threadrail.reports.store import ReportStore

ROUND_SECONDS = 0.5
SILENCE_SECONDS = 1.5  # one run can follow another, and a restarted service resumes its runs
RETRY_SECONDS = 3
LAST_WORDS_CHARS = 100_000

logger = logging.getLogger(__name__)


class Supervisor:
    """Each round works from what is stored, so it does not matter where an earlier one was cut short."""

    def __init__(
        self,
        store: Store,
        catalog: Catalog,
        link: Link,
        activity: Activity,
        ownership: Ownership,
        spawns: SpawnStore,
        spawner: Spawner,
        report_store: ReportStore,
        reports: Reports,
        courier: Courier,
    ) -> None:
        self._store = store
        self._catalog = catalog
        self._link = link
        self._activity = activity
        self._ownership = ownership
        self._spawns = spawns
        self._spawner = spawner
        self._report_store = report_store
        self._reports = reports
        self._courier = courier
        self._silent_since: dict[str, float] = {}
        self._errands: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        wake, loop = asyncio.Event(), asyncio.get_running_loop()
        self._reports.on_post.append(lambda: loop.call_soon_threadsafe(wake.set))
        self._activity.on_change.append(wake.set)
        self._link.on_change.append(wake.set)
        known: Agent | None = None
        async with asyncio.TaskGroup() as self._group:
            while True:
                wake.clear()
                agent, unfinished = None if self._link.problem else self._link.agent, False
                if agent is not known:
                    known, self._silent_since = agent, {}
                    if agent:
                        self._start("parked", partial(self._courier.wake_parked, agent, self._activity.running))
                if agent:
                    unfinished = True
                    with suppress(Refusal):
                        unfinished = await self._round()
                with suppress(TimeoutError):
                    async with asyncio.timeout(ROUND_SECONDS if unfinished else None):
                        await wake.wait()

    async def _round(self) -> bool:
        owing, pending = await asyncio.to_thread(lambda: (self._spawns.owing(), self._report_store.pending()))
        parents = {delivery.parent_id for delivery in pending}
        for parent_id in parents:
            self._start(parent_id, partial(self._deliver_to, parent_id))
        expecting = parents | {spawn.parent_id for spawn in owing}
        silent = {}
        for spawn in owing:
            if spawn.plan:
                self._start(spawn.key, partial(self._spawner.start, spawn))
            elif spawn.child_id and spawn.child_id not in expecting and not await self._at_work(spawn.child_id):
                silent[spawn.key] = self._silent_since.get(spawn.key, time.time())
                if time.time() - max(silent[spawn.key], self._activity.last_ended(spawn.child_id)) > SILENCE_SECONDS:
                    await asyncio.to_thread(self._speak_for, spawn, spawn.child_id)
        self._silent_since = silent
        return bool(owing or pending)

    def _start(self, name: str, errand: Callable[[], Awaitable[object]]) -> None:
        """One at a time for each name, and none holds up another."""

        async def run() -> None:
            try:
                await errand()
            except (Failure, Refusal, UpstreamError):
                await asyncio.sleep(RETRY_SECONDS)
            except Exception as error:
                logger.warning("Delegation failed: %s", type(error).__name__)
                await asyncio.sleep(RETRY_SECONDS)
            finally:
                del self._errands[name]

        if name not in self._errands:
            self._errands[name] = self._group.create_task(run())

    async def _deliver_to(self, parent_id: str) -> None:
        for delivery in await asyncio.to_thread(self._report_store.pending):
            if delivery.parent_id == parent_id and not await self._courier.deliver(delivery):
                return

    async def _at_work(self, child_id: str) -> bool:
        if self._activity.is_busy(child_id):
            return True
        listing = await asyncio.to_thread(self._catalog.listing)
        if any(self._activity.is_busy(each.id) for each, _ in listing.descendants(child_id)):
            return True
        return child_id in listing.by_id and await self._ownership.runs_elsewhere(listing.by_id[child_id])

    def _speak_for(self, spawn: Spawn, child_id: str) -> None:
        current = self._spawns.of_child(child_id)
        if current is None or not current.owes_report:
            return
        outcome = self._outcome(child_id)
        if outcome is None:
            title, outcome = "The session was deleted", Outcome("failed")
        elif outcome.ending == "interrupted":
            title = "The session was stopped" if outcome.stopped else "The session’s run was cut short"
        else:
            title = "The session failed" if outcome.ending == "failed" else "The session finished without a report"
        cause = f"{title}: {outcome.error[:2000]}" if outcome.error else f"{title}."
        last_words = (
            f"Its last words:\n\n{outcome.answer[:LAST_WORDS_CHARS]}" if outcome.answer else "It had said nothing."
        )
        content = Submission(
            title, "partial" if outcome.ending == "succeeded" else "failure", f"{cause}\n\n{last_words}"
        )
        # Someone who has stopped a whole family does not want the news of that to start it again.
        parent = self._outcome(spawn.parent_id)
        all_stopped = (
            outcome.ending == "interrupted"
            and parent is not None
            and parent.stopped
            and not self._activity.is_busy(spawn.parent_id)
        )
        self._reports.file(child_id, spawn.parent_id, content, "system", wakes=not all_stopped)

    def _outcome(self, session_id: str) -> Outcome | None:
        if self._store.find(session_id) is None:
            return None
        with self._store.open(session_id) as log:
            return latest_outcome(log)
