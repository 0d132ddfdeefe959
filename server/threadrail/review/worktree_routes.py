"""Reviewing, merging and discarding a child's worktree, and deleting a session."""

import asyncio
from pathlib import Path

from starlette.responses import Response

from threadrail.api import Endpoints
from threadrail.checkouts import files, merging
from threadrail.checkouts.bin import KEPT_DAYS
from threadrail.checkouts.git import ABSENT_MODE, Difference, printable
from threadrail.checkouts.recorder import Recorder
from threadrail.checkouts.worktrees import Worktree
from threadrail.errors import Refusal
from threadrail.live.activity import Activity
from threadrail.render.templating import fragment
from threadrail.reports.removal import Removal
from threadrail.review.diffs import ChangedFile, mode_note, with_patches
from threadrail.wire import Done, Identifier, PathText, SessionAddress


class ReviewQuery(SessionAddress):
    path: PathText | None = None


class Merge(SessionAddress):
    state: Identifier | None = None  # of the review that the page has shown


class Merged(Done, kw_only=True):
    """`files` are those that the merge has changed in the parent's checkout."""

    branch: str | None
    commit: str
    files: list[str]


class Discarded(Done, kw_only=True):
    bin_id: str


class Deleted(Done, kw_only=True):
    """`binID` names the session's worktree, if it had one."""

    deleted: list[str]
    bin_id: str | None


def worktree_endpoints(removal: Removal, recorder: Recorder, activity: Activity) -> Endpoints:
    endpoints = Endpoints()

    def worktree_of(address: SessionAddress) -> Worktree:
        worktree = removal.worktree_of(address.session_id)
        if worktree is None:
            raise Refusal("not_found", "This session has no worktree.")
        return worktree

    @endpoints.get("/ui/s/{sessionID}/worktree")
    def review(query: ReviewQuery) -> Response:
        plan = merging.plan(worktree_of(query))
        listed = [_changed_file(plan, each) for each in plan.files if query.path in (None, printable(each.path))]
        return fragment("review.html", "worktree", query.session_id, plan, with_patches(listed), query.path)

    @endpoints.post("/api/sessions/{sessionID}/worktree/merge")
    async def merge(request: Merge) -> Merged:
        """Commits the child's work and merges it into the parent's checkout. A refusal changes nothing there."""
        worktree = await asyncio.to_thread(worktree_of, request)
        await removal.check_nobody_works_in(worktree)
        async with recorder.exclusive(Path(worktree.repository)) as written:
            merged = await asyncio.to_thread(merging.merge, worktree, request.state)
            written.update(merged.files)
        return Merged(branch=merged.branch, commit=merged.commit, files=merged.files)

    @endpoints.post("/api/sessions/{sessionID}/worktree/discard")
    async def discard(address: SessionAddress) -> Discarded:
        """Moves the worktree whole to the bin. Nothing is committed, and the branch stays."""
        entry = await removal.discard(address.session_id, await asyncio.to_thread(worktree_of, address))
        activity.announce()
        return Discarded(bin_id=entry.id)

    @endpoints.get("/ui/s/{sessionID}/delete")
    def deletion_plan(address: SessionAddress) -> Response:
        return fragment("review.html", "deletion", removal.plan_deletion(address.session_id), KEPT_DAYS)

    @endpoints.post("/api/sessions/{sessionID}/delete")
    async def delete(address: SessionAddress) -> Deleted:
        """Stops and deletes the session and its native children, with their reports. Its worktree goes to the bin."""
        deleted, entry = await removal.delete(address.session_id)
        activity.announce()
        return Deleted(deleted=deleted, bin_id=entry.id if entry else None)

    return endpoints


def _changed_file(plan: merging.MergePlan, found: Difference) -> ChangedFile:
    note = mode_note(found.old_mode.replace(ABSENT_MODE, ""), found.new_mode.replace(ABSENT_MODE, ""))
    listed = ChangedFile(printable(found.path), printable(found.old_path), found.additions, found.deletions, note=note)
    if found.additions is None:
        return listed._replace(is_binary=True)
    old, new = plan.blobs.get(found.old_blob, b""), plan.blobs.get(found.new_blob, b"")
    return listed._replace(patches=lambda: [files.patch(old, new)])
