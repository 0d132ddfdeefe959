"""How a session's latest turn ended, read from its transcript."""

from typing import Literal, NamedTuple

from threadrail.model import Notice, ReportNotice
from threadrail.opencode.storage.log import MessageLog

LOOK_BACK_MESSAGES = 50

Ending = Literal["succeeded", "failed", "interrupted"]


class Outcome(NamedTuple):
    ending: Ending
    answer: str = ""
    error: str | None = None
    stopped: bool = False  # by someone, rather than by a crash


def latest_outcome(log: MessageLog) -> Outcome:
    """For a session that is not running."""
    ending: Ending | None = None
    error, stopped, unanswered, answer = None, False, False, ""
    for header in reversed(log.headers(limit=LOOK_BACK_MESSAGES, newest=True)):
        message = log.message(header)
        for part in message.parts:
            if ending is None and isinstance(part, Notice) and part.kind in ("error", "stopped"):
                stopped = part.kind == "stopped"
                ending, error = ("interrupted", None) if stopped else ("failed", part.text)
        is_report = any(isinstance(part, ReportNotice) for part in message.parts)
        if is_report and ending is None:
            unanswered = True  # it may have been left for a stopped session to find, so look further
        elif is_report or message.role == "user":
            ending = ending or "interrupted"  # it was never answered
            break
        if message.role == "assistant":
            if ending is None:
                # A refused permission, and in 1.x a stopped tool, end the run with its step complete.
                stopped = message.finished and message.calls_tools and message.model is not None
                ending = "succeeded" if message.finished and not stopped else "interrupted"
            if answer := message.text:
                break
    return Outcome("interrupted" if unanswered else ending or "succeeded", answer, error, stopped)
