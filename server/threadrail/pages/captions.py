"""Short lines that the page asks for as they come into view: the rail's labels, and what each turn took."""

from typing import Annotated

from msgspec import Meta

from threadrail.domain.cancellation import stop_if_abandoned
from threadrail.domain.model import Message, Notice, ReportNotice
from threadrail.domain.unreadable import or_stand_in
from threadrail.domain.wire import Identifier, SessionAddress
from threadrail.history.histories import Histories
from threadrail.http.endpoints import Endpoints
from threadrail.render.cards import tool_line
from threadrail.render.formats import basename
from threadrail.render.sections import Section
from threadrail.render.templating import macros
from threadrail.review.edits import Edits
from threadrail.review.turns import headline, turn_of
from threadrail_shared.limits import CAPTION_IDS

LABEL_CHARS = 80


class CaptionRequest(SessionAddress):
    message_ids: Annotated[list[Identifier], Meta(max_length=CAPTION_IDS)]


def caption_endpoints(histories: Histories, edits: Edits) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.query("/ui/labels")
    def labels(request: CaptionRequest) -> dict[str, str]:
        found = {}
        with histories.open(request.session_id) as log:
            for header in filter(None, map(log.find, request.message_ids)):
                stop_if_abandoned()
                label = or_stand_in(lambda message: _label(message, log.session.directory), log.message(header))
                found[header.id] = " ".join(label[:LABEL_CHARS].split())
        return found

    @endpoints.query("/ui/summaries")
    def summaries(request: CaptionRequest) -> dict[str, str]:
        """Sums up the turns that end with these messages."""
        with histories.open(request.session_id) as log:
            session = log.session
            turns = {key: turn_of(log, key) for key in request.message_ids if log.find(key)}
        found = {}
        for key, turn in turns.items():
            prompt, *_ = messages = edits.messages_of(session, turn)
            spent = [message.usage for message in messages if message.usage]
            ended = max(
                each.completed or each.created for each in messages if each is prompt or each.role == "assistant"
            )
            files = edits.of_messages(session, messages)
            summary = macros("message.html").turn_summary(session, prompt, ended - prompt.created, spent, files)
            found[key] = str(summary)
        return found

    return endpoints


def _label(message: Message, directory: str) -> str:
    if message.role == "user":
        return headline(message)
    for part in message.parts:
        if isinstance(part, Notice | ReportNotice):
            return part.title
    for tool in message.tools:
        line = tool_line(tool, directory)
        return f"{line.verb} {basename(line.target) if tool.kind in ('read', 'edit', 'write') else line.target}"
    return Section("prose", message.text.rpartition("</think>")[2][: 4 * LABEL_CHARS]).shown
