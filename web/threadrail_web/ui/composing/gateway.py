"""Connects the core's sender to the server, the stored attachments and the user."""

from typing import Literal

from threadrail_shared.replies import CalledOff, StartedConversation, Suggestion
from threadrail_web.core.drafts import Attached
from threadrail_web.core.sending import Destination
from threadrail_web.core.sessions import Json
from threadrail_web.ui.browser import client
from threadrail_web.ui.composing.draft_store import DraftStore
from threadrail_web.ui.shell.dialogs import Asking

FINAL_UNDO = "The undone messages will be deleted, and can then no longer be redone."


class PageGateway:
    def __init__(self, asking: Asking, drafts: DraftStore) -> None:
        self._asking = asking
        self._drafts = drafts

    async def confirm_final_undo(self, action: str) -> bool:
        return bool(await self._asking.choose("Make the undo final?", FINAL_UNDO, {"final": action}))

    async def commands_like(self, word: str, to: Destination) -> list[str]:
        query = {"kind": "/", "q": word[1:200], "directory": to.directory, "source": to.source}
        return [each["text"] for each in await client.post(list[Suggestion], "/ui/suggestions", query)]

    async def attachment_part(self, attached: Attached) -> Json:
        return await self._drafts.part(attached)

    async def call_off(self, message_id: str) -> str | None:
        reply = await client.post(CalledOff, "/ui/call-off", {"messageID": message_id})
        return reply["arrivedIn"]

    async def start(self, request: Json) -> str:
        reply = await client.post(StartedConversation, "/api/conversations", request)
        return reply["session"]["id"]

    async def follow_up(self, session_id: str, route: Literal["prompts", "commands"], request: Json) -> None:
        await client.act(client.session_url(session_id, route), request)
