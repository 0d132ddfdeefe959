"""Decides whether a session may be written to through the connected server."""

import asyncio
import time

from threadrail.errors import Refusal
from threadrail.live.activity import Activity
from threadrail.model import Session
from threadrail.opencode import processes
from threadrail.opencode.api.agent import Agent
from threadrail.opencode.link import Link
from threadrail.opencode.storage.store import Store

BETWEEN_STEPS_SECONDS = 3
LOOK_BACK_MESSAGES = 8
OTHER_TABLES = "This session is kept in tables that {} does not write, so it can only be watched."
RUN_ELSEWHERE = "Another OpenCode process is running this session, so it can only be watched until that run ends."


class Ownership:
    def __init__(self, store: Store, link: Link, activity: Activity) -> None:
        self._store = store
        self._link = link
        self._activity = activity

    async def writable(self, session_id: str) -> tuple[Agent, Session]:
        session = await asyncio.to_thread(self._store.session, session_id)
        agent = await self._link.ready()
        if reason := await self.watch_only(agent, session):
            raise Refusal("conflict", reason)
        return agent, session

    async def watch_only(self, agent: Agent, session: Session) -> str | None:
        if not agent.writes(session):
            return OTHER_TABLES.format(agent.name)
        return RUN_ELSEWHERE if await self.runs_elsewhere(session) else None

    async def runs_elsewhere(self, session: Session) -> bool:
        if self._activity.is_busy(session.id):
            return False
        since = await asyncio.to_thread(self.unfinished_since, session.id)
        if since is None or since <= self._activity.last_ended(session.id) * 1000:
            return False
        elsewhere = await asyncio.to_thread(
            processes.another_could_be_running, self._store.path, since, self._link.process
        )
        return elsewhere and not self._activity.is_busy(session.id)

    def unfinished_since(self, session_id: str) -> int | None:
        """When the step began that the database shows as still going on. A crash leaves the same picture."""
        with self._store.open(session_id) as log:
            for age, header in enumerate(reversed(log.headers(limit=LOOK_BACK_MESSAGES, newest=True))):
                message = log.message(header)
                goes_on = message.role == "user" or any(not tool.by_user for tool in message.tools)
                if age == 0 and goes_on and time.time() - message.created / 1000 < BETWEEN_STEPS_SECONDS:
                    return message.created
                if message.role == "assistant":
                    return None if message.finished else message.created
        return None
