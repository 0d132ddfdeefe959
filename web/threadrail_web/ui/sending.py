"""The one way by which the page sends a prompt or a command."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from threadrail_web.core.drafts import Draft
from threadrail_web.core.sessions import Json, RequestFailed, SessionHead
from threadrail_web.ui import client
from threadrail_web.ui.asking import Asking
from threadrail_web.ui.draft_store import DraftStore

UNSETTLED = ("offline", "upstream", "unavailable", "storage", "failed")  # the request may have arrived


class Destination(NamedTuple):
    """What the screen showed when the user sent."""

    session: SessionHead | None  # None for a new conversation
    directory: str
    choices: Json  # the agent, the model and its variant
    delivery: str = "steer"


class Arrival(NamedTuple):
    session_id: str
    content: list[str]  # as `Draft.content`
    was_earlier: bool = False  # an attempt whose answer had been lost


class Sender:
    def __init__(self, asking: Asking, drafts: DraftStore) -> None:
        self.agreed_undos: dict[str, str] = {}  # by session: the user knows that sending makes this one final
        self._asking = asking
        self._drafts = drafts

    async def may_make_undo_final(self, session: SessionHead, action: str) -> bool:
        if session.undo in ("", self.agreed_undos.get(session.id)):
            return True
        detail = "The undone messages will be deleted, and can then no longer be redone."
        return bool(await self._asking.choose("Make the undo final?", detail, {"final": action}))

    async def send(self, draft: Draft, to: Destination, keep_attempt: Callable[[Json | None], None]) -> Arrival | None:
        """None if the user has thought better of it. `keep_attempt` stores a request while it may have arrived."""
        fields = await self._fields(draft, to)
        if draft.attempt and not draft.repeats_attempt(fields):
            earlier = await self._call_off(draft.attempt)
            keep_attempt(None)
            draft = replace(draft, attempt=None)
            if earlier and draft.without(earlier.content).content != draft.content:
                return earlier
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

    async def _call_off(self, attempt: Json) -> Arrival | None:
        session_id = (await client.post("/ui/call-off", {"messageID": attempt["fields"]["messageID"]}))["arrivedIn"]
        return Arrival(session_id, attempt["content"], was_earlier=True) if session_id else None

    async def _fields(self, draft: Draft, to: Destination) -> Json:
        is_command = draft.text.startswith("!") or await _names_command(draft.text, to.directory)
        if to.session is None:
            if is_command:
                raise RequestFailed("invalid", "A command needs a session. Start one with a prompt first.")
            return to.choices | {"input": {"type": "prompt"}, "directory": to.directory}
        is_final = bool(to.session.undo) or to.session.id in self.agreed_undos  # it may be too new to show yet
        fields = to.choices | {"delivery": to.delivery, "finalUndo": is_final}
        return fields | {"line": draft.text} if is_command else fields

    async def _post(self, draft: Draft, to: Destination, fields: Json) -> str:
        parts = draft.parts(to.directory) + [await self._drafts.part(each) for each in draft.attached]
        if to.session is None:
            return str((await client.post("/api/conversations", fields | {"parts": parts}))["session"]["id"])
        if "line" in fields:
            files = [part for part in parts if part["type"] != "text"]
            await client.post(client.session_url(to.session.id, "commands"), fields | {"parts": files})
        else:
            await client.post(client.session_url(to.session.id, "prompts"), fields | {"parts": parts})
        self.agreed_undos.pop(to.session.id, None)
        return to.session.id


async def _names_command(text: str, directory: str) -> bool:
    """A prompt may just as well begin with a path."""
    if not text.startswith("/"):
        return False
    word = text.split()[0]
    known = await client.post("/ui/suggestions", {"kind": "/", "q": word[1:200], "directory": directory})
    return any(each["text"] == word for each in known)
