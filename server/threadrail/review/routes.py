"""Single messages, turns, edits and reports, as the page's dialogs show them."""

import asyncio
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace
from starlette.responses import Response

from threadrail.api import Endpoints
from threadrail.checkouts.recorder import Recorder
from threadrail.conversations.undoing import Undoing, UndoPlan
from threadrail.errors import Refusal
from threadrail.export.markdown import as_markdown
from threadrail.history.windows import anchor
from threadrail.model import Attachment, Message
from threadrail.opencode.storage.store import Store
from threadrail.render import formats
from threadrail.render.templating import fragment, macros
from threadrail.reports.report import FindReport
from threadrail.reports.service import report_denied
from threadrail.review.diffs import with_patches
from threadrail.review.edits import Edits
from threadrail.review.turns import headline, turn_of
from threadrail.wire import Identifier, MessageAddress, PathText, SessionAddress, Wire


class About(Wire):
    caption: str
    markdown: str
    text: str
    attachments: list[tuple[int, str, str]]  # the index of the part, its name and its type
    mentions: dict[str, dict[str, str]]  # the part for each @word


class ShownPlan(Wire):
    message_id: str
    state: str
    moves_files: bool
    overlaps: bool
    html: str


class TurnQuery(MessageAddress):
    path: PathText | None = None


class TimeQuery(SessionAddress):
    time: Annotated[int, Meta(ge=0, le=1 << 53)]


class Found(Wire):
    message_id: str | None


class EditQuery(SessionAddress):
    path: PathText
    number: Annotated[int, Meta(ge=1)] = 1


class ReportAddress(Wire):
    id: Identifier


def review_endpoints(
    store: Store, edits: Edits, undoing: Undoing, recorder: Recorder, find_report: FindReport
) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/about")
    def about(address: MessageAddress) -> About:
        with store.open(address.session_id) as log:
            message = log.message(anchor(log, address.message_id))
        caption = formats.moment(message.created)
        if message.model and (usage := message.usage):
            caption += f"\n{message.model.model}\n{formats.compact(usage.tokens)} tokens · {formats.money(usage.cost)}"
        attached = [
            (number, part.name, part.mime)
            for number, part in enumerate(message.parts)
            if isinstance(part, Attachment) and not _is_mentioned(part, message)
        ]
        markdown = as_markdown(message, log.session.directory, find_report)
        return About(caption, markdown, message.text, attached, _mentions(message))

    def turn_start(address: MessageAddress) -> str:
        with store.open(address.session_id) as log:
            return turn_of(log, address.message_id).prompt.id

    def shown(plan: UndoPlan, macro: str) -> ShownPlan:
        counts = {
            file.path: file for file in edits.listed(replace(plan.session, directory=str(plan.checkout)), plan.changes)
        }
        with store.open(plan.session.id) as log:
            later = log.count(plan.first.header.position)
        problem = recorder.problem(plan.session.directory)
        html = getattr(macros("review.html"), macro)(headline(plan.first), later, plan.files, counts, problem)
        return ShownPlan(plan.first.id, plan.state, bool(plan.files.moves), bool(plan.files.overlaps), str(html))

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/undo")
    async def undo_plan(address: MessageAddress) -> ShownPlan:
        plan = await undoing.preview_undo(address.session_id, await asyncio.to_thread(turn_start, address))
        return await asyncio.to_thread(shown, plan, "undo")

    @endpoints.get("/ui/s/{sessionID}/redo")
    async def redo_plan(address: SessionAddress) -> ShownPlan:
        return await asyncio.to_thread(shown, await undoing.preview_redo(address.session_id), "redo")

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/changes")
    def turn_changes(query: TurnQuery) -> Response:
        with store.open(query.session_id) as log:
            turn = turn_of(log, query.message_id)
            prompt = log.message(turn.prompt)
        files = [file for file in edits.of_turn(log.session, turn) if query.path in (None, file.path)]
        problem = recorder.problem(log.session.directory)
        return fragment(
            "review.html", "turn", log.session, prompt, headline(prompt), with_patches(files), query.path, problem
        )

    @endpoints.get("/ui/s/{sessionID}/edits")
    def edit(query: EditQuery) -> Response:
        session = store.session(query.session_id)
        steps = [step for step in edits.steps(session)[0] if step.file.path == query.path]
        if not steps:
            raise Refusal("not_found", "No edit of that file is known.")
        number = min(query.number, len(steps))
        step = steps[number - 1]
        with store.open(session.id) as log:
            header = log.find(step.message_id)
            message = log.message(header) if header else None
        return fragment("review.html", "edit", session, message, step.file, number, len(steps))

    @endpoints.get("/ui/s/{sessionID}/at")
    def first_at(query: TimeQuery) -> Found:
        with store.open(query.session_id) as log:
            header = log.first_since(query.time)
        return Found(header.id if header else None)

    @endpoints.get("/ui/reports/{id}")
    def report(address: ReportAddress) -> Response:
        if found := find_report(address.id):
            return fragment("review.html", "report", found)
        raise report_denied()

    return endpoints


def _is_mentioned(attachment: Attachment, message: Message) -> bool:
    return f"@{attachment.name}" in message.text


def _mentions(message: Message) -> dict[str, dict[str, str]]:
    mentions = {f"@{name}": {"type": "agent", "name": name} for name in message.mentions}
    for part in message.parts:
        if isinstance(part, Attachment) and _is_mentioned(part, message):
            mentions[f"@{part.name}"] = {"type": "file", "mime": "text/plain", "filename": part.name}
    return mentions
