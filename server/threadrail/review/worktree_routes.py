"""Reviewing, merging and discarding a child's worktree."""

import asyncio

from starlette.responses import Response

from threadrail.api import Endpoints
from threadrail.errors import Refusal
from threadrail.live.activity import Activity
from threadrail.live.hub import Hub
from threadrail.opencode.storage.tools import file_changes
from threadrail.render.templating import fragment
from threadrail.reports import worktrees
from threadrail.reports.spawn_store import SpawnStore
from threadrail.review.turns import by_file
from threadrail.wire import Done, SessionAddress


def worktree_endpoints(spawns: SpawnStore, activity: Activity, hub: Hub) -> Endpoints:
    endpoints = Endpoints()

    def worktree_of(address: SessionAddress, *, to_change: bool) -> worktrees.Worktree:
        spawn = spawns.of_child(address.session_id)
        if spawn is None or spawn.worktree is None:
            raise Refusal("not_found", "This session has no worktree.")
        if to_change and activity.is_busy(address.session_id):
            raise Refusal("conflict", "The session is still working there. Stop it first.")
        return spawn.worktree

    @endpoints.get("/ui/s/{sessionID}/worktree")
    def review(address: SessionAddress) -> Response:
        worktree = worktree_of(address, to_change=False)
        return fragment("review.html", "worktree", worktree, by_file(file_changes(worktrees.patches(worktree))))

    @endpoints.post("/api/sessions/{sessionID}/worktree/merge")
    def merge(address: SessionAddress) -> Done:
        """Commits the child's work and merges it into the parent's checkout. A conflict changes nothing there."""
        worktrees.merge(worktree_of(address, to_change=True))
        return Done()

    @endpoints.post("/api/sessions/{sessionID}/worktree/discard")
    async def discard(address: SessionAddress) -> Done:
        """Commits the child's work and removes its folder. The branch stays."""
        await asyncio.to_thread(lambda: worktrees.discard(worktree_of(address, to_change=True)))
        await asyncio.to_thread(spawns.forget_worktree, address.session_id)
        hub.broadcast("activity")
        return Done()

    return endpoints
