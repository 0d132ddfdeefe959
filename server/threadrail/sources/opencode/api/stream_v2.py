"""The events of 2.x, with what they leave out: a running command's output, and whose tool call has a question."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress

from msgspec.structs import replace

from threadrail.domain.errors import UpstreamError
from threadrail.domain.events import CommandEnded, Delta, Event, PartEnded, UserRequest
from threadrail.sources.opencode.api import events_v2
from threadrail.sources.opencode.api.client import Client, Json
from threadrail_shared.places import segment

SHELL_POLL_SECONDS = 0.25
MAX_WAITING_EVENTS = 1000


class EventStream:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._merged: asyncio.Queue[Event | Exception] = asyncio.Queue(MAX_WAITING_EVENTS)
        self._followers: dict[str, asyncio.Task[None]] = {}  # by the ID of the call or the command
        self._calls: dict[str, tuple[str, str, str]] = {}  # the directory, the tool and the session of each running one

    async def events(self) -> AsyncGenerator[Event, None]:
        listening = asyncio.create_task(self._listen())
        try:
            while True:
                item = await self._merged.get()
                if isinstance(item, Exception):
                    raise item
                yield item
        finally:
            for task in (listening, *self._followers.values()):
                task.cancel()

    async def _listen(self) -> None:
        try:
            async for raw in self._client.events("/api/event"):
                self._note_beginning(raw)
                for event in events_v2.translate(raw):
                    self._note_end(event)
                    await self._merged.put(self._with_session(event))
        except Exception as error:
            await self._merged.put(error)

    def _note_beginning(self, raw: Json) -> None:
        data, directory = raw.get("data", {}), raw.get("location", {}).get("directory", "")
        if raw["type"] == "session.tool.input.started":
            self._calls[data["id"]] = directory, data["name"], data["sessionID"]
        elif raw["type"] == "session.tool.progress" and "shellID" in data["metadata"]:
            part = Delta(data["sessionID"], data["assistantMessageID"], data["id"], "output")
            self._follow(directory, data["metadata"]["shellID"], part)
        elif raw["type"] == "session.shell.started":
            shell, message_id = data["shell"], raw["id"].replace("evt_", "msg_", 1)
            self._follow(shell["cwd"], shell["id"], Delta(data["sessionID"], message_id, shell["id"], "output"))

    def _note_end(self, event: Event) -> None:
        match event:
            case PartEnded(key=key) | CommandEnded(command_id=key):
                self._calls.pop(key, None)
                if key in self._followers:
                    self._followers.pop(key).cancel()

    def _with_session(self, event: Event) -> Event:
        """Gives a tool server's question to the latest session that has called that server."""
        if isinstance(event, UserRequest) and event.session_id == events_v2.NO_SESSION:
            for directory, tool, session_id in reversed(self._calls.values()):
                if directory == event.directory and (tool == "execute" or tool.startswith(event.asker)):
                    return replace(event, session_id=session_id)
        return event

    def _follow(self, directory: str, shell_id: str, part: Delta) -> None:
        if part.key not in self._followers:
            self._followers[part.key] = asyncio.create_task(self._poll_output(directory, shell_id, part))

    async def _poll_output(self, directory: str, shell_id: str, part: Delta) -> None:
        query: Json = {"location[directory]": directory, "cursor": 0}
        with suppress(UpstreamError):
            while True:
                await asyncio.sleep(SHELL_POLL_SECONDS)
                page = (await self._client.call("GET", f"/api/shell/{segment(shell_id)}/output", params=query))["data"]
                query["cursor"] = page["cursor"]
                if page["output"]:
                    await self._merged.put(replace(part, text=page["output"]))
