"""Writes a session piece by piece, so that memory does not grow with it."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Literal

from markupsafe import Markup

from threadrail.domain.errors import Refusal
from threadrail.domain.log import MessageLog
from threadrail.domain.model import Attachment, Message, Part, Session
from threadrail.domain.unreadable import or_stand_in
from threadrail.export.markdown import as_markdown, literal
from threadrail.history.histories import Histories
from threadrail.history.walk import batches
from threadrail.render.formats import moment
from threadrail.render.sections import sections_of
from threadrail.render.static_files import stylesheet
from threadrail.render.templating import macros, render

Format = Literal["md", "json", "html"]

MEDIA_TYPES: dict[str, str] = {
    "jsonl": "application/jsonl",
    "md": "text/markdown",
    "json": "application/json",
    "html": "text/html",
}


class Exporter:
    def __init__(self, histories: Histories) -> None:
        self._histories = histories

    def pieces(self, session: Session, kind: Format) -> Iterator[bytes]:
        if kind == "json":
            return self._json(session)
        return map(str.encode, self._markdown(session) if kind == "md" else self._html(session))

    def _messages(self, session: Session) -> Iterator[list[Message]]:
        return batches(self._histories, session.id, lambda log, header: log.message(header))

    def _json(self, session: Session) -> Iterator[bytes]:
        return self._histories.of(session.id).export(
            session, batches(self._histories, session.id, MessageLog.native_json)
        )

    def _markdown(self, session: Session) -> Iterator[str]:
        yield f"# {literal(session.title)}\n\n{literal(session.directory)} · {moment(session.created)}\n"
        convert = partial(as_markdown, directory=session.directory)
        speaker = None
        for batch in self._messages(session):
            blocks = []
            for message in batch:
                if any(tool.by_user for tool in message.tools):
                    speaker = "user"
                    blocks.append(f"## User’s command · {moment(message.created)}")
                elif message.role == "user" or (message.role == "assistant" and speaker != "assistant"):
                    speaker = message.role
                    blocks.append(f"## {speaker.capitalize()} · {moment(message.created)}")
                blocks.append(or_stand_in(convert, message))
            yield "".join(f"\n{block}\n" for block in blocks if block)

    def _html(self, session: Session) -> Iterator[str]:
        def convert(message: Message) -> str:
            return str(macros("message.html").article(message, session, partial(self._embedded, session, message)))

        yield render("export.html", session=session, stylesheet=stylesheet())
        for batch in self._messages(session):
            yield "\n".join(or_stand_in(convert, message) for message in batch)
        yield "\n</main>\n</body>\n</html>\n"

    def _embedded(self, session: Session, message: Message, part: Part) -> str:
        """What the page would fetch: a card's body, or an attachment as a URL."""
        if isinstance(part, Attachment):
            with suppress(Refusal):
                content = self._histories.content(session.id, part)
                return f"data:{part.safe_mime};base64,{base64.b64encode(content).decode()}"
            return ""
        # Colouring every file that was ever read would take most of the time.
        return Markup(macros("bodies.html", uncoloured=True).body(part, sections_of(part, message, session.directory)))
