"""Merges a worktree into its parent's checkout. The review and the merge work from one plan."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from threadrail.checkouts.git import (
    ABSENT_MODE,
    FALLBACK_IDENTITY,
    SUBMODULE_MODE,
    Difference,
    GitError,
    differences,
    git,
    git_path,
    line,
    names,
    printable,
    read_blobs,
)
from threadrail.checkouts.worktrees import Worktree, branch_of, commit_of
from threadrail.domain.errors import Refusal
from threadrail_shared.words import some

_UNDER_WAY = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "BISECT_LOG": "a bisection",
}
_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)


class MergePlan(NamedTuple):
    worktree: Worktree
    target: str | None  # the branch that the parent's checkout is on now
    target_commit: str
    tree: str  # the worktree's files, as they would be committed
    files: list[Difference]
    blobs: dict[str, bytes]
    obstacles: list[str]
    surprise: str | None  # allows the merge only to someone who has seen this plan

    @property
    def state(self) -> str:
        return hashlib.sha256(repr((self.target, self.files)).encode()).hexdigest()[:16]


class Merged(NamedTuple):
    branch: str | None
    commit: str
    files: list[str]


def plan(worktree: Worktree) -> MergePlan:
    """Finds all that a merge would take, committed or not. Nothing is written to the repository."""
    target, target_commit = branch_of(worktree.repository), commit_of(worktree.repository)
    common = line(git(worktree.path, "merge-base", target_commit, "HEAD", accepted=(0, 1))) or worktree.base
    with _scratch_index(worktree.path) as variables:
        tree = _stage_all(worktree.path, variables)
        files = differences(worktree.path, common, tree, variables)
        texts = [each for each in files if each.additions is not None]
        blobs = read_blobs(
            worktree.path, (blob for each in texts for blob in (each.old_blob, each.new_blob)), variables
        )
    obstacles = [*_source_obstacles(worktree, files, blobs), *_target_obstacles(worktree.repository, files)]
    if not files:
        obstacles.append(_nothing_to_merge(worktree, common, target))
    return MergePlan(worktree, target, target_commit, tree, files, blobs, obstacles, _surprise(worktree, target))


def merge(worktree: Worktree, reviewed_state: str | None) -> Merged:
    """Commits the child's work and merges it. If that cannot be done cleanly, the parent's checkout stays as it was."""
    try:
        planned = plan(worktree)
        _check(planned, reviewed_state)
        commit = _commit(planned)
        _merge(planned, commit)
    except Refusal as refusal:
        raise Refusal(refusal.reason, f"Nothing was merged. {refusal.message}") from None
    merged = commit_of(worktree.repository)
    arrived = differences(worktree.repository, planned.target_commit, merged)
    paths = {printable(path) for each in arrived for path in (each.path, each.old_path)}
    return Merged(branch_of(worktree.repository), merged, sorted(paths))


def _check(planned: MergePlan, reviewed_state: str | None) -> None:
    if planned.obstacles:
        raise Refusal("conflict", " ".join(planned.obstacles))
    if reviewed_state is None and planned.surprise:
        raise Refusal("conflict", f"{planned.surprise} Review the worktree, and merge from there.")
    if reviewed_state not in (None, planned.state):
        raise Refusal("conflict", "The worktree or the parent’s branch has changed since the review. Review it again.")


def _commit(planned: MergePlan) -> str:
    path = planned.worktree.path
    if _tree_of(path) != planned.tree:
        _stage_all(path, {})
        git(path, *_identity(path), "commit", "--quiet", "--message", f"Save the work on {planned.worktree.branch}")
    if _tree_of(path) != planned.tree:
        raise Refusal("conflict", "Files changed while they were committed, perhaps by a hook. Review them again.")
    return commit_of(path)


def _merge(planned: MergePlan, commit: str) -> None:
    repository = planned.worktree.repository
    settings = (*_identity(repository), "-c", f"branch.{planned.target}.mergeOptions=")
    options = ("--ff", "--commit", "--no-squash", "--no-edit", "--no-autostash", "--strategy=recursive")
    try:
        git(repository, *settings, "merge", *options, "--message", f"Merge {planned.worktree.branch}", commit)
    except GitError:
        conflicts = _unmerged(repository)
        if git_path(repository, "MERGE_HEAD").exists():
            git(repository, "merge", "--abort")
        if not conflicts:
            raise
        advice = f"Have the child merge {planned.target or planned.target_commit} into its branch, then review again."
        raise Refusal("conflict", f"Both sides have changed {some(conflicts)}. {advice}") from None
    if not _is_in_head(repository, commit):
        raise Refusal("conflict", "git made no merge commit. Look at “git status” in the parent’s checkout.")


@contextmanager
def _scratch_index(checkout: str) -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        index, objects = Path(scratch, "index"), Path(scratch, "objects")
        with suppress(FileNotFoundError):
            shutil.copy2(git_path(checkout, "index"), index)
        (objects / "info").mkdir(parents=True)
        (objects / "info/alternates").write_bytes(os.fsencode(git_path(checkout, "objects")))
        yield {"GIT_INDEX_FILE": str(index), "GIT_OBJECT_DIRECTORY": str(objects)}


def _stage_all(checkout: str, variables: Mapping[str, str]) -> str:
    """Gives the tree."""
    settings = ("-c", "core.splitIndex=false", "-c", "core.safecrlf=false", "-c", "core.ignoreStat=false")
    assumed = [entry[2:] for entry in names(git(checkout, "ls-files", "-z", "-v")) if entry[0].islower()]
    if assumed:  # git would not look at these
        unmark = ("update-index", "--no-assume-unchanged", "-z", "--stdin")
        git(checkout, *settings, *unmark, stdin=os.fsencode("\0".join(assumed)), variables=variables)
    git(checkout, *settings, "add", "--all", variables=variables)
    return line(git(checkout, *settings, "write-tree", variables=variables))


def _source_obstacles(worktree: Worktree, files: list[Difference], blobs: Mapping[str, bytes]) -> Iterator[str]:
    def markers(blob: str) -> int:
        return len(_MARKER.findall(blobs.get(blob, b"")))

    operation = _operation_under_way(worktree.path)
    if operation:
        yield f"The worktree is in the middle of {operation}. Have the child finish it."
    marked = [printable(each.path) for each in files if markers(each.new_blob) > markers(each.old_blob)]
    if marked:
        yield f"Conflict markers are left in {some(marked)}."
    nested = [each.path for each in files if each.new_mode == SUBMODULE_MODE and each.old_mode != SUBMODULE_MODE]
    if nested and ".gitmodules" not in [each.path for each in files]:
        yield f"git would merge none of the files in {some(list(map(printable, nested)))}, a repository of its own."


def _target_obstacles(repository: str, files: list[Difference]) -> Iterator[str]:
    operation = _operation_under_way(repository)
    if operation:
        yield f"The parent’s checkout is in the middle of {operation}. Finish that first."
    elif git(repository, "diff-index", "--cached", "--name-only", "HEAD"):
        yield "The parent’s checkout has staged changes. Commit or unstage them first."
    # git itself overwrites an ignored file without a word.
    tracked = set(names(git(repository, "ls-files", "-z")))
    added = [each.path for each in files if each.old_mode == ABSENT_MODE or each.old_path != each.path]
    in_the_way = {
        printable(name) for path in added for name in _occupants(Path(repository), path) if name not in tracked
    }
    if in_the_way:
        yield f"The merge would overwrite {some(sorted(in_the_way))}, untracked in the parent’s checkout."


def _occupants(checkout: Path, path: str) -> Iterator[str]:
    """The files that would have to go for a new one to be written at `path`."""
    for name in (Path(path), *Path(path).parents[:-1]):
        if (checkout / name).is_symlink() or (checkout / name).is_file():
            yield name.as_posix()
    if not (checkout / path).is_symlink():
        yield from (each.relative_to(checkout).as_posix() for each in (checkout / path).rglob("*") if not each.is_dir())


def _nothing_to_merge(worktree: Worktree, common: str, target: str | None) -> str:
    if common == worktree.base:
        return "The worktree has no changes."
    return f"All of its commits are in {target or 'the parent’s checkout'}. If you reverted them, revert that revert."


def _surprise(worktree: Worktree, target: str | None) -> str | None:
    if target is None:
        return "The parent’s checkout is on no branch."
    if worktree.target not in (None, target):
        return f"The child began on {worktree.target}, but the parent’s checkout is now on {target}."
    if not _is_in_head(worktree.repository, worktree.base):
        return f"The child began at a commit that is not in {target}, so that commit would be merged too."
    return None


def _operation_under_way(checkout: str) -> str | None:
    folder = git_path(checkout, "HEAD").parent
    return next((operation for name, operation in _UNDER_WAY.items() if (folder / name).exists()), None)


def _unmerged(checkout: str) -> list[str]:
    entries = names(git(checkout, "ls-files", "-z", "--unmerged"))
    return sorted({printable(entry.partition("\t")[2]) for entry in entries})


def _is_in_head(checkout: str, commit: str) -> bool:
    return not git(checkout, "rev-list", "--max-count=1", commit, "--not", "HEAD", "--")


def _tree_of(checkout: str) -> str:
    return line(git(checkout, "rev-parse", "HEAD^{tree}"))


def _identity(checkout: str) -> tuple[str, ...]:
    has_own = line(git(checkout, "config", "--default=", "user.email"))
    return () if has_own else FALLBACK_IDENTITY
