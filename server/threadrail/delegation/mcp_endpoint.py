"""The address at which agents call our tools."""

import asyncio
import importlib
from collections.abc import Sequence

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from threadrail.delegation.tools import AgentTool
from threadrail.history.catalog import Catalog
from threadrail.live.connections import Connections


class McpEndpoint:
    """Loads the MCP library at the first call. It takes longer, and more memory, than all the rest of the server."""

    def __init__(self, tools: Sequence[AgentTool], catalog: Catalog, connections: Connections) -> None:
        self._tools = tools
        self._catalog = catalog
        self._connections = connections
        self._wanted, self._loaded = asyncio.Event(), asyncio.Event()
        self._handle: ASGIApp

    async def run(self) -> None:
        await self._wanted.wait()
        module = await asyncio.to_thread(importlib.import_module, "threadrail.delegation.mcp_server")
        manager = await asyncio.to_thread(module.session_manager, self._tools, self._catalog, self._connections)
        async with manager.run():
            self._handle = manager.handle_request
            self._loaded.set()
            try:
                await asyncio.Future()
            finally:
                self._loaded.clear()  # calls wait for the restart

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":  # there is nothing to stream, and no session to end
            return await Response(status_code=405, headers={"allow": "POST"})(scope, receive, send)
        self._wanted.set()
        await self._loaded.wait()
        return await self._handle(scope, receive, send)
