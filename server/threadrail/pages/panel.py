"""What shows above the composer: the state of the run, a staged undo, and what waits to be sent."""

import asyncio
import math
import time
from typing import NamedTuple

from threadrail.conversations.held import Held, HeldPrompts
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.requests import is_folder
from threadrail.conversations.states import RunStates
from threadrail.conversations.undoing import Undoing
from threadrail.delegation.deliveries import Deliveries
from threadrail.domain.log import MessageLog
from threadrail.domain.model import Notice, Queued, Session
from threadrail.domain.wire import Done, Identifier, SessionAddress, Wire
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.http.endpoints import Endpoints
from threadrail.live.connections import Connections
from threadrail.render.templating import render
from threadrail.reports.store import Delivery, ReportStore
from threadrail_shared.replies import Choices, PanelState

LOOK_BACK_MESSAGES = 20
NO_FOLDER = "This session’s folder no longer exists, so it can only be read."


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
    histories: Histories,
    catalog: Catalog,
    connections: Connections,
    ownership: Ownership,
    states: RunStates,
    held: HeldPrompts,
    undoing: Undoing,
    reports: ReportStore,
    deliveries: Deliveries,
) -> Endpoints:
    endpoints = Endpoints()

    def read(session_id: str) -> _Stored:
        with histories.open(session_id) as log:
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
    async def panel(address: SessionAddress) -> PanelState:
        stored = await asyncio.to_thread(read, address.session_id)
        session, connection = stored.session, connections.of(address.session_id)
        driver, problem = connection.driver, connection.problem
        if driver and not problem:
            problem = await ownership.watch_only(driver, session) or driver.cannot_work_in(session.directory)
        if not problem and not stored.has_folder:
            problem = NO_FOLDER
        run = await states.of(session)
        retry_seconds = math.ceil(run.retry.at / 1000 - time.time()) if run.retry else 0
        html = render("panel.html", **stored._asdict(), run=run, retry_seconds=retry_seconds, can_write=not problem)
        return PanelState(
            problem=problem,
            run=run.kind,
            busy=run.is_active,
            busyDescendants=sum(map(states.is_busy, stored.descendants)),
            choices=_choices(session),
            contextTokens=stored.context_tokens,
            archived=session.archived,
            resumeCommand=histories.of(session.id).resume_command(session),
            html=html.strip(),
        )

    @endpoints.post("/ui/deliveries/{id}/retry")
    async def retry_delivery(address: ReportAddress) -> Done:
        await deliveries.try_again(address.id)
        return Done()

    @endpoints.post("/ui/deliveries/{id}/drop")
    async def drop_delivery(address: ReportAddress) -> Done:
        await deliveries.give_up(address.id)
        return Done()

    return endpoints


def _choices(session: Session) -> Choices:
    choices = Choices()
    if session.agent:
        choices["agent"] = session.agent
    if session.model:
        choices["model"], choices["variant"] = str(session.model), session.model.variant or ""
    return choices


def _context_tokens(log: MessageLog) -> int:
    """What the latest step used. After a compaction, only its summary is known to be there."""
    for header in reversed(log.headers(limit=LOOK_BACK_MESSAGES, newest=True)):
        message = log.message(header)
        if message.finished and any(isinstance(part, Notice) and part.kind == "compaction" for part in message.parts):
            return message.usage.output if message.usage else 0
        if message.usage and message.usage.tokens:
            return message.usage.tokens
    return 0
