"""The state of a session's run, from what its agent has stored and what it has said."""

import asyncio
from typing import Literal, NamedTuple

from threadrail.checkouts.recorder import Recorder
from threadrail.conversations.ownership import Ownership
from threadrail.domain.log import MessageLog
from threadrail.domain.model import COMPACTION_FAILED, Message, Notice, ReportNotice, Retry, Session
from threadrail.history.histories import Histories
from threadrail.live.activity import Activity
from threadrail.live.connections import Connections
from threadrail_shared.replies import RunKind

LOOK_BACK_MESSAGES = 50
RECORDING_POLL_SECONDS = 0.01


class RunState(NamedTuple):
    kind: RunKind
    cause: str | None = None  # of a failure
    about: Literal["prompt", "command", "compaction"] = "prompt"
    answer: str = ""
    retry: Retry | None = None
    is_only_said: bool = False  # the transcript does not show the failure

    @property
    def is_active(self) -> bool:
        return self.kind in ("waiting", "retrying", "running")


class RunStates:
    def __init__(
        self,
        histories: Histories,
        connections: Connections,
        activity: Activity,
        ownership: Ownership,
        recorder: Recorder,
    ) -> None:
        self._histories = histories
        self._connections = connections
        self._activity = activity
        self._ownership = ownership
        self._recorder = recorder

    def is_busy(self, session_id: str) -> bool:
        """Tells whether a session runs. A run lasts until its changes to files are recorded."""
        return self._activity.is_busy(session_id) or self._recorder.recording_after(session_id) is not None

    def waits_for_user(self, session_id: str) -> bool:
        return any(request.session_id == session_id for request in self._activity.requests.values())

    async def comes_to_rest(self, session_id: str) -> bool:
        """Waits for the recording of a run that has just ended. Gives False if the session is still running."""
        while self.is_busy(session_id):
            if self._activity.is_busy(session_id):
                return False
            await asyncio.sleep(RECORDING_POLL_SECONDS)
        return True

    async def of(self, session: Session) -> RunState:
        was_busy = self.is_busy(session.id)  # a run that ends during the reading may not have been stored whole
        stored = await asyncio.to_thread(self._stored, session.id)
        if self.waits_for_user(session.id):
            return RunState("waiting")
        if was_busy or self.is_busy(session.id) or await self._may_run_unseen(session, stored):
            retry = self._activity.retrying.get(session.id) or stored.retry
            return RunState("retrying" if retry else "running", about=stored.about, retry=retry)
        said = self._activity.failure(session.id)
        if said is not None and stored.kind == "unfinished":
            return stored._replace(kind="failed", cause=said, is_only_said=True)
        return stored

    def _stored(self, session_id: str) -> RunState:
        with self._histories.open(session_id) as log:
            return stored_state(log)

    async def _may_run_unseen(self, session: Session, stored: RunState) -> bool:
        if session.id in self._activity.in_terminals:
            return True
        if stored.kind != "unfinished":
            return False
        return self._connections.of(session.id).state == "connecting" or await self._ownership.runs_elsewhere(session)


def stored_state(log: MessageLog) -> RunState:
    """How the latest run ended, as far as the transcript says."""
    state: RunState | None = None
    has_unread_report = False
    for header in reversed(log.headers(limit=LOOK_BACK_MESSAGES, newest=True)):
        message = log.message(header)
        is_report = any(isinstance(part, ReportNotice) for part in message.parts)
        if is_report and state is None:
            has_unread_report = True  # it may have been left for a stopped session to find
        elif is_report or message.role == "user":
            state = state or RunState("unfinished")
            break
        state = state or _ending_in(message)
        if state and (state.about == "command" or (message.role == "assistant" and message.text)):
            state = state._replace(answer=message.text)
            break
    state = state or RunState("succeeded")
    if has_unread_report and state.kind != "stopped":
        return state._replace(kind="unfinished")
    return state


def _ending_in(message: Message) -> RunState | None:
    notices = {part.kind: part for part in message.parts if isinstance(part, Notice)}
    command = next((tool for tool in message.tools if tool.by_user), None)
    if command:
        kinds: dict[str, RunKind] = {"running": "unfinished", "completed": "succeeded"}
        return RunState(kinds.get(command.status, "stopped"), about="command")
    if "error" in notices:
        error = notices["error"]
        return RunState("failed", error.text, "compaction" if error.title == COMPACTION_FAILED else "prompt")
    if "stopped" in notices:
        return RunState("stopped")
    if "cut" in notices:
        return RunState("cut_off")
    if "compaction" in notices:
        return RunState("succeeded" if message.finished else "unfinished", about="compaction")
    if message.role != "assistant":
        return None
    if message.finished and any(tool.status in ("rejected", "stopped") for tool in message.tools):
        return RunState("stopped")
    goes_on = not message.finished or (message.tools and message.model)
    return RunState("unfinished" if goes_on else "succeeded", retry=message.retry)
