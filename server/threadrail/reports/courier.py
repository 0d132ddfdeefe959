"""Brings each report to its parent, exactly once."""

import asyncio

from threadrail.conversations.outcomes import latest_outcome
from threadrail.conversations.service import Conversations, Order
from threadrail.model import Queued, Session
from threadrail.opencode.api.agent import Agent, Prompt
from threadrail.opencode.storage.store import Store
from threadrail.reports.envelope import delivery_text, envelope_of, stamp_of
from threadrail.reports.report import Report
from threadrail.reports.spawn_store import SpawnStore
from threadrail.reports.store import DELIVERY_KEY, Delivery, ReportStore
from threadrail.state.journal import Journal


class Courier:
    def __init__(
        self, store: Store, journal: Journal, reports: ReportStore, spawns: SpawnStore, conversations: Conversations
    ) -> None:
        self._store = store
        self._journal = journal
        self._reports = reports
        self._spawns = spawns
        self._conversations = conversations

    async def deliver(self, delivery: Delivery) -> bool:
        """False if it has to wait."""
        report = await asyncio.to_thread(self._reports.find, delivery.report_id)
        parent = await asyncio.to_thread(self._store.find, delivery.parent_id)
        if parent and parent.undo:  # in 1.x any prompt would make the undo final
            return False
        if report is not None and parent is not None and await asyncio.to_thread(self._still_wanted, report, parent):
            envelope = envelope_of(report)
            prompt = Prompt(parts=[delivery_text(envelope)], report=stamp_of(envelope), wakes=delivery.wakes)
            await self._conversations.send(Order(DELIVERY_KEY + report.id, report.id, parent.id, prompt))
        await asyncio.to_thread(self._reports.settle, delivery)
        return True

    async def wake_parked(self, agent: Agent, busy: set[str]) -> None:
        """An OpenCode that was killed keeps what it had queued, but does not run it."""
        for session_id in set(await asyncio.to_thread(self._store.sessions_with_queues)) - busy:
            if parked := await asyncio.to_thread(self._parked, session_id):
                await agent.resume(parked[0], parked[1].id, report=parked[1].is_report)

    def _parked(self, session_id: str) -> tuple[Session, Queued] | None:
        with self._store.open(session_id) as log:
            if log.session.undo or latest_outcome(log).stopped:
                return None
            return next(((log.session, each) for each in log.queued() if self._journal.made(each.id)), None)

    def _still_wanted(self, report: Report, parent: Session) -> bool:
        """Not if the step that spawned the child has been undone."""
        spawn = self._spawns.of_child(report.session_id)
        return not (spawn and spawn.origin_message_id) or self._store.has_message(parent.id, spawn.origin_message_id)
