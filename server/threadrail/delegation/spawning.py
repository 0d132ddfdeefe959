"""Starts child sessions."""

import asyncio
import secrets
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from threadrail.checkouts import worktrees
from threadrail.conversations.failures import PromptFailure, invalid
from threadrail.conversations.offers import Offers
from threadrail.conversations.requests import fingerprint
from threadrail.conversations.service import Conversations, Order
from threadrail.delegation.rights import Rights, latest_step
from threadrail.delegation.spawn_store import Plan, Spawn, SpawnStore
from threadrail.domain.driver import Driver
from threadrail.domain.errors import Refusal
from threadrail.domain.model import ModelChoice, Session
from threadrail.domain.prompts import NewSession, Prompt
from threadrail.domain.report import INLINE_UNITS
from threadrail.domain.wire import Camel
from threadrail.history.catalog import Catalog, Listing
from threadrail.history.histories import Histories
from threadrail.live.activity import Activity
from threadrail.live.connections import Connections

MAX_LIVE_CHILDREN = 8
MAX_DEPTH = 3
REPEAT_SECONDS = 60
TITLE_CHARS = 60

INSTRUCTIONS = f"""

---
Another session started you, and sees nothing of this conversation. When you are done, or cannot go on, call \
threadrail_post_report with your findings. If the summary is over {INLINE_UNITS} characters, give an abstract too: \
your parent reads that first."""

Task = Annotated[str, Meta(pattern=r"\S", max_length=200_000)]


class SpawnRequest(Camel):
    prompt: Annotated[Task, Meta(description="The whole task. The child sees nothing of your conversation.")]
    title: Annotated[str, Meta(max_length=200)] | None = None
    agent: (
        Annotated[str, Meta(max_length=256, description="Default: yours. It never has more rights than you.")] | None
    ) = None
    model: Annotated[str, Meta(max_length=256, description="As provider/model. Default: yours.")] | None = None
    isolation: Annotated[
        Literal["shared", "worktree"], Meta(description="worktree: a git branch and folder of its own, from HEAD.")
    ] = "shared"


class Spawned(Camel):
    thread_id: str
    title: str
    directory: str


class Spawner:
    def __init__(
        self,
        histories: Histories,
        catalog: Catalog,
        spawns: SpawnStore,
        connections: Connections,
        activity: Activity,
        offers: Offers,
        conversations: Conversations,
        rights: Rights,
        worktree_folder: Path,
    ) -> None:
        self._histories = histories
        self._catalog = catalog
        self._spawns = spawns
        self._connections = connections
        self._activity = activity
        self._offers = offers
        self._conversations = conversations
        self._rights = rights
        self._worktree_folder = worktree_folder
        self._admitting = asyncio.Lock()

    async def spawn(self, parent: Session, request: SpawnRequest) -> Spawned:
        driver, digest = await self._connections.of(parent.id).ready(), fingerprint(request)
        async with self._admitting:
            spawn = await asyncio.to_thread(self._spawns.repeated, parent.id, digest, REPEAT_SECONDS)
            if spawn is None:
                spawn = await self._prepare(driver, parent, request, digest)
                await asyncio.to_thread(self._spawns.add, spawn)
        child = await asyncio.to_thread(self._histories.session, await self.start(spawn))
        return Spawned(child.id, child.title, child.directory)

    async def instruct(self, parent: Session, child: Session, text: str) -> None:
        key, prompt = f"message:{secrets.token_hex(12)}", Prompt(parts=[text])
        async with self._admitting:
            await asyncio.to_thread(self._check_room, await asyncio.to_thread(self._catalog.listing), parent, child.id)
            if child.id not in self._spawns.parents():  # a spawned child's rights are set before every prompt
                await self._rights.enforce(await self._connections.of(child.id).ready(), child, prompt)
            await self._conversations.send(Order(key, key, child.id, prompt, self._spawns.expect_report))

    async def start(self, spawn: Spawn) -> str:
        """Sends a child's first prompt. This also finishes a spawn that a crash cut short."""
        plan = spawn.plan
        if plan is None:
            return spawn.child_id or ""
        prompt = Prompt(parts=[plan.text], agent=plan.agent, model=plan.model)
        order = Order(spawn.key, spawn.fingerprint, plan.session, prompt, partial(self._spawns.link, spawn))
        try:
            operation = await self._conversations.send(order)
        except PromptFailure as failure:
            if not failure.is_temporary:
                await asyncio.to_thread(self._abandon, spawn)
            raise
        await asyncio.to_thread(self._spawns.admitted, spawn)
        return operation.session_id

    def _abandon(self, spawn: Spawn) -> None:
        self._spawns.abandon(spawn)
        if spawn.worktree:
            with suppress(Refusal):
                worktrees.remove_unused(spawn.worktree)

    async def _prepare(self, driver: Driver, parent: Session, request: SpawnRequest, digest: str) -> Spawn:
        listing = await asyncio.to_thread(self._catalog.listing)
        if len(listing.ancestors(parent.id)) >= MAX_DEPTH:
            raise Refusal("conflict", f"Sessions nest at most {MAX_DEPTH} deep. Do this work yourself.")
        await asyncio.to_thread(self._check_room, listing, parent, None)
        origin, own_agent, model = await asyncio.to_thread(latest_step, self._histories, parent)
        if request.model:
            provider, _, name = request.model.strip().partition("/")
            model = ModelChoice(provider, name)
        child_agent = request.agent or own_agent
        prompt = Prompt(parts=(), agent=child_agent, model=model)
        faults = await self._offers.faults(driver, parent.directory, prompt)
        if faults:
            raise invalid(faults)

        rules = await self._rights.of_child(driver, parent, child_agent, parent.directory)
        worktree = None
        if request.isolation == "worktree":
            worktree = await asyncio.to_thread(worktrees.create, parent.directory, self._worktree_folder)
        session = NewSession(
            directory=worktree.directory if worktree else parent.directory,
            title=(request.title or "").strip() or " ".join(request.prompt.split())[:TITLE_CHARS],
            parent_id=None if worktree else parent.stored_id,  # a native child cannot have a directory of its own
            rules=rules,
            source=parent.source,
        )
        plan = Plan(session, request.prompt + INSTRUCTIONS, child_agent, model)
        return Spawn(f"spawn:{secrets.token_hex(12)}", digest, parent.id, origin, None, plan, worktree)

    def _check_room(self, listing: Listing, parent: Session, child_id: str | None) -> None:
        owing = (spawn for spawn in self._spawns.at_work() if spawn.parent_id == parent.id and spawn.owes_report)
        live = {spawn.child_id or spawn.key for spawn in owing}
        live |= {child.id for child in listing.children(parent.id) if self._activity.is_busy(child.id)}
        if child_id not in live and len(live) >= MAX_LIVE_CHILDREN:
            raise Refusal(
                "conflict", f"You have {MAX_LIVE_CHILDREN} live children already. Wait for a report, or stop one."
            )
