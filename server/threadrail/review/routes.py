"""Single messages, turns, edits and reports, as the page's dialogs show them."""

from typing import Annotated

from msgspec import Meta
from starlette.responses import Response

from threadrail.api import Endpoints
from threadrail.errors import Refusal
from threadrail.export.markdown import as_markdown
from threadrail.history.windows import anchor
from threadrail.index.totals import Totals
from threadrail.model import Attachment
from threadrail.opencode.discovery import can_restore_files
from threadrail.opencode.link import Link
from threadrail.opencode.storage.store import Store
from threadrail.render import formats
from threadrail.render.templating import fragment, macros
from threadrail.reports.report import FindReport
from threadrail.reports.service import report_denied
from threadrail.review.turns import by_file, changes_between, headline, turn_of
from threadrail.wire import Identifier, MessageAddress, PathText, SessionAddress, Wire


class About(Wire):
    caption: str
    markdown: str
    text: str
    attachments: list[tuple[int, str, str]]  # the index of the part, its name and its type


class UndoPlan(Wire):
    message_id: str
    can_keep_files: bool
    html: str


class TimeQuery(SessionAddress):
    time: Annotated[int, Meta(ge=0, le=1 << 53)]


class Found(Wire):
    message_id: str | None


class EditQuery(SessionAddress):
    path: PathText
    number: Annotated[int, Meta(ge=1)] = 1


class ReportAddress(Wire):
    id: Identifier


def review_endpoints(store: Store, totals: Totals, link: Link, find_report: FindReport) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/about")
    def about(address: MessageAddress) -> About:
        with store.open(address.session_id) as log:
            message = log.message(anchor(log, address.message_id))
        caption = formats.moment(message.created)
        if message.model and (usage := message.usage):
            caption += f"\n{message.model.model}\n{formats.compact(usage.tokens)} tokens · {formats.money(usage.cost)}"
        attached = [(n, each.name, each.mime) for n, each in enumerate(message.parts) if isinstance(each, Attachment)]
        return About(caption, as_markdown(message, log.session.directory, find_report), message.text, attached)

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/undo")
    def undo_plan(address: MessageAddress) -> UndoPlan:
        with store.open(address.session_id) as log:
            prompt = log.message(turn_of(log, address.message_id).prompt)
            later = log.count(prompt.header.position)
        files = changes_between(store, log.session, prompt.header.position, None)
        restores = can_restore_files(log.session)
        html = macros("review.html").undo(headline(prompt), later, files, restores)
        return UndoPlan(prompt.id, bool(restores and link.agent and link.agent.can_keep_files), str(html))

    @endpoints.get("/ui/s/{sessionID}/m/{messageID}/changes")
    def turn_changes(address: MessageAddress) -> Response:
        with store.open(address.session_id) as log:
            turn = turn_of(log, address.message_id)
            prompt = log.message(turn.prompt)
        files = changes_between(store, log.session, turn.prompt.position, turn.end)
        return fragment("review.html", "turn", log.session, headline(prompt), files)

    @endpoints.get("/ui/s/{sessionID}/edits")
    def edit(query: EditQuery) -> Response:
        editing = totals.editing(query.session_id, query.path)
        if not editing:
            raise Refusal("not_found", "No edit of that file is in the index.")
        number = min(query.number, len(editing))
        with store.open(query.session_id) as log:
            message = log.message(anchor(log, editing[number - 1]))
        files = by_file(each for each in message.changes(log.session.directory) if each.path == query.path)
        return fragment("review.html", "edit", log.session, message, query.path, files, number, len(editing))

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
