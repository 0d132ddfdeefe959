"""Keeps one connection to each source's program, and lets nothing be sent through one that is not ready."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any

from threadrail.domain.driver import Connector, Driver, capabilities_of
from threadrail.domain.errors import NoDriver, Refusal, UpstreamError
from threadrail.domain.events import Event
from threadrail.domain.history import History
from threadrail.domain.settings import READ_ONLY
from threadrail.history.histories import Histories
from threadrail_shared.replies import ConnectionState, SourceDetails, SourceStates

READY_SECONDS = 6
RETRY_SECONDS = (0.2, 0.5, 1, 2)
ABSENT_RETRY_SECONDS = 10

logger = logging.getLogger(__name__)


@dataclass
class Listeners:
    on_change: list[Callable[[], None]] = field(default_factory=list)
    # Each gets the source's name. Events wait until these have read the state.
    on_connect: list[Callable[[str, Driver], Awaitable[None]]] = field(default_factory=list)
    on_event: list[Callable[[Event], None]] = field(default_factory=list)


class Connection:
    def __init__(self, history: History, connector: Connector | None, listeners: Listeners, read_only: bool) -> None:
        self.source, self.label = history.name, history.label
        self.connector = connector
        self.state: ConnectionState = "connecting"
        self.problem: str | None = f"Connecting to {self.label}…"  # why nothing can be sent
        self.driver: Driver | None = None
        self._listeners = listeners
        self._read_only = read_only
        self._decided = asyncio.Event()

    @property
    def usable_driver(self) -> Driver | None:
        """The driver, while prompts may be sent through it."""
        return None if self.problem else self.driver

    def details(self) -> SourceDetails:
        capabilities = capabilities_of(self.driver) if self.driver else []
        return SourceDetails(state=self.state, problem=self.problem, capabilities=capabilities)

    async def ready(self) -> Driver:
        """Waits a moment for a usable driver, and refuses with the cause if there is none."""
        with suppress(TimeoutError):
            async with asyncio.timeout(READY_SECONDS):
                await self._decided.wait()
        if self.usable_driver is None:
            raise Refusal("upstream" if self.connector else "conflict", self.problem or "")
        return self.usable_driver

    async def run(self) -> None:
        if self.connector is None:
            self._set("absent", f"Sessions of {self.label} can only be read.")
            return
        try:
            await self._keep_connected(self.connector)
        except Exception:
            failure = f"The connection to {self.label} failed. Threadrail’s output shows where. Trying again…"
            self._set("connecting", failure)
            raise

    async def _keep_connected(self, connector: Connector) -> None:
        failures = 0
        while True:
            problem = f"Connecting to {self.label}…"
            try:
                await self._serve(connector)
            except NoDriver as refusal:
                self._set("absent", refusal.message)
                await asyncio.sleep(ABSENT_RETRY_SECONDS)
                continue
            except UpstreamError as error:
                if error.status:
                    problem = f"{self.label}’s address answers with status {error.status}. Trying again…"
            except Refusal as refusal:
                problem = refusal.message
            if self.state == "connected":
                failures = 0
            else:
                failures = min(failures + 1, len(RETRY_SECONDS) - 1)
            self._set("connecting", problem)
            await asyncio.sleep(RETRY_SECONDS[failures])

    async def _serve(self, connector: Connector) -> None:
        async with connector.connect() as driver, aclosing(driver.events()) as events:
            await anext(events)
            mismatch = None
            if not self._read_only:  # finding out may take a write
                mismatch = await connector.mismatch(driver)
            if mismatch is None:
                for prepare in self._listeners.on_connect:
                    await prepare(self.source, driver)
            self._set("connected", READ_ONLY if self._read_only else mismatch, driver)
            async for event in events:
                if mismatch is None:
                    self._tell(event)

    def _set(self, state: ConnectionState, problem: str | None, driver: Driver | None = None) -> None:
        self.state, self.problem, self.driver = state, problem, driver
        if state == "connecting":
            self._decided.clear()
        else:
            self._decided.set()
        for listener in self._listeners.on_change:
            listener()

    def _tell(self, event: Event) -> None:
        for listener in self._listeners.on_event:
            try:
                listener(event)
            except Exception:  # events are only hints, and one is not worth the connection
                logger.exception("An event from %s could not be applied.", self.label)


class Connections(Listeners):
    """Finds the connection of a session or a source. Its listeners hear of all of them."""

    def __init__(self, histories: Histories, connectors: Mapping[str, Connector], *, read_only: bool) -> None:
        """A source without a connector can only be read."""
        super().__init__()
        self._histories = histories
        self._by_source = {
            history.name: Connection(history, connectors.get(history.name), self, read_only) for history in histories
        }
        self.default = self._by_source[histories.default.name]

    def __iter__(self) -> Iterator[Connection]:
        return iter(self._by_source.values())

    def of(self, session_id: str) -> Connection:
        return self._by_source[self._histories.of(session_id).name]

    def named(self, source: str | None) -> Connection:
        """Gives the default source's for None."""
        if source is None:
            return self.default
        if source not in self._by_source:
            raise Refusal("invalid", f"source must be one of: {', '.join(self._by_source)}")
        return self._by_source[source]

    def states(self) -> SourceStates:
        return {"sources": {each.source: each.details() for each in self}}

    def take_caller(self, meta: Mapping[str, Any], headers: Mapping[str, str], arguments: dict[str, Any]) -> str | None:
        """Gives the session that calls one of our tools. A source can vouch only for sessions of its own."""
        for connection in self:
            caller = connection.connector and connection.connector.take_caller(meta, headers, arguments)
            if caller and self.of(caller) is connection:
                return caller
        return None

    async def release(self) -> None:
        await asyncio.gather(*(each.connector.release() for each in self if each.connector))
