"""Merging and discarding a child's worktree, and deleting a session."""

import asyncio
from pathlib import Path

from threadrail.checkouts import merging
from threadrail.checkouts.recorder import Recorder
from threadrail.delegation.removal import Removal
from threadrail.domain.wire import Done, Identifier, SessionAddress
from threadrail.http.endpoints import Endpoints
from threadrail.live.activity import Activity
from threadrail_shared.replies import Deleted, Merged


class Merge(SessionAddress):
    state: Identifier | None = None  # of the review that the page has shown


class Discarded(Done, kw_only=True):
    bin_id: str


def worktree_endpoints(removal: Removal, recorder: Recorder, activity: Activity) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.post("/api/sessions/{sessionID}/worktree/merge")
    async def merge(request: Merge) -> Merged:
        """Commits the child's work and merges it into the parent's checkout. A refusal changes nothing there."""
        worktree = await asyncio.to_thread(removal.require_worktree, request.session_id)
        await removal.check_nobody_works_in(worktree)
        async with recorder.exclusive(Path(worktree.repository)) as written:
            merged = await asyncio.to_thread(merging.merge, worktree, request.state)
            written.update(merged.files)
        return Merged(ok=True, branch=merged.branch, commit=merged.commit, files=merged.files)

    @endpoints.post("/api/sessions/{sessionID}/worktree/discard")
    async def discard(address: SessionAddress) -> Discarded:
        """Moves the worktree whole to the bin. Nothing is committed, and the branch stays."""
        entry = await removal.discard(
            address.session_id, await asyncio.to_thread(removal.require_worktree, address.session_id)
        )
        activity.announce()
        return Discarded(bin_id=entry.id)

    @endpoints.post("/api/sessions/{sessionID}/delete")
    async def delete(address: SessionAddress) -> Deleted:
        """Stops and deletes the session and its native children, with their reports. Its worktree goes to the bin."""
        deleted, entry = await removal.delete(address.session_id)
        activity.announce()
        return Deleted(ok=True, deleted=deleted, binID=entry.id if entry else None)

    return endpoints
