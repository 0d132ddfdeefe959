"""Connects to an OpenCode server, and makes sure that it serves the database that we read."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any

import psutil

from threadrail.domain.driver import CanDelete, Connector, Driver
from threadrail.domain.errors import Refusal, UpstreamError
from threadrail.domain.model import Session
from threadrail.domain.prompts import NewSession, Prompt
from threadrail.sources.opencode import processes
from threadrail.sources.opencode.api import plugin
from threadrail.sources.opencode.history import OpenCodeHistory
from threadrail.sources.opencode.servers import ServerSupply

OTHER_DATABASE = "The OpenCode server uses another database than the one shown here, so sessions can only be read."


class OpenCodeConnector(Connector):
    def __init__(self, supply: ServerSupply, history: OpenCodeHistory) -> None:
        self._supply = supply
        self._history = history
        self._process: psutil.Process | None = None

    @property
    def owns_process(self) -> bool:
        return self._supply.owns_process

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Driver]:
        address = await self._supply.address()
        # The HTTP client takes long to import, which need not delay the first page.
        await asyncio.to_thread(importlib.import_module, "threadrail.sources.opencode.api.connect")
        from threadrail.sources.opencode.api.connect import connect

        try:
            driver = await connect(*address)
        except UpstreamError as error:
            if error.status == 401:
                raise Refusal("upstream", "OpenCode refuses the password. Set OPENCODE_PASSWORD.") from None
            raise
        async with aclosing(driver):
            self._process = await asyncio.to_thread(processes.server_process, address.url, driver.process_id)
            yield driver

    async def mismatch(self, driver: Driver) -> str | None:
        """Looks at the server's open files. Equal contents would prove nothing, since a copy has them too."""
        if self._process and processes.LISTS_ALL_OPEN_FILES:
            is_same = await asyncio.to_thread(processes.has_open, self._process, self._history.path)
        else:
            is_same = await self._writes_to_our_file(driver)
        return None if is_same else OTHER_DATABASE

    def could_run_elsewhere(self, session: Session, since_ms: int) -> bool:
        return processes.another_could_be_running(self._history.path, since_ms, self._process)

    def take_caller(self, meta: Mapping[str, Any], headers: Mapping[str, str], arguments: dict[str, Any]) -> str | None:
        return plugin.take_caller(meta, headers, arguments)

    async def release(self) -> None:
        await self._supply.release()
        self._history.close()

    async def _writes_to_our_file(self, driver: Driver) -> bool:
        """Makes a session and looks for it, for a server whose process is out of sight."""
        assert isinstance(driver, CanDelete)
        new = NewSession(directory=str(self._history.path.parent), title="Threadrail’s connection check")
        session_id = await driver.create(driver.new_session_id(), new, Prompt(parts=()))
        try:
            return await asyncio.to_thread(self._history.find, session_id) is not None
        finally:
            await driver.delete(session_id)
