"""Short excerpts of messages, for the rail's popup."""

from typing import Annotated

from msgspec import Meta

from threadrail.domain.cancellation import stop_if_abandoned
from threadrail.domain.log import MessageLog
from threadrail.domain.model import MAX_MESSAGE_BYTES, Message, Notice, ReportNotice, Text, Tool
from threadrail.domain.unreadable import or_stand_in
from threadrail.domain.wire import Identifier
from threadrail.history.scope import SessionRequest
from threadrail.render.markdown import render_markdown
from threadrail.render.templating import render
from threadrail.render.typed import typed
from threadrail_shared.limits import BATCH_IDS, EXCERPT_CHARS
from threadrail_shared.replies import MessagePreview

TOOL_OUTPUT_CHARS = 400


class PreviewRequest(SessionRequest):
    message_ids: Annotated[list[Identifier], Meta(max_length=BATCH_IDS)]


def read_previews(log: MessageLog, message_ids: list[str]) -> list[MessagePreview]:
    """Makes previews in the order asked. A message that is gone is left out."""
    previews = []
    for message_id in dict.fromkeys(message_ids):
        stop_if_abandoned()
        header = log.find(message_id)
        if header and header.size > MAX_MESSAGE_BYTES:
            previews.append(MessagePreview(id=header.id, text="", tools="", html=""))
        elif header:
            previews.append(or_stand_in(_preview, log.message(header)))
    return previews


def _preview(message: Message) -> MessagePreview:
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
    shown = typed(text) if message.role == "user" else render_markdown(text, highlight=False)
    html = render("preview.html", prose=shown, tools=tools).strip()
    return MessagePreview(id=message.id, text=text, tools=tools, html=html)
