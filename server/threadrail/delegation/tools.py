"""The tools that agents get. A docstring here is what a model reads."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta

from threadrail.conversations.runs import Runs
from threadrail.conversations.states import RunStates
from threadrail.delegation.spawning import Spawned, Spawner, SpawnRequest, Task
from threadrail.domain.model import Message, Notice, ReportNotice, Session, Tool
from threadrail.domain.report import Submission
from threadrail.domain.wire import Camel
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.reports.envelope import Envelope
from threadrail.reports.service import Key, ReadRequest, ReportPage, Reports, own_child
from threadrail_shared.replies import RunKind

MESSAGE_CHARS = 1000
MAX_LISTED = 100

_STATUSES: dict[RunKind, str] = {
    "waiting": "waiting",
    "retrying": "busy",
    "running": "busy",
    "succeeded": "idle",
    "cut_off": "idle",
    "failed": "failed",
    "stopped": "stopped",
    "unfinished": "stopped",
}

AgentTool = Callable[[Session, Any], Any]  # takes the calling session and a struct of arguments


class ChildRequest(Camel):
    thread_id: Annotated[Key, Meta(description="A child's threadId, from spawn_session or list_sessions.")]


class SendRequest(ChildRequest):
    message: Task


class Sent(Camel):
    thread_id: str
    delivery: Literal["steered", "started"]


class Stopped(Camel):
    stopped: list[str]


class ListRequest(Camel):
    scope: Literal["children", "siblings"] = "children"


class Relative(Camel):
    thread_id: str
    title: str
    status: str
    cost: float
    report_id: str | None


class Relatives(Camel):
    sessions: list[Relative]


class ReadSessionRequest(ChildRequest):
    message_limit: Annotated[int, Meta(ge=0, le=20)] = 5


class Said(Camel):
    role: str
    text: str


class ChildView(Camel):
    thread_id: str
    title: str
    status: str
    cost: float
    messages: list[Said]
    report: Envelope | None


def delegation_tools(
    histories: Histories,
    catalog: Catalog,
    states: RunStates,
    runs: Runs,
    spawner: Spawner,
    reports: Reports,
) -> list[AgentTool]:
    async def status_of(session: Session) -> str:
        return _STATUSES[(await states.of(session)).kind]

    def last_messages(session: Session, count: int) -> list[Said]:
        with histories.open(session.id) as log:
            return [_said(log.message(header)) for header in log.headers(limit=count, newest=True)]

    async def child_of(caller: Session, request: ChildRequest) -> Session:
        return own_child(await asyncio.to_thread(catalog.listing), caller.id, request.thread_id)

    async def spawn_session(caller: Session, request: SpawnRequest) -> Spawned:
        """Start a child session that works on a task in parallel. Returns its threadId at once.

        Do not wait or poll: carry on or end your turn. You are woken with the child's report, or with the cause if it
        fails. A long report arrives as an abstract; call read_report for the rest. Children can read each other's
        reports. At most 8 run at once.
        """
        return await spawner.spawn(caller, request)

    async def send_to_session(caller: Session, request: SendRequest) -> Sent:
        """Send a further instruction to one of your children.

        A busy child reads it at its next step; an idle one starts again. Either way it owes you another report.
        """
        child = await child_of(caller, request)
        busy = not await states.comes_to_rest(child.id)
        text = f"{request.message}\n\n---\nFrom the session that started you. Answer it with threadrail_post_report."
        await spawner.instruct(caller, child, text)
        return Sent(child.id, "steered" if busy else "started")

    async def stop_session(caller: Session, request: ChildRequest) -> Stopped:
        """Stop one of your children, and the sessions that it has started. Their work so far is kept."""
        return Stopped(await runs.stop((await child_of(caller, request)).id, descendants=True))

    async def list_sessions(caller: Session, request: ListRequest) -> Relatives:
        """List your children, or your siblings.

        Each comes with its status, its cost and the reportId of its latest report, which read_report takes.
        """
        parent_id = caller.id if request.scope == "children" else caller.parent_id
        listing = await asyncio.to_thread(catalog.listing)
        family = [each for each in listing.children(parent_id or "") if each.id != caller.id and not each.archived]
        relatives = []
        for each in family[:MAX_LISTED]:
            report_id = await asyncio.to_thread(reports.latest_id, each.id)
            relatives.append(Relative(each.id, each.title[:200], await status_of(each), each.cost, report_id))
        return Relatives(relatives)

    async def read_session(caller: Session, request: ReadSessionRequest) -> ChildView:
        """Look at one of your children: its status, its last few messages, shortened, and its latest report.

        The report comes as an envelope. For its whole text, call read_report.
        """
        child = await child_of(caller, request)
        messages = await asyncio.to_thread(last_messages, child, request.message_limit)
        latest = next(iter(await asyncio.to_thread(reports.envelopes, child.id, 1)), None)
        return ChildView(child.id, child.title[:200], await status_of(child), child.cost, messages, latest)

    def post_report(caller: Session, request: Submission) -> Envelope:
        """Report the result of your task to the session that started you. Call it when you are done or cannot go on.

        A summary of up to 1,024 characters is delivered whole. A longer one is stored, and your parent gets your
        abstract first and reads the rest with read_report only if it needs to.
        """
        return reports.post(caller.id, request)

    def read_report(caller: Session, request: ReadRequest) -> ReportPage:
        """Read the whole text of a report, a page at a time: your own, a child's or a sibling's.

        Pass a reportId, or a threadId alone for that session's latest report. While hasMore is true, call again with
        offset set to nextOffset. Offsets and sizes are UTF-16 code units. A page never splits a character, so it may
        begin one unit early or end one unit short; a page of one unit over a two-unit character grows by one.
        """
        return reports.read(request, caller.id)

    return [spawn_session, send_to_session, stop_session, list_sessions, read_session, post_report, read_report]


def _said(message: Message) -> Said:
    pieces = [message.text[:MESSAGE_CHARS]]
    for part in message.parts:
        if isinstance(part, Tool):
            pieces.append(f"[{part.name} {part.target[:200]}: {part.status}]")
        elif isinstance(part, Notice | ReportNotice):
            pieces.append(f"[{part.title}]")
    return Said(message.role, "\n".join(filter(None, pieces))[:MESSAGE_CHARS])
