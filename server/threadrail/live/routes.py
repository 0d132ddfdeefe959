"""The one WebSocket of each tab."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import msgspec
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from threadrail.domain.wire import Identifier, Wire
from threadrail.live.hub import Hub, Tab
from threadrail_shared.replies import Hello


class Watch(Wire, tag_field="type", tag="watch"):
    session_id: Identifier | None


def live_route(hub: Hub, build: Callable[[], str]) -> WebSocketRoute:
    async def speak(socket: WebSocket, tab: Tab) -> None:
        with suppress(WebSocketDisconnect):
            async for message in tab.outgoing():
                await socket.send_text(msgspec.json.encode(message).decode())

    async def serve(socket: WebSocket) -> None:
        hello = Hello(build=await asyncio.to_thread(build))
        await socket.accept()
        tab = hub.join()
        tab.post("hello", hello)
        try:
            async with asyncio.TaskGroup() as group:  # a failure to speak ends the socket, and the tab connects again
                speaking = group.create_task(speak(socket, tab))
                with suppress(msgspec.DecodeError, KeyError):  # the latter for a binary frame
                    async for text in socket.iter_text():
                        hub.watch(tab, msgspec.json.decode(text, type=Watch).session_id)
                speaking.cancel()
        finally:
            hub.tabs.discard(tab)

    return WebSocketRoute("/ui/live", serve)
