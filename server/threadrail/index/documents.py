"""What is searchable in a message, a title or a report."""

import hashlib
from typing import NamedTuple

from threadrail.domain.model import Attachment, FileChange, Message, Part, ReportNotice, Session, Tool
from threadrail.domain.report import Report
from threadrail.domain.unreadable import or_stand_in
from threadrail.index.tokens import BREAK, marked, tokens_of
from threadrail.render.sections import report_sections, sections_of
from threadrail_shared.leaf import Position
from threadrail_shared.words import spread

TITLE_KEY = "title"
LARGEST_NUMBER = 1 << 48  # a row can hold one that SQLite cannot
NO_SPENDING = (None,) * 11  # the columns of `doc` from `call` on
COMPARED_CHARS = 1000  # with the time and the length, enough to know a copy


class Document(NamedTuple):
    key: str  # a message's ID, a report's ID, or TITLE_KEY
    position: Position | None  # messages alone have one
    stamp: str
    created: int
    content_id: int  # the same for a message and its copies in forks
    is_copy: bool
    tokens: str
    spending: tuple[object, ...] = NO_SPENDING
    changes: tuple[FileChange, ...] = ()
    has_snapshots: bool = False  # the agent's own, which show a change


def message_document(message: Message, session: Session) -> Document:
    return or_stand_in(lambda shown: _message_document(shown, session), message)


def _message_document(message: Message, session: Session) -> Document:
    tokens = tokens_of([text for part in message.parts for text in texts_of(part, message, session.directory)])
    tools = [part for part in message.parts if isinstance(part, Tool)]
    changes = tuple(message.changes(session.directory))
    facets = [
        ("role", message.role),
        *(("tool", name) for tool in tools for name in {tool.name, tool.kind} - {"tool"}),
        *(("file", path) for part in message.parts for path in paths_of(part)),
    ]
    filters = [marked(name, spread(value)) for name, value in facets]
    if changes:
        filters.append(marked("changed", tokens_of([changed_lines(change) for change in changes])))
    report_id = next((part.report_id for part in message.parts if isinstance(part, ReportNotice)), None)
    return Document(
        *message.header,
        _storable(message.created),
        _content_id(report_id or f"{message.created} {len(tokens)} {tokens[:COMPARED_CHARS]}"),
        message.created < session.created,
        tokens + f" {BREAK} ".join(map(" ".join, filters)),
        _spending(message, session),
        changes,
        message.snapshots is not None,
    )


def rewound_document(message: Message, session: Session) -> Document:
    """Keeps what a hidden message has cost, and nothing to find it by."""
    is_copy, spending = message.created < session.created, _spending(message, session)
    return Document(message.id, None, message.header.stamp, _storable(message.created), 0, is_copy, "", spending)


def _spending(message: Message, session: Session) -> tuple[object, ...]:
    usage = message.usage
    if usage is None:
        return NO_SPENDING
    call = _content_id(message.origin) if message.origin else None
    is_counted = call is not None or message.created >= session.created
    model, counts = message.model and str(message.model), map(_storable, (usage.tokens, *usage.kinds))
    return call, is_counted, model, usage.known_cost, usage.estimated, *counts


def _storable(number: int) -> int:
    return number if 0 <= number <= LARGEST_NUMBER else max(0, min(number, LARGEST_NUMBER))


def title_document(session: Session) -> Document:
    content_id = _content_id(f"{session.id} {session.title}")
    return Document(
        TITLE_KEY, None, title_stamp(session), session.updated, content_id, False, tokens_of([session.title])
    )


def title_stamp(session: Session) -> str:
    return str(_content_id(session.title))


def report_document(report: Report, session: Session) -> Document:
    """Makes a report's document.

    It counts as a copy, so that once delivered, its card in the parent is found instead.
    """
    tokens = tokens_of([section.readable for section in report_sections(report.content)])
    return Document(report.id, None, "", session.updated, _content_id(report.id), True, tokens)


def texts_of(part: Part, message: Message, directory: str) -> list[str]:
    texts = [section.readable for section in sections_of(part, message, directory)]
    return texts + [path for path in paths_of(part) if path not in texts]  # a card shows them from the folder on


def paths_of(part: Part) -> list[str]:
    if isinstance(part, Tool):
        return list(dict.fromkeys([*part.paths, *(change.path for change in part.changes)]))
    if isinstance(part, Attachment):
        return [part.name]
    return []


def changed_lines(change: FileChange) -> str:
    return "\n".join(line for line in change.patch.split("\n") if line.startswith(("+", "-")))


def _content_id(text: str) -> int:
    return int.from_bytes(hashlib.sha1(text.encode()).digest()[:8], signed=True)
