"""The permissions and questions that runs wait for, and the user's answers to them."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

from msgspec import Meta

from threadrail.checkouts.recorder import Recorder
from threadrail.domain.errors import Refusal, UpstreamError
from threadrail.domain.events import Answered, Decision, Question, UserRequest
from threadrail.domain.model import Tool
from threadrail.domain.wire import Identifier, Wire
from threadrail.history.histories import Histories
from threadrail.live.activity import Activity
from threadrail.live.connections import Connections

MAX_ANSWER_CHARS = 20_000
CALL_LOOKS = 20  # a call can ask a moment before its input is stored
LOOK_SECONDS = 0.05

Answer = Annotated[str, Meta(max_length=MAX_ANSWER_CHARS)]


class Pending(Wire):
    """`input` is the whole of the call that asks. "always" allows the patterns of `always`, as far as `reach` says."""

    id: str
    session_id: str
    kind: Literal["permission", "question"]
    action: str
    resources: list[str]
    diff: str
    questions: list[Question]
    message: str
    tool: str | None
    input: dict[str, Any] | None
    always: list[str]
    reach: str

    @classmethod
    def of(cls, request: UserRequest, call: Tool | None) -> "Pending":
        return cls(
            id=request.id,
            session_id=request.session_id,
            kind="permission" if request.action else "question",
            action=request.action,
            resources=list(request.resources),
            diff="\n".join(change.patch for change in request.changes),
            questions=list(request.questions),
            message=request.message,
            tool=call.name if call else None,
            input=call.input if call else None,
            always=list(request.always),
            reach=request.reach,
        )


class Reply(Wire, forbid_unknown_fields=True):
    """A permission takes `decision`. A question takes `answers`, one list of labels each, or the decision "reject"."""

    id: Identifier
    decision: Decision | None = None
    message: Answer | None = None
    answers: Annotated[list[list[Answer] | Answer], Meta(max_length=100)] | None = None


class Inbox:
    def __init__(self, histories: Histories, connections: Connections, activity: Activity, recorder: Recorder) -> None:
        self._histories = histories
        self._connections = connections
        self._activity = activity
        self._recorder = recorder

    async def waiting(self) -> list[tuple[UserRequest, Tool | None]]:
        """Lists the requests, oldest first, each with the call that asks."""
        requests = list(self._activity.requests.values())
        return list(zip(requests, await asyncio.gather(*map(self.call_of, requests)), strict=True))

    async def call_of(self, request: UserRequest) -> Tool | None:
        call = None
        for _ in range(CALL_LOOKS if request.call else 0):
            call = await asyncio.to_thread(self._stored_call, request)
            if call and call.input:
                break
            await asyncio.sleep(LOOK_SECONDS)
        return call

    async def before_stop(self, session_id: str) -> None:
        """Keeps what the user has changed while a call waited from counting as that call's work."""
        if any(request.session_id == session_id for request in self._activity.requests.values()):
            await self._recorder.catch_up(session_id)

    async def reply(self, reply: Reply) -> None:
        request = self._activity.requests.get(reply.id)
        gone = Refusal("not_found", "That request is no longer waiting for an answer.")
        if request is None:
            raise gone
        driver = await self._connections.of(request.session_id).ready()
        await self._recorder.catch_up(request.session_id)
        try:
            if not request.action:
                await driver.answer(request, None if reply.decision == "reject" else _answers(request.questions, reply))
            elif reply.decision:
                await driver.decide(request, reply.decision, reply.message or None)
            else:
                raise Refusal("invalid", "A permission needs a decision: once, always or reject.")
        except UpstreamError as error:
            if error.status == 400:
                raise Refusal("invalid", "That answer is not one that the question allows.") from None
            if error.status not in (404, 409):
                raise
            self._activity.apply(Answered(request.id))
            raise gone from None
        self._activity.apply(Answered(request.id))

    def _stored_call(self, request: UserRequest) -> Tool | None:
        message_id, call_id = request.call or ("", "")
        with suppress(Refusal), self._histories.open(request.session_id) as log:
            header = log.find(message_id)
            if header:
                return next((tool for tool in log.message(header).tools if tool.call_id == call_id), None)
        return None


def _answers(questions: Sequence[Question], reply: Reply) -> list[list[str]]:
    """One list for each question; empty for one that the earlier answers leave unasked."""
    if reply.answers is None or len(reply.answers) != len(questions):
        raise Refusal("invalid", f"`answers` needs one item for each of the {len(questions)} questions.")
    answers: list[list[str]] = []
    by_key: dict[str, list[str]] = {}
    for question, given in zip(questions, reply.answers, strict=True):
        chosen = [text for text in ([given] if isinstance(given, str) else given) if text.strip()]
        if not all((each.answer in by_key.get(each.key, ())) == each.equal for each in question.when):
            chosen = []
        elif question.required and not chosen:
            raise Refusal("invalid", f"“{question.text[:200]}” needs an answer.")
        answers.append(chosen)
        by_key[question.key] = chosen
    return answers
