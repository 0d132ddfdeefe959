"""Decides whether a session may be written to through its source's connection."""

import asyncio
import time

from threadrail.domain.driver import Driver
from threadrail.domain.errors import Refusal
from threadrail.domain.model import Session
from threadrail.history.histories import Histories
from threadrail.live.activity import Activity
from threadrail.live.connections import Connections

BETWEEN_STEPS_SECONDS = 3
LOOK_BACK_MESSAGES = 8
RUN_ELSEWHERE = "Another {} process is running this session, so it can only be watched until that run ends."


class Ownership:
    def __init__(self, histories: Histories, connections: Connections, activity: Activity) -> None:
        self._histories = histories
        self._connections = connections
        self._activity = activity

    async def writable(self, session_id: str) -> tuple[Driver, Session]:
        session = await asyncio.to_thread(self._histories.session, session_id)
        driver = await self._connections.of(session_id).ready()
        reason = await self.watch_only(driver, session)
        if reason:
            raise Refusal("conflict", reason)
        return driver, session

    async def watch_only(self, driver: Driver, session: Session) -> str | None:
        """Gives the reason why the session can only be watched, if there is one."""
        reason = driver.cannot_write(session)
        if reason is None and await self.runs_elsewhere(session):
            return RUN_ELSEWHERE.format(driver.label)
        return reason

    async def runs_elsewhere(self, session: Session) -> bool:
        connector = self._connections.of(session.id).connector
        if connector is None or self._activity.is_busy(session.id):
            return False
        since = await asyncio.to_thread(self.unfinished_since, session.id)
        if since is None or since <= self._activity.last_ended(session.id) * 1000:
            return False
        elsewhere = await asyncio.to_thread(connector.could_run_elsewhere, session, since)
        return elsewhere and not self._activity.is_busy(session.id)

    def unfinished_since(self, session_id: str) -> int | None:
        """When the step began that the database shows as still going on. A crash leaves the same picture."""
        with self._histories.open(session_id) as log:
            for age, header in enumerate(reversed(log.headers(limit=LOOK_BACK_MESSAGES, newest=True))):
                message = log.message(header)
                goes_on = message.role == "user" or any(not tool.by_user for tool in message.tools)
                if age == 0 and goes_on and time.time() - message.created / 1000 < BETWEEN_STEPS_SECONDS:
                    return message.created
                if message.role == "assistant":
                    return None if message.finished else message.created
        return None
