"""Which session spawned which, in state.db."""

import time
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from threadrail.checkouts.worktrees import Worktree
from threadrail.domain.model import ModelChoice
from threadrail.domain.prompts import NewSession
from threadrail.state.database import StateDatabase


class Plan(Struct, frozen=True):
    """All that starting a child takes. It is kept only until the prompt is admitted."""

    session: NewSession
    text: str
    agent: str | None
    model: ModelChoice | None


class Spawn(Struct, frozen=True):
    key: str
    fingerprint: str
    parent_id: str
    origin_message_id: str | None  # the parent's message that asked for it
    child_id: str | None
    plan: Plan | None
    worktree: Worktree | None
    owes_report: bool = True


class SpawnStore:
    def __init__(self, state: StateDatabase) -> None:
        self._state = state
        self._parents: dict[str, str] = dict(
            state.execute("select child_id, parent_id from spawn where child_id is not null")
        )

    def parents(self) -> Mapping[str, str]:
        return self._parents

    def add(self, spawn: Spawn) -> None:
        fields = [
            msgspec.json.encode(each).decode() if isinstance(each, Struct) else each
            for each in msgspec.structs.astuple(spawn)
        ]
        self._state.execute("insert into spawn values (?, ?, ?, ?, ?, ?, ?, ?, ?, 1)", *fields, time.time())

    def link(self, spawn: Spawn, child_id: str) -> None:
        self._state.execute("update spawn set child_id = ? where key = ?", child_id, spawn.key)
        self._parents = self._parents | {child_id: spawn.parent_id}

    def admitted(self, spawn: Spawn) -> None:
        self._state.execute("update spawn set plan = null where key = ?", spawn.key)

    def abandon(self, spawn: Spawn) -> None:
        sql = "update spawn set plan = null, owes_report = 0, at_work = 0, fingerprint = '' where key = ?"
        self._state.execute(sql, spawn.key)

    def expect_report(self, child_id: str) -> None:
        self._state.execute("update spawn set owes_report = 1, at_work = 1 where child_id = ?", child_id)

    def note_clean_end(self, child_id: str) -> None:
        """Notes that a child has ended well, unless it has been instructed again meanwhile."""
        self._state.execute("update spawn set at_work = owes_report where child_id = ?", child_id)

    def of_child(self, child_id: str) -> Spawn | None:
        return next(iter(self._select("child_id = ?", child_id)), None)

    def repeated(self, parent_id: str, fingerprint: str, seconds: float) -> Spawn | None:
        condition = "parent_id = ? and fingerprint = ? and created_at > ?"
        return next(iter(self._select(condition, parent_id, fingerprint, time.time() - seconds)), None)

    def at_work(self) -> list[Spawn]:
        """Those whose parent has yet to learn how they end."""
        return self._select("at_work")

    def with_worktrees(self) -> list[Spawn]:
        return [spawn for spawn in self._select("worktree is not null") if spawn.worktree and spawn.worktree.exists]

    def _select(self, condition: str, *parameters: Any) -> list[Spawn]:
        return [_spawn(row) for row in self._state.execute(f"select * from spawn where {condition}", *parameters)]


def _spawn(row: Any) -> Spawn:
    key, fingerprint, parent_id, origin_message_id, child_id, plan, worktree, owes_report, *_ = row
    if plan:
        plan = msgspec.json.decode(plan, type=Plan)
    if worktree:
        worktree = msgspec.json.decode(worktree, type=Worktree)
    return Spawn(key, fingerprint, parent_id, origin_message_id, child_id, plan, worktree, bool(owes_report))
