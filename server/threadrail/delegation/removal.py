"""Deletes sessions and discards worktrees, without stranding or destroying work."""

import asyncio
from typing import NamedTuple

from threadrail.checkouts import worktrees
from threadrail.checkouts.bin import Bin, BinEntry
from threadrail.checkouts.changes import ChangeStore
from threadrail.checkouts.worktrees import Worktree
from threadrail.conversations.held import HeldPrompts
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.runs import Runs
from threadrail.conversations.states import RunStates
from threadrail.delegation.spawn_store import SpawnStore
from threadrail.domain.driver import CanDelete, unsupported
from threadrail.domain.errors import Refusal
from threadrail.domain.model import Session
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.reports.store import ReportStore


class DeletionPlan(NamedTuple):
    sessions: list[Session]  # the session, then the descendants that go with it
    running: list[Session]
    worktree: Worktree | None
    reports: int
    survivors: list[Session]  # children in worktrees of their own


class Removal:
    def __init__(
        self,
        histories: Histories,
        catalog: Catalog,
        ownership: Ownership,
        states: RunStates,
        runs: Runs,
        spawns: SpawnStore,
        reports: ReportStore,
        held: HeldPrompts,
        changes: ChangeStore,
        bin_: Bin,
    ) -> None:
        self._histories = histories
        self._catalog = catalog
        self._ownership = ownership
        self._states = states
        self._runs = runs
        self._spawns = spawns
        self._reports = reports
        self._held = held
        self._changes = changes
        self._bin = bin_

    def worktree_of(self, session_id: str) -> Worktree | None:
        spawn = self._spawns.of_child(session_id)
        return spawn.worktree if spawn and spawn.worktree and spawn.worktree.exists else None

    def require_worktree(self, session_id: str) -> Worktree:
        worktree = self.worktree_of(session_id)
        if worktree is None:
            raise Refusal("not_found", "This session has no worktree.")
        return worktree

    async def check_nobody_works_in(self, worktree: Worktree) -> None:
        for session in (await asyncio.to_thread(self._catalog.listing)).newest_first:
            if worktree.holds(session.directory):
                at_rest = await self._states.comes_to_rest(session.id)
                if not at_rest or await self._ownership.runs_elsewhere(session):
                    raise Refusal(
                        "conflict", f"“{session.title[:100]}” is still working in that worktree. Stop it first."
                    )

    async def discard(self, session_id: str, worktree: Worktree) -> BinEntry:
        """Moves the worktree to the bin, whole. Nothing is committed."""
        await self.check_nobody_works_in(worktree)
        return await asyncio.to_thread(self._move_to_bin, session_id, worktree)

    def plan_deletion(self, session_id: str) -> DeletionPlan:
        listing = self._catalog.listing()
        going, survivors = {session_id: self._histories.session(session_id)}, []
        for child, _ in listing.descendants(session_id):
            if child.parent_id in going and self._histories.session(child.id).parent_id:  # its source knows of that tie
                going[child.id] = child
            elif child.parent_id in going:
                survivors.append(child)
        sessions = list(going.values())
        running = [session for session in sessions if self._states.is_busy(session.id)]
        reports = sum(len(self._reports.headings(session.id)) for session in sessions)
        return DeletionPlan(sessions, running, self.worktree_of(session_id), reports, survivors)

    async def delete(self, session_id: str) -> tuple[list[str], BinEntry | None]:
        """Gives the sessions that are gone, and the entry in the bin of the session's worktree."""
        driver, session = await self._ownership.writable(session_id)
        if not isinstance(driver, CanDelete):
            raise unsupported(driver, "delete a session")
        plan = await asyncio.to_thread(self.plan_deletion, session_id)
        if plan.worktree:
            await asyncio.to_thread(self._check_holds_no_parent, plan.worktree)
        for each in plan.running:
            await self._runs.stop(each.id, descendants=False)
        if plan.worktree:
            await self.check_nobody_works_in(plan.worktree)
        await driver.delete(session.stored_id)
        gone = await asyncio.to_thread(self._forget, plan.sessions)
        if session_id not in gone:
            raise Refusal("upstream", f"{driver.label} has not deleted the session.")
        if plan.worktree is None:
            return gone, None
        return gone, await asyncio.to_thread(self._move_to_bin, session_id, plan.worktree, session.title)

    def _forget(self, sessions: list[Session]) -> list[str]:
        gone = [session.id for session in sessions if self._histories.find(session.id) is None]
        for session_id in gone:
            self._reports.forget(session_id)
            self._changes.forget(session_id)
            for held in self._held.of_session(session_id):
                self._held.remove(held)
        return gone

    def _check_holds_no_parent(self, worktree: Worktree) -> None:
        for spawn in self._spawns.with_worktrees():
            if spawn.worktree and worktree.holds(spawn.worktree.repository):
                child = self._histories.find(spawn.child_id or "")
                name = f"“{child.title[:100]}”" if child else spawn.worktree.branch
                raise Refusal("conflict", f"The worktree of {name} merges into this one. Merge and discard that first.")

    def _move_to_bin(self, session_id: str, worktree: Worktree, title: str | None = None) -> BinEntry:
        self._check_holds_no_parent(worktree)
        session = self._histories.find(session_id)
        name = title or (session.title if session else worktree.branch)
        entry = self._bin.add(f"The worktree of “{name[:100]}”", worktree.path, worktree=worktree)
        try:
            worktrees.move_away(worktree, self._bin.folder_of(entry))
        except OSError as error:
            raise Refusal("storage", f"The worktree could not be moved to the bin: {error}.") from None
        return entry
