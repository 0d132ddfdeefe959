"""Gets the agents' tools to OpenCode's sessions, without the user editing a file."""

import asyncio
import importlib
import logging
from collections.abc import Sequence
from contextlib import suppress

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from threadrail.errors import Refusal
from threadrail.history.catalog import Catalog
from threadrail.live.activity import Activity
from threadrail.model import Session
from threadrail.opencode.api.agent import Agent, Prompt, ToolServer, UpstreamError
from threadrail.opencode.link import Link
from threadrail.reports.tools import AgentTool

logger = logging.getLogger(__name__)


class McpEndpoint:
    """Loads the MCP library at the first call. It takes longer, and more memory, than all the rest of the server."""

    def __init__(self, tools: Sequence[AgentTool], catalog: Catalog) -> None:
        self._tools = tools
        self._catalog = catalog
        self._wanted, self._loaded = asyncio.Event(), asyncio.Event()
        self._handle: ASGIApp

    async def run(self) -> None:
        await self._wanted.wait()
        module = await asyncio.to_thread(importlib.import_module, "threadrail.reports.mcp_server")
        manager = await asyncio.to_thread(module.session_manager, self._tools, self._catalog)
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


class ToolProvider:
    """OpenCode knows a tool server for one directory only, and forgets it when it restarts."""

    def __init__(self, link: Link, catalog: Catalog, activity: Activity, tools: ToolServer) -> None:
        self._link = link
        self._catalog = catalog
        self._tools = tools
        self._provided: set[str] = set()
        self._working: dict[str, asyncio.Task[None]] = {}
        self._errands: set[asyncio.Task[None]] = set()
        self._activity = activity
        self._served: set[str] = set()
        link.on_change += [self._provided.clear, self._serve_running]
        activity.on_change.append(self._serve_running)

    async def before_prompt(self, agent: Agent, session: Session, _: Prompt) -> None:
        await self.provide(agent, session.directory)

    async def provide(self, agent: Agent, directory: str) -> None:
        """A prompt is worth sending even where its session cannot have the tools."""
        if directory not in self._working:
            self._working[directory] = asyncio.create_task(self._provide(agent, directory))
        await asyncio.shield(self._working[directory])

    def _serve_running(self) -> None:
        """Sessions that other clients run, and those that were running when either side restarted."""
        if not self._link.problem and (fresh := self._activity.running - self._served):
            self._errands.add(task := asyncio.create_task(self._serve(fresh)))
            task.add_done_callback(self._errands.discard)
        self._served = set() if self._link.problem else set(self._activity.running)

    async def _serve(self, session_ids: set[str]) -> None:
        with suppress(Refusal):
            sessions = (await asyncio.to_thread(self._catalog.listing)).by_id
            for directory in {sessions[key].directory for key in session_ids & sessions.keys()} - self._provided:
                if self._link.agent:
                    await self.provide(self._link.agent, directory)

    async def _provide(self, agent: Agent, directory: str) -> None:
        try:
            await agent.provide_tools(directory, self._tools, renew=directory not in self._provided)
            self._provided.add(directory)
        except UpstreamError as error:
            logger.warning("The agents' tools could not be registered: %s", error)
        finally:
            del self._working[directory]
