"""The one way by which the page sends a prompt or a command."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Literal, NamedTuple, Protocol

from threadrail_shared.replies import ScopeFields
from threadrail_web.core.drafts import Attached, Draft
from threadrail_web.core.sessions import Json, RequestFailed, SessionHead

UNSETTLED = ("offline", "upstream", "unavailable", "storage", "failed")  # the request may have arrived


class Destination(NamedTuple):
    """What the screen showed when the user sent."""

    session: SessionHead | None  # None for a new conversation
    source: str
    directory: str
    choices: Json  # the agent, the model and its variant
    delivery: str = "steer"


class Arrival(NamedTuple):
    session_id: str
    content: list[str]  # as `Draft.content`
    was_earlier: bool = False  # an attempt whose answer had been lost


class Gateway(Protocol):
    """What sending needs of the server, of storage and of the user."""

    async def confirm_final_undo(self, action: str) -> bool: ...

    async def commands_like(self, word: str, to: Destination) -> list[str]: ...

    async def attachment_part(self, attached: Attached) -> Json: ...

    async def call_off(self, message_id: str) -> str | None:
        """Makes sure that a request will never arrive. Gives its session if it already has."""

    async def start(self, request: Json) -> str:
        """Starts a conversation, and gives its session's ID."""

    async def follow_up(self, session_id: str, route: Literal["prompts", "commands"], request: Json) -> None: ...


class Sender:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._agreed_undos: dict[str, str] = {}  # by session

    def agree_to_undo(self, session_id: str, undo: str) -> None:
        """Notes that the user knows that the next prompt makes this undo final."""
        self._agreed_undos[session_id] = undo

    def forget_undo(self, session_id: str) -> None:
        self._agreed_undos.pop(session_id, None)

    async def may_make_undo_final(self, session: SessionHead, action: str) -> bool:
        if session.undo in ("", self._agreed_undos.get(session.id)):
            return True
        return await self._gateway.confirm_final_undo(action)

    async def send(self, draft: Draft, to: Destination, keep_attempt: Callable[[Json | None], None]) -> Arrival | None:
        """Sends a draft once. Gives None if the user has thought better of it.

        `keep_attempt` stores the request for as long as it may have arrived without our knowing.
        """
        fields = await self._fields(draft, to)
        if draft.attempt and not draft.repeats_attempt(fields):
            earlier_content = draft.attempt["content"]
            arrived_in = await self._gateway.call_off(draft.attempt["fields"]["messageID"])
            keep_attempt(None)
            draft = replace(draft, attempt=None)
            if arrived_in and draft.without(earlier_content).content != draft.content:
                return Arrival(arrived_in, earlier_content, was_earlier=True)
        if to.session and not await self.may_make_undo_final(to.session, "Send"):
            return None
        draft, fields = draft.attempting(fields)
        keep_attempt(draft.attempt)
        try:
            return Arrival(await self._post(draft, to, fields), draft.content)
        except RequestFailed as failure:
            if failure.reason not in UNSETTLED:
                keep_attempt(None)
            raise

    async def _fields(self, draft: Draft, to: Destination) -> Json:
        is_command = await self._is_command(draft.text, to)
        if to.session is None:
            if is_command:
                raise RequestFailed("invalid", "A command needs a session. Start one with a prompt first.")
            return to.choices | {"input": {"type": "prompt"}, "directory": to.directory}
        is_final = bool(to.session.undo) or to.session.id in self._agreed_undos  # it may be too new to show yet
        fields = to.choices | {"delivery": to.delivery, "finalUndo": is_final}
        if is_command:
            fields["line"] = draft.text
        return fields

    async def _is_command(self, text: str, to: Destination) -> bool:
        if not text.startswith("/"):
            return text.startswith("!")
        word = text.split()[0]  # a prompt may just as well begin with a path
        return word in await self._gateway.commands_like(word, to)

    async def _post(self, draft: Draft, to: Destination, fields: Json) -> str:
        parts = draft.parts(to.directory) + [await self._gateway.attachment_part(each) for each in draft.attached]
        if to.session is None:
            return await self._gateway.start(fields | {"parts": parts})
        if "line" in fields:
            files = [part for part in parts if part["type"] != "text"]
            await self._gateway.follow_up(to.session.id, "commands", fields | {"parts": files})
        else:
            await self._gateway.follow_up(to.session.id, "prompts", fields | {"parts": parts})
        self.forget_undo(to.session.id)
        return to.session.id


class Outbox:
    """Sends one draft's prompts in turn. The user can type on, and press Enter again, while one is on its way."""

    def __init__(
        self,
        send: Callable[[Draft, Destination], Awaitable[Arrival | None]],
        show_arrival: Callable[[Arrival, Destination], Awaitable[None]],
    ) -> None:
        self._send = send
        self._show_arrival = show_arrival
        self._turn = asyncio.Lock()
        self._arrivals: list[Arrival] = []
        self._waiting = 0
        self._is_stuck = False  # one has failed, so those behind it stay in the draft

    @property
    def is_empty(self) -> bool:
        return not self._waiting

    async def add(self, draft: Draft, to: Destination, loading: Awaitable[list[Attached]] | None = None) -> None:
        """Sends the part of a draft that no earlier call has sent, with any files that are still `loading`."""
        seen, has_arrived = len(self._arrivals), False
        self._waiting += 1
        try:
            async with self._turn:
                if loading:
                    loaded = [each for each in await loading if each not in draft.attached]
                    draft = replace(draft, attached=(*draft.attached, *loaded))
                for arrival in self._arrivals[seen:]:
                    draft = draft.without(arrival.content)
                has_arrived = not self._is_stuck and (draft.is_empty or await self._deliver(draft, to))
        finally:
            self._is_stuck = not has_arrived
            self._waiting -= 1

    async def _deliver(self, draft: Draft, to: Destination) -> bool:
        if self._arrivals:  # the first may have made the session, and has made any undo final
            scope = ScopeFields(directory=to.directory, projectID="", workspaceID=None)
            to = to._replace(session=SessionHead(self._arrivals[0].session_id, "", to.source, scope))
        arrival = await self._send(draft, to)
        if arrival is None:
            return False
        self._arrivals.append(arrival)
        await self._show_arrival(arrival, to)
        return True
