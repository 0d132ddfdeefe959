"""A turn is a prompt and all that follows it, up to the next prompt."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from threadrail.domain.log import MessageLog
from threadrail.domain.model import Header, Message, Notice
from threadrail.history.windows import anchor
from threadrail_shared.leaf import Position

MAX_LATER_COMMANDS = 16


class Turn(NamedTuple):
    prompt: Header
    end: Position


def turn_of(log: MessageLog, message_id: str) -> Turn:
    """Finds a message's turn. A command of the user's that has a message to itself is a turn too."""
    header = anchor(log, message_id)
    message = log.message(header)
    if any(tool.by_user for tool in message.tools):
        note, *_ = log.headers(through=header.position, limit=2, newest=True)
        has_note = message.role == "assistant"  # it then answers a message that says that a command was run
        return Turn(note if has_note else header, header.position)
    (prompt,) = log.prompts(through=header.position, limit=1, newest=True) or log.headers(limit=1)
    following = log.prompts(header.position, limit=1)
    if not following:
        return Turn(prompt, log.last)
    last, _ = log.headers(through=following[0].position, limit=2, newest=True)
    return Turn(prompt, last.position)


def headline(message: Message) -> str:
    """Gives the opening words of a prompt, or else what it carries."""
    commands = (f"!{tool.target}" for tool in message.tools)
    named = (getattr(part, "title", None) or getattr(part, "name", "") for part in message.parts)
    return " ".join((message.text or next(commands, "") or next(named, ""))[:400].split())


def turn_ends(log: MessageLog, headers: Sequence[Header]) -> set[str]:
    """Picks, among consecutive messages, each that is the last of a finished turn."""
    if not headers:
        return set()
    messages = [*headers, *log.headers(headers[-1].position, limit=MAX_LATER_COMMANDS)]
    (before, *_) = log.headers(through=headers[0].position, limit=2, newest=True)
    after = before.position if before != headers[0] else None
    prompts = {header.id for header in log.prompts(after, messages[-1].position, limit=-1)}
    ends = {header.id for header, following in pairwise(messages) if following.id in prompts}
    if messages[-1].position == log.last:
        ends.add(messages[-1].id)
    moved = (_with_commands(log, messages[: n + 1]) for n, header in enumerate(messages) if header.id in ends)
    return {key for keys in moved for key in keys} & {header.id for header in headers} - prompts


def _with_commands(log: MessageLog, headers: Sequence[Header]) -> list[str]:
    """Gives the ends among a turn's last messages. Each of the user's commands has one, and the run before them."""
    commands, last = [], log.message(headers[-1])
    end = last
    for header in reversed(headers[-MAX_LATER_COMMANDS:]):
        message = last if header is last.header else log.message(header)
        if message.role == "system" and any(tool.by_user for tool in message.tools):
            commands += [message.id] if message.finished else []
        elif not any(isinstance(part, Notice) and part.kind == "context" for part in message.parts):
            end = message
            break
    end = end if commands or last.tools else last
    return [*commands, end.id] if end.header.position != log.last or _could_end_a_run(end) else commands


def _could_end_a_run(message: Message) -> bool:
    """Tells whether no further step has to follow."""
    was_ended = any(isinstance(part, Notice) and part.kind in ("stopped", "error") for part in message.parts)
    return message.finished and (was_ended or all(tool.status == "rejected" for tool in message.tools))
