"""Keeps a child's permissions within those that its parent has at the moment."""

import asyncio
from typing import NamedTuple

from threadrail.conversations.choices import Choices
from threadrail.model import ModelChoice, Session
from threadrail.opencode.api.agent import Agent, Prompt
from threadrail.opencode.storage.store import Store
from threadrail.permissions import Rule, confined
from threadrail.reports.spawn_store import SpawnStore

LOOK_BACK_MESSAGES = 20

_REPORTING = [Rule(f"threadrail_{tool}", "*", "allow") for tool in ("post_report", "read_report", "list_sessions")]


class Step(NamedTuple):
    message_id: str | None
    agent: str | None
    model: ModelChoice | None


def latest_step(store: Store, session: Session) -> Step:
    """The step that is calling a tool. The session's own agent may be unset, or already switched for the next turn."""
    with store.open(session.id) as log:
        for header in reversed(log.headers(limit=LOOK_BACK_MESSAGES, newest=True)):
            message = log.message(header)
            if message.role == "assistant":
                return Step(message.id, message.agent or session.agent, session.model or message.model)
    return Step(None, session.agent, session.model)


class Rights:
    def __init__(self, store: Store, spawns: SpawnStore, choices: Choices) -> None:
        self._store = store
        self._spawns = spawns
        self._choices = choices

    async def of_child(
        self, agent: Agent, parent: Session | None, child_agent: str | None, directory: str
    ) -> list[Rule]:
        """The rules of a child that works as that agent in that folder."""
        own = [*await self._of_agent(agent, directory, child_agent), *_REPORTING]
        if parent is None:
            return confined(own, own)
        parent_agent = (await asyncio.to_thread(latest_step, self._store, parent)).agent
        ceiling = [*await self._of_agent(agent, parent.directory, parent_agent), *await agent.session_rules(parent)]
        return confined(own, ceiling)

    async def enforce(self, agent: Agent, child: Session, prompt: Prompt) -> None:
        """Sets the rules under which the child is to take this prompt."""
        parent_id = self._spawns.parents().get(child.id, child.parent_id)
        parent = await asyncio.to_thread(self._store.find, parent_id or "")
        rules = await self.of_child(agent, parent, prompt.agent or child.agent, child.directory)
        if (await agent.session_rules(child))[-len(rules) :] != rules:
            await agent.set_session_rules(child, rules)

    async def enforce_if_spawned(self, agent: Agent, session: Session, prompt: Prompt) -> None:
        if session.id in self._spawns.parents():
            await self.enforce(agent, session, prompt)

    async def _of_agent(self, agent: Agent, directory: str, name: str | None) -> list[Rule]:
        """Without a name, those of the default agent."""
        offered = (await self._choices.recent_offer(agent, directory)).agents
        return next((each.rules for each in offered if name in (None, each.name)), [])
