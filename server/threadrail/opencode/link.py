"""Keeps one connection to OpenCode, and lets nothing write through it until it is known to serve our database."""

import asyncio
import importlib
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Literal

import psutil

from threadrail.errors import Refusal
from threadrail.opencode import processes
from threadrail.opencode.api.agent import Agent, Event, NewSession, Prompt, UpstreamError
from threadrail.opencode.identifiers import new_session_id
from threadrail.opencode.releases import NoServer
from threadrail.opencode.sources import Address, Source
from threadrail.opencode.storage.store import Store

READY_SECONDS = 6
RETRY_SECONDS = (0.2, 0.5, 1, 2)
ABSENT_RETRY_SECONDS = 10
CONNECTING = "Connecting to OpenCode…"
OTHER_STORE = "The OpenCode server uses another database than the one shown here, so sessions can only be read."

State = Literal["connected", "connecting", "absent"]

logger = logging.getLogger(__name__)


class Link:
    def __init__(self, source: Source, store: Store, *, read_only: bool) -> None:
        self.state: State = "connecting"
        self.problem: str | None = CONNECTING  # why nothing can be sent
        self.agent: Agent | None = None
        self.process: psutil.Process | None = None
        self.on_change: list[Callable[[], None]] = []
        self.on_connect: list[Callable[[Agent], Awaitable[None]]] = []  # events wait until these have read the state
        self.on_event: list[Callable[[Event], None]] = []
        self._source = source
        self._store = store
        self._read_only = read_only
        self._decided = asyncio.Event()

    async def ready(self) -> Agent:
        """An agent that may be written through."""
        with suppress(TimeoutError):
            async with asyncio.timeout(READY_SECONDS):
                await self._decided.wait()
        if self.agent is None or self.problem:
            raise Refusal("upstream", self.problem or "")
        return self.agent

    async def run(self) -> None:
        failures = 0
        try:
            while True:
                try:
                    await self._serve(await self._source.address())
                except NoServer as reason:
                    self._set("absent", str(reason))
                    await asyncio.sleep(ABSENT_RETRY_SECONDS)
                    continue
                except UpstreamError as error:
                    problem = CONNECTING
                    if error.status == 401:
                        problem = "OpenCode refuses the password. Set OPENCODE_PASSWORD."
                    elif error.status:
                        problem = f"OpenCode’s address answers with {error}. Trying again…"
                except Refusal as refusal:
                    problem = refusal.message
                failures = 0 if self.state == "connected" else min(failures + 1, len(RETRY_SECONDS) - 1)
                self._set("connecting", problem)
                await asyncio.sleep(RETRY_SECONDS[failures])
        except Exception:
            self._set("connecting", "The connection to OpenCode failed. Threadrail’s output shows where. Trying again…")
            raise

    def _set(self, state: State, problem: str | None, agent: Agent | None = None) -> None:
        self.state, self.problem, self.agent = state, problem, agent
        (self._decided.clear if state == "connecting" else self._decided.set)()
        for listener in self.on_change:
            listener()

    async def _serve(self, address: Address) -> None:
        # The HTTP client takes long to import, which need not delay the first page.
        await asyncio.to_thread(importlib.import_module, "threadrail.opencode.api.connect")
        from threadrail.opencode.api.connect import connect

        agent = await connect(*address)
        try:
            self.process = await asyncio.to_thread(processes.server_process, address.url, agent.process_id)
            async with aclosing(agent.events()) as events:
                await anext(events)
                problem: str | None
                if self._read_only:
                    problem = "Threadrail was started with --read-only."
                else:
                    problem = None if await self._same_store(agent) else OTHER_STORE
                for prepare in self.on_connect if problem != OTHER_STORE else ():
                    await prepare(agent)
                self._set("connected", problem, agent)
                async for event in events:
                    if problem != OTHER_STORE:
                        self._tell(event)
        finally:
            await agent.close()

    def _tell(self, event: Event) -> None:
        for listener in self.on_event:
            try:
                listener(event)
            except Exception:  # events are only hints, and one is not worth the connection
                logger.exception("An event from OpenCode could not be applied.")

    async def _same_store(self, agent: Agent) -> bool:
        """Equal contents prove nothing, since a copy has them too."""
        if self.process and processes.LISTS_ALL_OPEN_FILES:
            return await asyncio.to_thread(processes.has_open, self.process, self._store.path)
        # The server's process is out of sight: see whether a session that it makes turns up in our file.
        new = NewSession(directory=str(self._store.path.parent), title="Threadrail’s connection check")
        session_id = await agent.create(new_session_id(), new, Prompt(parts=()))
        try:
            return await asyncio.to_thread(self._store.find, session_id) is not None
        finally:
            await agent.delete(session_id)
