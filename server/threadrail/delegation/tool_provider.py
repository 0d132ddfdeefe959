"""Gets the agents' tools to every session, without the user editing a file."""

import asyncio
import logging
from contextlib import suppress
from weakref import WeakKeyDictionary

from threadrail.domain.driver import Driver, ToolServer
from threadrail.domain.errors import Refusal, UpstreamError
from threadrail.domain.model import Session
from threadrail.domain.prompts import Prompt
from threadrail.history.catalog import Catalog
from threadrail.live.activity import Activity
from threadrail.live.connections import Connections

logger = logging.getLogger(__name__)


class ToolProvider:
    """A program knows a tool server for one directory only, and forgets it when it restarts."""

    def __init__(self, connections: Connections, catalog: Catalog, activity: Activity, tools: ToolServer) -> None:
        self._connections = connections
        self._catalog = catalog
        self._activity = activity
        self._tools = tools
        self._provided: WeakKeyDictionary[Driver, set[str]] = WeakKeyDictionary()  # the directories
        self._working: dict[tuple[Driver, str], asyncio.Task[None]] = {}
        self._served: set[str] = set()  # running sessions
        self._jobs: set[asyncio.Task[None]] = set()
        connections.on_change.append(self._serve_running)
        activity.on_change.append(self._serve_running)

    async def before_prompt(self, driver: Driver, session: Session, _: Prompt) -> None:
        await self._provide_once(driver, session.directory)

    async def _provide_once(self, driver: Driver, directory: str) -> None:
        """Shares the work with any other caller for that directory."""
        if (driver, directory) not in self._working:
            self._working[driver, directory] = asyncio.create_task(self._provide(driver, directory))
        await asyncio.shield(self._working[driver, directory])

    def _serve_running(self) -> None:
        """Provides for sessions that other clients run, and for those that were running when either side restarted."""
        reachable = {each for each in self._activity.running if self._connections.of(each).usable_driver}
        fresh, self._served = reachable - self._served, reachable
        if fresh:
            job = asyncio.create_task(self._serve(fresh))
            self._jobs.add(job)
            job.add_done_callback(self._jobs.discard)

    async def _serve(self, session_ids: set[str]) -> None:
        with suppress(Refusal):
            sessions = (await asyncio.to_thread(self._catalog.listing)).by_id
            for session_id in session_ids & sessions.keys():
                driver, directory = self._connections.of(session_id).usable_driver, sessions[session_id].directory
                if driver and directory not in self._provided.get(driver, ()):
                    await self._provide_once(driver, directory)

    async def _provide(self, driver: Driver, directory: str) -> None:
        provided = self._provided.setdefault(driver, set())
        try:
            await driver.provide_tools(directory, self._tools, renew=directory not in provided)
            provided.add(directory)
        except UpstreamError as error:  # a prompt is worth sending even where its session cannot have the tools
            logger.warning("The agents' tools could not be registered: %s", error.message)
        finally:
            del self._working[driver, directory]
