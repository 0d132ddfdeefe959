"""Writes a session piece by piece, so that memory does not grow with it."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Literal

import msgspec

from threadrail.domain.unreadable import or_stand_in
from threadrail.errors import Refusal
from threadrail.export.markdown import as_markdown, literal
from threadrail.history.walk import batches
from threadrail.model import Attachment, Message, Part, ReportNotice, Session
from threadrail.opencode.storage.log import MessageLog
from threadrail.opencode.storage.store import Store
from threadrail.pages.assets import Assets
from threadrail.render.formats import moment
from threadrail.render.templating import macros, render
from threadrail.reports.report import FindReport

Format = Literal["md", "json", "html"]

MEDIA_TYPES: dict[Format, str] = {"md": "text/markdown", "json": "application/json", "html": "text/html"}


class Exporter:
    def __init__(self, store: Store, find_report: FindReport) -> None:
        self._store = store
        self._find_report = find_report

    def pieces(self, session: Session, kind: Format) -> Iterator[bytes]:
        if kind == "json":
            return self._json(session)
        return map(str.encode, self._markdown(session) if kind == "md" else self._html(session))

    def _messages(self, session: Session) -> Iterator[list[Message]]:
        return batches(self._store, session.id, lambda log, header: log.message(header))

    def _json(self, session: Session) -> Iterator[bytes]:
        yield b'{"info":%b,"messages":[\n' % msgspec.json.encode(self._store.native_info(session))
        for number, batch in enumerate(batches(self._store, session.id, MessageLog.native_json)):
            yield b",\n".join([b"", *batch] if number else batch)
        yield b"\n]}\n"

    def _markdown(self, session: Session) -> Iterator[str]:
        yield f"# {literal(session.title)}\n\n{literal(session.directory)} · {moment(session.created)}\n"
        convert = partial(as_markdown, directory=session.directory, find_report=self._find_report)
        speaker = None
        for batch in self._messages(session):
            blocks = []
            for message in batch:
                if message.role == "user" or (message.role == "assistant" and speaker != "assistant"):
                    speaker = message.role
                    blocks.append(f"## {speaker.capitalize()} · {moment(message.created)}")
                blocks.append(or_stand_in(convert, message))
            yield "".join(f"\n{block}\n" for block in blocks if block)

    def _html(self, session: Session) -> Iterator[str]:
        convert = partial(macros("message.html").article, session=session, embed=self._embedded)
        yield render("export.html", session=session, stylesheet=Assets().stylesheet())
        for batch in self._messages(session):
            yield "\n".join(or_stand_in(convert, message) for message in batch)
        yield "\n</main>\n</body>\n</html>\n"

    def _embedded(self, part: Part) -> str:
        """What the page would fetch: a card's body, or an attachment as a URL."""
        if isinstance(part, Attachment):
            with suppress(Refusal):
                return f"data:{part.safe_mime};base64,{base64.b64encode(self._store.content(part)).decode()}"
            return ""
        # Colouring every file that was ever read would take most of the time.
        body: str = macros("bodies.html", uncoloured=True).body(
            part, self._find_report(part.report_id) if isinstance(part, ReportNotice) else None
        )
        return body
