"""Keeps a child's permissions within those that its parent has at the moment."""

import asyncio
from typing import NamedTuple

from threadrail.conversations.offers import Offers
from threadrail.delegation.permissions import confined
from threadrail.delegation.spawn_store import SpawnStore
from threadrail.domain.driver import TOOL_SERVER_NAME, Driver
from threadrail.domain.model import ModelChoice, Session
from threadrail.domain.prompts import Prompt, Rule
from threadrail.history.histories import Histories

LOOK_BACK_MESSAGES = 20

_REPORTING = [
    Rule(f"{TOOL_SERVER_NAME}_{tool}", "*", "allow") for tool in ("post_report", "read_report", "list_sessions")
]


class Step(NamedTuple):
    message_id: str | None
    agent: str | None
    model: ModelChoice | None


def latest_step(histories: Histories, session: Session) -> Step:
    """The step that is calling a tool. The session's own agent may be unset, or already switched for the next turn."""
    with histories.open(session.id) as log:
        for header in reversed(log.headers(limit=LOOK_BACK_MESSAGES, newest=True)):
            message = log.message(header)
            if message.role == "assistant":
                return Step(message.id, message.agent or session.agent, session.model or message.model)
    return Step(None, session.agent, session.model)


class Rights:
    def __init__(self, histories: Histories, spawns: SpawnStore, offers: Offers) -> None:
        self._histories = histories
        self._spawns = spawns
        self._offers = offers

    async def of_child(
        self, driver: Driver, parent: Session | None, child_agent: str | None, directory: str
    ) -> list[Rule]:
        """The rules of a child that works as that agent in that folder."""
        own = [*await self._of_agent(driver, directory, child_agent), *_REPORTING]
        if parent is None:
            return confined(own, own)
        parent_agent = (await asyncio.to_thread(latest_step, self._histories, parent)).agent
        ceiling = [*await self._of_agent(driver, parent.directory, parent_agent), *await driver.session_rules(parent)]
        return confined(own, ceiling)

    async def enforce(self, driver: Driver, child: Session, prompt: Prompt) -> None:
        """Sets the rules under which the child is to take this prompt."""
        parent_id = self._spawns.parents().get(child.id, child.parent_id)
        parent = await asyncio.to_thread(self._histories.find, parent_id or "")
        rules = await self.of_child(driver, parent, prompt.agent or child.agent, child.directory)
        if (await driver.session_rules(child))[-len(rules) :] != rules:
            await driver.set_session_rules(child, rules)

    async def enforce_if_spawned(self, driver: Driver, session: Session, prompt: Prompt) -> None:
        if session.id in self._spawns.parents():
            await self.enforce(driver, session, prompt)

    async def _of_agent(self, driver: Driver, directory: str, name: str | None) -> list[Rule]:
        """Gives an agent's rules, or the default agent's without a name."""
        offered = (await self._offers.recent_offer(driver, directory)).agents
        return next((each.rules for each in offered if name in (None, each.name)), [])
