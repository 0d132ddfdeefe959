"""What shows above the composer: the state of the run, a staged undo, and what waits to be sent."""

import asyncio
import math
import time
from typing import NamedTuple

from threadrail.api import Endpoints
from threadrail.conversations.held import Held, HeldPrompts
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.requests import is_folder
from threadrail.conversations.states import Kind, RunStates
from threadrail.conversations.undoing import Undoing
from threadrail.history.catalog import Catalog
from threadrail.model import ModelChoice, Notice, Queued, Session
from threadrail.opencode.discovery import resume_command
from threadrail.opencode.link import Link
from threadrail.opencode.storage.log import MessageLog
from threadrail.opencode.storage.store import Store
from threadrail.render.templating import render
from threadrail.reports.courier import Courier
from threadrail.reports.store import Delivery, ReportStore
from threadrail.wire import Done, Identifier, SessionAddress, Wire

LOOK_BACK_MESSAGES = 20
NO_FOLDER = "This session’s folder no longer exists, so it can only be read."


class Panel(Wire):
    problem: str | None  # why nothing can be sent
    run: Kind
    busy: bool
    busy_descendants: int
    can_queue: bool
    agent: str | None
    model: ModelChoice | None
    context_tokens: int
    archived: bool
    resume_command: str
    html: str


class ReportAddress(Wire):
    id: Identifier


class _Stored(NamedTuple):
    session: Session
    steering: list[Queued]
    held: list[Held]
    undelivered: list[Delivery]
    context_tokens: int
    undone_messages: int
    undone_files: list[str]
    descendants: list[str]
    has_folder: bool


def panel_endpoints(
    store: Store,
    catalog: Catalog,
    link: Link,
    ownership: Ownership,
    states: RunStates,
    held: HeldPrompts,
    undoing: Undoing,
    reports: ReportStore,
    courier: Courier,
) -> Endpoints:
    endpoints = Endpoints()

    def read(session_id: str) -> _Stored:
        with store.open(session_id) as log:
            session, steering, tokens, undone = log.session, log.queued(), _context_tokens(log), log.count_undone()
        return _Stored(
            session,
            steering,
            held.of_session(session.id),
            [each for each in reports.pending() if each.parent_id == session.id and each.problem],
            tokens,
            undone,
            undoing.undone_files(session) if session.undo else [],
            [each.id for each, _ in catalog.listing().descendants(session.id)],
            is_folder(session.directory),
        )

    @endpoints.get("/ui/s/{sessionID}/panel")
    async def panel(address: SessionAddress) -> Panel:
        stored = await asyncio.to_thread(read, address.session_id)
        session, agent, problem = stored.session, link.agent, link.problem
        if agent and not problem:
            problem = await ownership.watch_only(agent, session) or agent.cannot_work_in(session.directory)
        if not problem and not stored.has_folder:
            problem = NO_FOLDER
        run = await states.of(session)
        retry_seconds = math.ceil(run.retry.at / 1000 - time.time()) if run.retry else 0
        html = render("panel.html", **stored._asdict(), run=run, retry_seconds=retry_seconds, can_write=not problem)
        return Panel(
            problem,
            run.kind,
            run.is_active,
            sum(map(states.is_busy, stored.descendants)),
            bool(agent and agent.can_queue),
            session.agent,
            session.model,
            stored.context_tokens,
            session.archived,
            resume_command(session),
            html.strip(),
        )

    @endpoints.post("/ui/deliveries/{id}/retry")
    async def retry_delivery(address: ReportAddress) -> Done:
        await courier.try_again(address.id)
        return Done()

    @endpoints.post("/ui/deliveries/{id}/drop")
    async def drop_delivery(address: ReportAddress) -> Done:
        await courier.give_up(address.id)
        return Done()

    return endpoints


def _context_tokens(log: MessageLog) -> int:
    """What the latest step used. After a compaction, only its summary is known to be there."""
    for header in reversed(log.headers(limit=LOOK_BACK_MESSAGES, newest=True)):
        message = log.message(header)
        if message.finished and any(isinstance(part, Notice) and part.kind == "compaction" for part in message.parts):
            return message.usage.output if message.usage else 0
        if message.usage and message.usage.tokens:
            return message.usage.tokens
    return 0
