"""A child's own git worktree and branch. Work that is not saved elsewhere is never removed."""

import os
import secrets
import subprocess
import tempfile
from pathlib import Path

from msgspec import Struct

from threadrail.errors import Refusal

GIT_SECONDS = 120
MAX_DIFF_CHARS = 2_000_000
_IDENTITY = ("-c", "user.name=Threadrail", "-c", "user.email=threadrail@localhost")


class Worktree(Struct, frozen=True):
    repository: str  # the parent's checkout
    path: str
    branch: str
    base: str
    directory: str  # where the child works: the parent's folder, within the worktree


def create(parent_directory: str, folder: Path) -> Worktree:
    try:
        repository, prefix, base = _git(
            parent_directory, "rev-parse", "--show-toplevel", "--show-prefix", "HEAD"
        ).split("\n")
    except Refusal:
        raise Refusal("invalid", "A worktree needs a git repository with at least one commit.") from None
    name = secrets.token_hex(4)
    path, branch = folder.resolve() / name, f"threadrail/{name}"
    _git(repository, "worktree", "add", "--quiet", "-b", branch, str(path), base)
    (path / prefix).mkdir(parents=True, exist_ok=True)
    return Worktree(repository, str(path), branch, base, str(path / prefix))


def start_repository(folder: Path) -> None:
    for command in (("init",), ("add", "--all"), ("commit", "--no-gpg-sign", "--no-verify", "--message", "Start")):
        _git(str(folder), *_IDENTITY, *command)


def patches(worktree: Worktree) -> list[dict[str, str]]:
    """Everything that differs from the base, committed or not. The child's own staging is left alone."""
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        _git(worktree.path, "read-tree", "HEAD", **index)
        _git(worktree.path, "add", "--all", **index)
        compare = ("diff", "--cached", "--no-renames", "--no-ext-diff", "--no-color", worktree.base)
        names = _git(worktree.path, *compare, "--name-only", "-z", **index).split("\0")
        diffs = f"\n{_git(worktree.path, *compare, **index)[:MAX_DIFF_CHARS]}".split("\ndiff --git ")[1:]
    return [{"file": name, "patch": patch} for name, patch in zip(names, diffs, strict=False)]


def merge(worktree: Worktree) -> None:
    """Into whatever the parent's checkout is on. If that cannot be done cleanly, the checkout stays as it was."""
    if _merging(worktree.repository):
        raise Refusal("conflict", "A merge is already under way in the parent’s checkout. Finish that one first.")
    if _git(worktree.repository, "diff", "--cached", "--name-only"):
        raise Refusal("conflict", "The parent’s checkout has staged changes. Commit or unstage them first.")
    commit = _commit_all(worktree)
    try:
        _git(
            worktree.repository,
            *_identity(worktree),
            "merge",
            "--no-edit",
            "--no-autostash",
            "--no-overwrite-ignore",
            commit,
        )
    except Refusal as refusal:
        if _merging(worktree.repository):
            _git(worktree.repository, "merge", "--abort")
        raise Refusal("conflict", f"Nothing was merged; the work is on {worktree.branch}. {refusal.message}") from None


def discard(worktree: Worktree) -> None:
    """Removes the folder. What it held is committed first, and the branch stays."""
    if not Path(worktree.path).exists():
        return
    # An ignored folder is taken for build output; an ignored file, such as .env, may be someone's only copy.
    ignored = _git(worktree.path, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z").split(
        "\0"
    )
    if loose := [name for name in ignored if name and not name.endswith("/")]:
        raise Refusal(
            "conflict", f"The worktree holds files that git ignores: {', '.join(loose[:5])}. Move or delete them first."
        )
    commit = _commit_all(worktree)
    if _git(worktree.repository, "rev-parse", worktree.branch) != commit:  # the child has left its branch
        _git(worktree.repository, "branch", f"{worktree.branch}-{commit[:7]}", commit)
    _git(worktree.repository, "worktree", "remove", worktree.path)


def _commit_all(worktree: Worktree) -> str:
    if _git(worktree.path, "status", "--porcelain"):
        _git(worktree.path, "add", "--all")
        _git(
            worktree.path, *_identity(worktree), "commit", "--quiet", "--message", f"Save the work on {worktree.branch}"
        )
    return _git(worktree.path, "rev-parse", "HEAD")


def _identity(worktree: Worktree) -> tuple[str, ...]:
    return () if _git(worktree.repository, "config", "--default", "", "user.email") else _IDENTITY


def _merging(repository: str) -> bool:
    return Path(repository, _git(repository, "rev-parse", "--git-path", "MERGE_HEAD")).exists()


def _git(directory: str, *arguments: str, **variables: str) -> str:
    try:
        done = subprocess.run(
            ["git", "-C", directory, *arguments],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=GIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        raise Refusal("unavailable", "git is not installed, or did not finish.") from None
    if done.returncode:
        raise Refusal("conflict", f"git says: {(done.stderr.strip() or done.stdout.strip())[-500:]}")
    return done.stdout.removesuffix("\n")
