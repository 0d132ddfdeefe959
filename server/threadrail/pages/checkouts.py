"""What the page shows of the bin, of a worktree, and of what a deletion would take."""

from pathlib import Path

from starlette.responses import Response

from threadrail.checkouts import files, merging
from threadrail.checkouts.bin import KEPT_DAYS, Bin
from threadrail.checkouts.git import ABSENT_MODE, Difference, printable
from threadrail.delegation.removal import Removal
from threadrail.delegation.spawn_store import SpawnStore
from threadrail.domain.wire import Identifier, PathText, SessionAddress, Wire
from threadrail.history.histories import Histories
from threadrail.http.endpoints import Endpoints
from threadrail.render.templating import fragment
from threadrail.review.diffs import ChangedFile, mode_note, with_patches


class CopyAddress(Wire):
    id: Identifier
    path: PathText


class ReviewQuery(SessionAddress):
    path: PathText | None = None


def checkout_page_endpoints(histories: Histories, bin_: Bin, spawns: SpawnStore, removal: Removal) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/ui/bin")
    def show_bin() -> Response:
        stranded = [spawn for spawn in spawns.with_worktrees() if spawn.child_id and not histories.find(spawn.child_id)]
        return fragment("bin.html", "listing", bin_.entries(), stranded, KEPT_DAYS)

    @endpoints.get("/ui/bin/{id}")
    def compare(address: CopyAddress) -> Response:
        entry = bin_.entry(address.id)
        entry.check_holds([address.path])
        now, copy = files.read(Path(entry.checkout, address.path)), bin_.read(entry, address.path)
        old, new = now.content if now else b"", copy.content if copy else b""
        patch = None if b"\0" in old or b"\0" in new else files.patch(old, new)
        return fragment("bin.html", "comparison", entry, address.path, patch)

    @endpoints.get("/ui/s/{sessionID}/worktree")
    def review(query: ReviewQuery) -> Response:
        plan = merging.plan(removal.require_worktree(query.session_id))
        listed = [_changed_file(plan, each) for each in plan.files if query.path in (None, printable(each.path))]
        return fragment("review.html", "worktree", query.session_id, plan, with_patches(listed), query.path)

    @endpoints.get("/ui/s/{sessionID}/delete")
    def deletion_plan(address: SessionAddress) -> Response:
        return fragment("review.html", "deletion", removal.plan_deletion(address.session_id), KEPT_DAYS)

    return endpoints


def _changed_file(plan: merging.MergePlan, found: Difference) -> ChangedFile:
    note = mode_note(found.old_mode.replace(ABSENT_MODE, ""), found.new_mode.replace(ABSENT_MODE, ""))
    listed = ChangedFile(printable(found.path), printable(found.old_path), found.additions, found.deletions, note=note)
    if found.additions is None:
        return listed._replace(is_binary=True)
    old, new = plan.blobs.get(found.old_blob, b""), plan.blobs.get(found.new_blob, b"")
    return listed._replace(patches=lambda: [files.patch(old, new)])
