"""Waiting for runs, stopping them, and answering what they ask."""

import asyncio
from contextlib import suppress
from typing import Annotated, Literal

from msgspec import Meta

from threadrail.conversations.outcomes import Ending, latest_outcome
from threadrail.conversations.ownership import Ownership
from threadrail.errors import Refusal
from threadrail.history.catalog import Catalog
from threadrail.live.activity import Activity
from threadrail.opencode.api.agent import Answered, Decision, Question, Request, UpstreamError
from threadrail.opencode.link import Link
from threadrail.opencode.storage.store import Store
from threadrail.wire import Identifier, Wire

POLL_SECONDS = 0.05
CALM_POLLS = 3  # a queued prompt starts its run a moment after the one before has ended
MAX_ANSWER_CHARS = 20_000

Answer = Annotated[str, Meta(max_length=MAX_ANSWER_CHARS)]


class Pending(Wire):
    id: str
    session_id: str
    kind: Literal["permission", "question"]
    action: str
    resources: list[str]
    diff: str
    questions: list[Question]

    @classmethod
    def of(cls, request: Request) -> "Pending":
        diff = "\n".join(change.patch for change in request.changes)
        kind: Literal["permission", "question"] = "permission" if request.action else "question"
        return cls(
            request.id, request.session_id, kind, request.action, [*request.resources], diff, [*request.questions]
        )


class Reply(Wire, forbid_unknown_fields=True):
    """A permission takes `decision`. A question takes `answers`, one list of labels each, or the decision "reject"."""

    id: Identifier
    decision: Decision | None = None
    message: Answer | None = None
    answers: Annotated[list[list[Answer] | Answer], Meta(max_length=100)] | None = None


class Waited(Wire):
    outcome: Ending | Literal["waiting", "running"]
    cost: float
    answer: str | None = None
    error: str | None = None
    pending: Pending | None = None


class Runs:
    def __init__(self, store: Store, catalog: Catalog, link: Link, activity: Activity, ownership: Ownership) -> None:
        self._store = store
        self._catalog = catalog
        self._link = link
        self._activity = activity
        self._ownership = ownership

    async def wait(self, session_id: str, seconds: float) -> Waited:
        """Ends early when the session or a descendant needs the user."""
        session = await asyncio.to_thread(self._store.session, session_id)
        deadline, calm = asyncio.get_running_loop().time() + seconds, 0
        while True:
            pending = await self._pending_within(session_id)
            running = self._link.state == "connecting" or self._activity.is_busy(session_id)
            running = running or await self._ownership.runs_elsewhere(session)
            calm = 0 if running else calm + 1
            if pending or calm >= CALM_POLLS or asyncio.get_running_loop().time() >= deadline:
                return await asyncio.to_thread(self._describe, session_id, pending, running)
            await asyncio.sleep(POLL_SECONDS)

    async def stop(self, session_id: str, *, descendants: bool) -> list[str]:
        """Gives the sessions that were running."""
        agent, session = await self._ownership.writable(session_id)
        family = (await asyncio.to_thread(self._catalog.listing)).descendants(session_id) if descendants else ()
        running = [each for each in (session, *(child for child, _ in family)) if self._activity.is_busy(each.id)]
        for each in running or [session]:
            await agent.stop(each)
        return [each.id for each in running]

    async def reply(self, reply: Reply) -> None:
        agent, request = await self._link.ready(), self._activity.requests.get(reply.id)
        gone = Refusal("not_found", "That request is no longer waiting for an answer.")
        if request is None:
            raise gone
        try:
            if request.action:
                if reply.decision is None:
                    raise Refusal("invalid", "A permission needs a decision: once, always or reject.")
                await agent.decide(request, reply.decision, reply.message or None)
            elif reply.decision == "reject":
                await agent.answer(request, None)
            elif reply.answers is None or len(reply.answers) != len(request.questions):
                raise Refusal(
                    "invalid", f"`answers` needs one item for each of the {len(request.questions)} questions."
                )
            else:
                await agent.answer(request, [[each] if isinstance(each, str) else each for each in reply.answers])
        except UpstreamError as error:
            if error.status not in (404, 409):
                raise
            self._activity.apply(Answered(request.id))
            raise gone from None
        self._activity.apply(Answered(request.id))

    async def _pending_within(self, session_id: str) -> Request | None:
        for request in list(self._activity.requests.values()):
            with suppress(Refusal):
                ancestors = (await asyncio.to_thread(self._catalog.listing)).ancestors(request.session_id)
                if session_id in (request.session_id, *(each.id for each in ancestors)):
                    return request
        return None

    def _describe(self, session_id: str, pending: Request | None, running: bool) -> Waited:
        with self._store.open(session_id) as log:
            if pending or running:
                return Waited(
                    "waiting" if pending else "running",
                    log.session.cost,
                    pending=Pending.of(pending) if pending else None,
                )
            outcome = latest_outcome(log)
            return Waited(outcome.ending, log.session.cost, outcome.answer, outcome.error)
