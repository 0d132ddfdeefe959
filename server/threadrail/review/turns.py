"""A turn is a prompt and all that follows it, up to the next prompt."""

from collections.abc import Iterable
from typing import NamedTuple

from threadrail.history.walk import batches
from threadrail.history.windows import anchor
from threadrail.model import FileChange, Header, Message, Position, Session
from threadrail.opencode.storage.log import MessageLog
from threadrail.opencode.storage.store import Store

MAX_KEPT_PATCH_CHARS = 300_000


class Turn(NamedTuple):
    prompt: Header
    end: Position


class ChangedFile(NamedTuple):
    path: str
    additions: int
    deletions: int
    patches: list[str]
    left_out: int  # patches that were past the bound


def turn_of(log: MessageLog, message_id: str) -> Turn:
    header = anchor(log, message_id)
    (prompt,) = log.prompts(through=header.position, limit=1, newest=True) or log.headers(limit=1)
    following = log.prompts(header.position, limit=1)
    return Turn(prompt, following[0].position if following else log.last)


def changes_between(store: Store, session: Session, after: Position, through: Position | None) -> list[ChangedFile]:
    def changes(log: MessageLog, header: Header) -> list[FileChange]:
        return log.message(header).changes(session.directory)

    found = batches(store, session.id, changes, after, through)
    return by_file(change for batch in found for changes in batch for change in changes)


def by_file(changes: Iterable[FileChange]) -> list[ChangedFile]:
    files: dict[str, ChangedFile] = {}
    room = MAX_KEPT_PATCH_CHARS
    for change in changes:
        path, additions, deletions, patches, left_out = files.get(change.path, (change.path, 0, 0, [], 0))
        if room > 0:
            patches.append(change.patch)
        files[path] = ChangedFile(
            path, additions + change.additions, deletions + change.deletions, patches, left_out + (room <= 0)
        )
        room -= len(change.patch)
    return [files[path] for path in sorted(files)]


def headline(message: Message) -> str:
    """For a prompt without words of its own, what it carries."""
    named = (getattr(part, "title", None) or getattr(part, "name", "") for part in message.parts)
    return " ".join((message.text[:400] or next(named, "")).split())
