"""Single messages, turns, edits and reports, as the page's dialogs show them."""

import asyncio
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace
from starlette.responses import Response

from threadrail.checkouts.recorder import Recorder
from threadrail.conversations.undoing import Undoing, UndoPlan
from threadrail.domain.errors import Refusal
from threadrail.domain.model import Attachment, Message
from threadrail.domain.wire import Identifier, MessageAddress, PathText, SessionAddress, Wire
from threadrail.export.markdown import as_markdown
from threadrail.history.histories import Histories
from threadrail.history.windows import anchor
from threadrail.http.endpoints import Endpoints
from threadrail.render import formats
from threadrail.render.templating import fragment, macros
from threadrail.reports.service import report_denied
from threadrail.reports.store import ReportStore
from threadrail.review.diffs import with_patches
from threadrail.review.edits import Edits
from threadrail.review.turns import headline, turn_of
from threadrail_shared.replies import AboutMessage, FoundMessage, ShownPlan


class TurnQuery(MessageAddress):
    path: PathText | None = None


class TimeQuery(SessionAddress):
    time: Annotated[int, Meta(ge=0, le=1 << 53)]


class EditQuery(SessionAddress):
    path: PathText
    number: Annotated[int, Meta(ge=1)] = 1


class ReportAddress(Wire):
    id: Identifier


def message_endpoints(
    histories: Histories, edits: Edits, undoing: Undoing, recorder: Recorder, reports: ReportStore
) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/about")
    def about(address: MessageAddress) -> AboutMessage:
        with histories.open(address.session_id) as log:
            message = log.message(anchor(log, address.message_id))
        caption = formats.moment(message.created)
        usage = message.usage
        if message.model and usage:
            caption += f"\n{message.model.model}\n{formats.compact(usage.tokens)} tokens · {formats.price([usage])}"
            caption += " at list price" if usage.estimated and not usage.unpriced else ""
        attached = [
            (number, part.name, part.mime)
            for number, part in enumerate(message.parts)
            if isinstance(part, Attachment) and not _is_mentioned(part, message)
        ]
        markdown = message.text if message.role == "user" else as_markdown(message, log.session.directory)
        return AboutMessage(
            caption=caption, markdown=markdown, text=message.text, attachments=attached, mentions=_mentions(message)
        )

    def turn_start(address: MessageAddress) -> str:
        with histories.open(address.session_id) as log:
            return turn_of(log, address.message_id).prompt.id

    def shown(plan: UndoPlan, macro: str) -> ShownPlan:
        counts = {
            file.path: file for file in edits.listed(replace(plan.session, directory=str(plan.checkout)), plan.changes)
        }
        with histories.open(plan.session.id) as log:
            later = log.count(plan.first.header.position)
        problem = recorder.problem(plan.session.directory)
        html = getattr(macros("review.html"), macro)(headline(plan.first), later, plan.files, counts, problem)
        return ShownPlan(
            messageID=plan.first.id,
            state=plan.state,
            movesFiles=bool(plan.files.moves),
            overlaps=bool(plan.files.overlaps),
            html=str(html),
        )

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/undo")
    async def undo_plan(address: MessageAddress) -> ShownPlan:
        plan = await undoing.preview_undo(address.session_id, await asyncio.to_thread(turn_start, address))
        return await asyncio.to_thread(shown, plan, "undo")

    @endpoints.get("/ui/s/{sessionID}/redo")
    async def redo_plan(address: SessionAddress) -> ShownPlan:
        return await asyncio.to_thread(shown, await undoing.preview_redo(address.session_id), "redo")

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/changes")
    def turn_changes(query: TurnQuery) -> Response:
        with histories.open(query.session_id) as log:
            turn = turn_of(log, query.message_id)
            prompt = log.message(turn.prompt)
        files = [file for file in edits.of_turn(log.session, turn) if query.path in (None, file.path)]
        problem = recorder.problem(log.session.directory)
        return fragment(
            "review.html", "turn", log.session, prompt, headline(prompt), with_patches(files), query.path, problem
        )

    @endpoints.get("/ui/s/{sessionID}/edits")
    def edit(query: EditQuery) -> Response:
        session = histories.session(query.session_id)
        steps = [step for step in edits.steps(session)[0] if step.file.path == query.path]
        if not steps:
            raise Refusal("not_found", "No edit of that file is known.")
        number = min(query.number, len(steps))
        step = steps[number - 1]
        with histories.open(session.id) as log:
            header = log.find(step.message_id)
            message = log.message(header) if header else None
        return fragment("review.html", "edit", session, message, step.file, number, len(steps))

    @endpoints.get("/ui/s/{sessionID}/at")
    def first_at(query: TimeQuery) -> FoundMessage:
        with histories.open(query.session_id) as log:
            header = log.first_since(query.time)
            if header is None:
                return FoundMessage(messageID=None, note="This session has no messages.")
            created = log.message(header).created
        day, when = formats.moment(query.time, "%d %b %Y"), formats.moment(created)
        if created < query.time:
            note = f"This session ends before {day}. Its last message is from {when}."
        elif formats.moment(created, "%d %b %Y") != day:
            note = f"This session has nothing from {day}. The next message is from {when}."
        else:
            note = f"This message is from {when}."
        return FoundMessage(messageID=header.id, note=note)

    @endpoints.get("/ui/reports/{id}")
    def report(address: ReportAddress) -> Response:
        found = reports.find(address.id)
        if found is None:
            raise report_denied()
        return fragment("review.html", "report", found)

    return endpoints


def _is_mentioned(attachment: Attachment, message: Message) -> bool:
    return f"@{attachment.name}" in message.text


def _mentions(message: Message) -> dict[str, dict[str, str]]:
    mentions = {f"@{name}": {"type": "agent", "name": name} for name in message.mentions}
    for part in message.parts:
        if isinstance(part, Attachment) and _is_mentioned(part, message):
            mentions[f"@{part.name}"] = {"type": "file", "mime": "text/plain", "filename": part.name}
    return mentions
