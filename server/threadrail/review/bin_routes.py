"""Listing the bin, and restoring from it."""

import asyncio
from pathlib import Path

from threadrail.checkouts import worktrees
from threadrail.checkouts.bin import Bin, BinEntry, Overwriting
from threadrail.checkouts.recorder import Recorder
from threadrail.domain.errors import Refusal
from threadrail.domain.wire import Identifier, PathText, Wire
from threadrail.http.endpoints import Endpoints
from threadrail.live.activity import Activity
from threadrail_shared.replies import Restored
from threadrail_shared.words import some


class BinItem(Wire):
    """A worktree has no `paths`. `folder` is where the copies lie."""

    id: str
    created: int
    cause: str
    checkout: str
    paths: list[str]
    folder: str


class BinList(Wire):
    entries: list[BinItem]


class Restore(Wire):
    id: Identifier
    paths: list[PathText] | None = None


def bin_endpoints(bin_: Bin, recorder: Recorder, activity: Activity) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/api/bin")
    def list_bin() -> BinList:
        """What Threadrail has overwritten or discarded in the last 30 days, newest first."""
        return BinList(
            [
                BinItem(each.id, each.created, each.cause, each.checkout, each.paths, str(bin_.folder_of(each)))
                for each in bin_.entries()
            ]
        )

    def restore_files(entry: BinEntry, paths: list[str]) -> Restored:
        overwriting = Overwriting(bin_, "Overwritten by a restore", Path(entry.checkout), paths)
        written = overwriting.finish({path: bin_.read(entry, path) for path in paths}, bin_.permissions(entry))
        if written.failed:
            cause = f"{some(written.failed)} could not be written. The copies are in {bin_.folder_of(entry)}."
            raise Refusal("conflict", cause)
        return Restored(
            ok=True, checkout=entry.checkout, files=written.changed, binID=written.copies.id if written.copies else None
        )

    def restore_worktree(entry: BinEntry, worktree: worktrees.Worktree) -> Restored:
        worktrees.move_back(worktree, bin_.folder_of(entry))
        bin_.remove(entry)
        return Restored(ok=True, checkout=entry.checkout, files=None, binID=None)

    @endpoints.post("/api/bin/{id}/restore")
    async def restore(request: Restore) -> Restored:
        """Puts back a worktree, or files: all of the entry's, or its `paths`. What they replace goes to the bin."""
        entry = await asyncio.to_thread(bin_.entry, request.id)
        if entry.worktree:
            restored = await asyncio.to_thread(restore_worktree, entry, entry.worktree)
            activity.announce()
            return restored
        paths = entry.paths if request.paths is None else request.paths
        entry.check_holds(paths)
        async with recorder.exclusive(Path(entry.checkout)) as written:
            written.update(paths)
            return await asyncio.to_thread(restore_files, entry, paths)

    return endpoints
