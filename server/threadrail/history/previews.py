"""Short excerpts of messages, for the rail's popup."""

from typing import Annotated

from msgspec import Meta

from threadrail.cancellation import stop_if_abandoned
from threadrail.domain.unreadable import or_stand_in
from threadrail.history.scope import SessionRequest
from threadrail.model import MAX_MESSAGE_BYTES, Message, Notice, ReportNotice, Text, Tool
from threadrail.opencode.storage.log import MessageLog
from threadrail.render.markdown import render_markdown
from threadrail.render.templating import render
from threadrail.wire import Identifier, Wire
from threadrail_web.core.previews import BATCH_IDS, EXCERPT_CHARS

TOOL_OUTPUT_CHARS = 400


class PreviewRequest(SessionRequest):
    message_ids: Annotated[list[Identifier], Meta(max_length=BATCH_IDS)]


class Preview(Wire):
    id: str
    text: str = ""
    tools: str = ""
    html: str = ""


def read_previews(log: MessageLog, message_ids: list[str]) -> list[Preview]:
    """In the order asked. A message that is gone is left out."""
    previews = []
    for message_id in dict.fromkeys(message_ids):
        stop_if_abandoned()
        header = log.find(message_id)
        if header and header.size > MAX_MESSAGE_BYTES:
            previews.append(Preview(header.id))
        elif header:
            previews.append(or_stand_in(_preview, log.message(header)))
    return previews


def _preview(message: Message) -> Preview:
    prose, calls = [], []
    for part in message.parts:
        match part:
            case Text():
                prose.append(part.text[:EXCERPT_CHARS])
            case Notice(kind="done"):
                pass
            case Notice() | ReportNotice():
                prose += [part.title, part.text[:EXCERPT_CHARS]]
            case Tool():
                result = (part.error or part.output)[:TOOL_OUTPUT_CHARS]
                calls.append(f"{part.name} {part.target[:TOOL_OUTPUT_CHARS]}\n{result}".strip())
    text, tools = ("\n\n".join(filter(None, pieces))[:EXCERPT_CHARS] for pieces in (prose, calls))
    html = render("preview.html", prose=render_markdown(text, highlight=False), tools=tools).strip()
    return Preview(message.id, text, tools, html)
