"""A turn is a prompt and all that follows it, up to the next prompt."""

from typing import NamedTuple

from threadrail.domain.log import MessageLog
from threadrail.domain.model import Header, Message
from threadrail.history.windows import anchor
from threadrail_shared.leaf import Position


class Turn(NamedTuple):
    prompt: Header
    end: Position


def turn_of(log: MessageLog, message_id: str) -> Turn:
    """Finds a message's turn. A command of the user's that has a message to itself is a turn too."""
    header = anchor(log, message_id)
    message = log.message(header)
    if message.role == "system" and message.tools:
        return Turn(header, header.position)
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
