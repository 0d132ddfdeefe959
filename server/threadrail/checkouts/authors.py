"""Tells from tool calls which session has made a change, where several work in one checkout."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from threadrail.checkouts.changes import Change
from threadrail.checkouts.git import checkout_of
from threadrail.domain.errors import Refusal
from threadrail.domain.model import Message, Session, Tool
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories

LOOK_BACK_MESSAGES = 40
MAX_OTHER_SESSIONS = 16
LONGEST_RUN_MS = 6 * 3600 * 1000  # a session's own time moves only with its prompts

_IN_BACKGROUND = re.compile(r"(?<![&>|])&(?![&>])|\b(?:nohup|setsid)\b")  # such a command works on after its call
_READING_KINDS = ("read", "grep", "glob", "todo", "question", "web")


class Call(NamedTuple):
    """A tool call that can change files."""

    session_id: str
    message_id: str
    created: int
    ended: int | None
    files: frozenset[str] | None  # None for a command, which can change any
    text: str
    child_id: str | None
    id: str


def calls_in(session: Session, messages: Iterable[Message]) -> list[Call]:
    return [
        Call(
            session.id,
            message.id,
            message.created,
            tool.ended,
            _files(session, tool),
            tool.target,
            tool.child_id,
            tool.call_id,
        )
        for message in messages
        for tool in message.tools
        if _can_write(tool)
    ]


def _can_write(tool: Tool) -> bool:
    failed_edit = tool.status == "failed" and tool.kind in ("edit", "write")
    return not (failed_edit or tool.own_name or tool.status == "rejected" or tool.kind in _READING_KINDS)


def _files(session: Session, tool: Tool) -> frozenset[str] | None:
    if tool.kind not in ("edit", "write") or not tool.target:
        return None
    names = [tool.target, *(name for change in tool.changes for name in (change.path, change.old_path))]
    return frozenset(os.path.realpath(Path(session.directory, name)) for name in names if name and "\0" not in name)


def likeliest(file: Path, calls: list[Call], since: int) -> dict[str, Call]:
    """The latest call of each session that has the best claim to a change made after `since`.

    None has a claim where no call could have made it, and it is then the user's.
    """
    current = [call for call in calls if call.ended is None or call.ended >= since]
    commands = [call for call in current if call.files is None]
    for claims in (
        [call for call in current if str(file) in (call.files or ())],
        [call for call in commands if file.name in call.text],
        commands,
        [call for call in calls if call.files is None and _IN_BACKGROUND.search(call.text)],
    ):
        if claims:
            return {call.session_id: call for call in claims}
    return {}


def claimed_change(call: Call, claims: dict[str, Call], checkout: Path, fields: dict[str, Any]) -> Change:
    """Records a difference as a call's, with another session that has as good a claim."""
    return Change(
        session_id=call.session_id,
        message_id=call.message_id,
        created=call.created,
        checkout=str(checkout),
        shared_with=next((key for key in claims if key != call.session_id), None),
        **fields,
    )


class OtherSessions:
    """Finds what other sessions did in a checkout, whichever program ran them."""

    def __init__(self, histories: Histories, catalog: Catalog, is_busy: Callable[[str], bool]) -> None:
        self._histories = histories
        self._catalog = catalog
        self._is_busy = is_busy

    def _sessions(self, checkout: Path, since: int, until: int) -> Iterator[Session]:
        """Those that may have run there in that time, newest first."""
        for session in self._catalog.listing().newest_first:
            if session.updated < since - LONGEST_RUN_MS:
                return
            is_inside = f"{session.directory}{os.sep}".startswith(f"{checkout}{os.sep}")
            if is_inside and session.created <= until and checkout_of(session.directory) == checkout:
                yield session

    def calls(self, checkout: Path, since: int, until: int, own: list[Call]) -> list[Call]:
        """The calls that ran in that time, in sessions other than those of `own` and their subagents."""
        owners = {call.session_id for call in own}
        subagents = {call.child_id for call in own}
        others = [each for each in self._sessions(checkout, since, until) if each.id not in owners | subagents]
        others.sort(key=lambda session: not self._is_busy(session.id))
        found = []
        for session in others[:MAX_OTHER_SESSIONS]:
            with suppress(Refusal):
                found += [call for call in self._calls_of(session, since, until) if call.child_id not in owners]
        copied = {(call.created, call.id) for call in own}  # a fork has the same calls as its origin
        return [call for call in found if (call.created, call.id) not in copied]

    def writing_in(self, checkout: Path) -> list[Session]:
        """The sessions that are in the middle of a call which can change files."""
        now = int(time.time() * 1000)
        writers = {call.session_id for call in self.calls(checkout, now, now, [])}
        return [self._histories.session(session_id) for session_id in writers]

    def title(self, session_id: str) -> str:
        session = self._catalog.listing().by_id.get(session_id)
        return f"the session “{session.title[:100]}”" if session else "a session that has been deleted"

    def _calls_of(self, session: Session, since: int, until: int) -> Iterator[Call]:
        with self._histories.open(session.id) as log:
            first = log.first_since(since)
            if first is None:
                return
            headers = log.headers(through=first.position, limit=3, newest=True)
            messages = [log.message(each) for each in headers + log.headers(first.position, limit=LOOK_BACK_MESSAGES)]
        for call in calls_in(session, messages):
            if call.ended is None:  # a crash leaves calls like that for good
                ran_then = self._is_busy(session.id) or call.created >= since
            else:
                ran_then = call.ended >= since
            if ran_then and session.created <= call.created <= until:
                yield call
