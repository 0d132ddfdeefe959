"""Brings each report to its parent, exactly once."""

import asyncio
from collections.abc import Collection

from threadrail.conversations.failures import PromptFailure
from threadrail.conversations.service import Conversations, Order
from threadrail.conversations.states import stored_state
from threadrail.delegation.spawn_store import SpawnStore
from threadrail.domain.driver import CanQueue
from threadrail.domain.history import History
from threadrail.domain.model import Queued, Session
from threadrail.domain.prompts import Prompt
from threadrail.domain.report import Report
from threadrail.history.histories import Histories
from threadrail.live.activity import Activity
from threadrail.reports.envelope import delivery_text, envelope_of, stamp_of
from threadrail.reports.store import DELIVERY_KEY, Delivery, ReportStore
from threadrail.state.journal import Journal


class Deliveries:
    def __init__(
        self,
        histories: Histories,
        journal: Journal,
        reports: ReportStore,
        spawns: SpawnStore,
        conversations: Conversations,
        activity: Activity,
    ) -> None:
        self._activity = activity
        self._histories = histories
        self._journal = journal
        self._reports = reports
        self._spawns = spawns
        self._conversations = conversations

    async def deliver(self, delivery: Delivery) -> bool:
        """Delivers a report, or gives False if it has to wait.

        One that is refused for good shows on the parent's page.
        """
        report = await asyncio.to_thread(self._reports.find, delivery.report_id)
        parent = await asyncio.to_thread(self._histories.find, delivery.parent_id)
        if parent and parent.undo:  # a delivery must not make it final
            return False
        if report is not None and parent is not None and await asyncio.to_thread(self._still_wanted, report, parent):
            envelope = envelope_of(report)
            prompt = Prompt(parts=[delivery_text(envelope)], report=stamp_of(envelope), wakes=delivery.wakes)
            try:
                await self._conversations.send(Order(DELIVERY_KEY + report.id, report.id, parent.id, prompt))
            except PromptFailure as failure:
                for_good = failure.reason == "invalid"
                await asyncio.to_thread(self._reports.note_problem, report.id, failure.message, refused=for_good)
                self._activity.announce()
                if not for_good:
                    raise
                return True
        await asyncio.to_thread(self._reports.settle, delivery.report_id)
        return True

    async def try_again(self, report_id: str) -> None:
        await asyncio.to_thread(self._reports.note_problem, report_id, None, refused=False)
        self._activity.announce()

    async def give_up(self, report_id: str) -> None:
        """Drops a delivery. The report stays readable."""
        await asyncio.to_thread(self._reports.settle, report_id)
        self._activity.announce()

    def expects_report(self, session_ids: Collection[str]) -> bool:
        """Whether a report is going to reach one of these sessions without the user's help."""
        # A child's end and its delivery are stored together, so in this order neither is missed.
        if any(spawn.parent_id in session_ids for spawn in self._spawns.at_work()):
            return True
        parents = {each.parent_id for each in self._reports.pending() if not each.problem} & set(session_ids)
        return any(parent and not parent.undo for parent in map(self._histories.find, parents))

    async def wake_parked(self, source: History, driver: CanQueue) -> None:
        """Starts the runs of our queued prompts. A program that was killed keeps them, but does not run them."""
        for session_id in set(await asyncio.to_thread(source.sessions_with_queues)) - self._activity.running:
            parked = await asyncio.to_thread(self._parked, session_id)
            if parked:
                session, queued = parked
                await driver.resume(session, queued.id, report=queued.is_report)

    def _parked(self, session_id: str) -> tuple[Session, Queued] | None:
        with self._histories.open(session_id) as log:
            if log.session.undo or stored_state(log).kind == "stopped":
                return None
            return next(((log.session, each) for each in log.queued() if self._journal.made(each.id)), None)

    def _still_wanted(self, report: Report, parent: Session) -> bool:
        """Tells whether to deliver a report: not if the step that spawned the child has been undone."""
        spawn = self._spawns.of_child(report.session_id)
        return not (spawn and spawn.origin_message_id) or self._histories.has_message(
            parent.id, spawn.origin_message_id
        )
