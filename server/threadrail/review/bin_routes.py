"""Listing the bin, and restoring from it."""

import asyncio
from pathlib import Path

from starlette.responses import Response

from threadrail.api import Endpoints
from threadrail.checkouts import files, worktrees
from threadrail.checkouts.bin import KEPT_DAYS, Bin, BinEntry, Overwriting
from threadrail.checkouts.recorder import Recorder
from threadrail.errors import Refusal
from threadrail.live.activity import Activity
from threadrail.opencode.storage.store import Store
from threadrail.render.templating import fragment
from threadrail.reports.spawn_store import SpawnStore
from threadrail.wire import Done, Identifier, PathText, Wire
from threadrail_web.core.words import some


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


class Restored(Done, kw_only=True):
    """`files` are those that differ now, and null for a worktree. `binID` names the copies of what they held."""

    checkout: str
    files: list[str] | None
    bin_id: str | None


class CopyAddress(Wire):
    id: Identifier
    path: PathText


def bin_endpoints(store: Store, bin_: Bin, spawns: SpawnStore, recorder: Recorder, activity: Activity) -> Endpoints:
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

    @endpoints.get("/ui/bin")
    def show_bin() -> Response:
        stranded = [spawn for spawn in spawns.with_worktrees() if spawn.child_id and not store.find(spawn.child_id)]
        return fragment("bin.html", "listing", bin_.entries(), stranded, KEPT_DAYS)

    @endpoints.get("/ui/bin/{id}")
    def compare(address: CopyAddress) -> Response:
        entry = bin_.entry(address.id)
        _check_holds(entry, [address.path])
        now, copy = files.read(Path(entry.checkout, address.path)), bin_.read(entry, address.path)
        old, new = now.content if now else b"", copy.content if copy else b""
        patch = None if b"\0" in old or b"\0" in new else files.patch(old, new)
        return fragment("bin.html", "comparison", entry, address.path, patch)

    def restore_files(entry: BinEntry, paths: list[str]) -> Restored:
        overwriting = Overwriting(bin_, "Overwritten by a restore", Path(entry.checkout), paths)
        written = overwriting.finish({path: bin_.read(entry, path) for path in paths}, bin_.permissions(entry))
        if written.failed:
            cause = f"{some(written.failed)} could not be written. The copies are in {bin_.folder_of(entry)}."
            raise Refusal("conflict", cause)
        return Restored(
            checkout=entry.checkout, files=written.changed, bin_id=written.copies.id if written.copies else None
        )

    def restore_worktree(entry: BinEntry, worktree: worktrees.Worktree) -> Restored:
        worktrees.move_back(worktree, bin_.folder_of(entry))
        bin_.remove(entry)
        return Restored(checkout=entry.checkout, files=None, bin_id=None)

    @endpoints.post("/api/bin/{id}/restore")
    async def restore(request: Restore) -> Restored:
        """Puts back a worktree, or files: all of the entry's, or its `paths`. What they replace goes to the bin."""
        entry = await asyncio.to_thread(bin_.entry, request.id)
        if entry.worktree:
            restored = await asyncio.to_thread(restore_worktree, entry, entry.worktree)
            activity.announce()
            return restored
        paths = entry.paths if request.paths is None else request.paths
        _check_holds(entry, paths)
        async with recorder.exclusive(Path(entry.checkout)) as written:
            written.update(paths)
            return await asyncio.to_thread(restore_files, entry, paths)

    return endpoints


def _check_holds(entry: BinEntry, paths: list[str]) -> None:
    if unknown := sorted(set(paths) - set(entry.paths)):
        raise Refusal("not_found", f"That entry of the bin has no copy of {some(unknown)}.")
