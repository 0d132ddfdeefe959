"""Makes a child's own git worktree and branch, and moves it out of the way and back."""

import secrets
import shutil
from pathlib import Path

from msgspec import Struct

from threadrail.checkouts.git import FALLBACK_IDENTITY, GitError, git, line
from threadrail.domain.errors import Refusal


class Worktree(Struct, frozen=True):
    repository: str  # the parent's checkout
    path: str
    branch: str
    base: str
    directory: str  # where the child works: the parent's folder, within the worktree
    target: str | None = None  # the branch that the parent's checkout was on

    @property
    def exists(self) -> bool:
        return Path(self.path, ".git").exists()

    def holds(self, directory: str) -> bool:
        return Path(directory).is_relative_to(self.path)


def create(parent_directory: str, folder: Path) -> Worktree:
    try:
        repository = line(git(parent_directory, "rev-parse", "--show-toplevel"))
        prefix = line(git(parent_directory, "rev-parse", "--show-prefix"))
        base = commit_of(parent_directory)
    except GitError:
        raise Refusal("invalid", "A worktree needs a git repository with at least one commit.") from None
    name = secrets.token_hex(4)
    path, branch = folder.resolve() / name, f"threadrail/{name}"
    git(repository, "worktree", "add", "--quiet", "--no-track", "-b", branch, str(path), base)
    (path / prefix).mkdir(parents=True, exist_ok=True)
    return Worktree(repository, str(path), branch, base, str(path / prefix), branch_of(repository))


def remove_unused(worktree: Worktree) -> None:
    """Removes the worktree of a child that never ran. git refuses if there is work in it after all."""
    git(worktree.repository, "-c", "status.showUntrackedFiles=all", "worktree", "remove", worktree.path)
    git(worktree.repository, "update-ref", "-d", f"refs/heads/{worktree.branch}", worktree.base)


def start_repository(folder: Path) -> None:
    for command in (("init",), ("add", "--all"), ("commit", "--no-gpg-sign", "--no-verify", "--message", "Start")):
        git(folder, *FALLBACK_IDENTITY, *command)


def commit_of(checkout: str) -> str:
    return line(git(checkout, "rev-parse", "--verify", "HEAD"))


def branch_of(checkout: str) -> str | None:
    """Gives the checkout's branch, or None where HEAD is detached."""
    reference = line(git(checkout, "symbolic-ref", "--quiet", "HEAD", accepted=(0, 1)))
    return reference.removeprefix("refs/heads/") or None


def move_away(worktree: Worktree, destination: Path) -> None:
    """Moves the folder whole, and git's record of it too, which holds its index and its submodules' histories."""
    record = _record_of(Path(worktree.path))
    if record.exists() and branch_of(worktree.path) is None:  # no branch would keep the commits
        commit = commit_of(worktree.path)
        git(worktree.path, "update-ref", f"refs/heads/{worktree.branch}-{commit[:7]}", commit)
    shutil.move(worktree.path, destination / "worktree")
    if record.exists():
        shutil.move(record, destination / "git")


def move_back(worktree: Worktree, source: Path) -> None:
    if Path(worktree.path).exists():
        raise Refusal("conflict", f"{worktree.path} is in the way. Move it first.")
    record = _record_of(source / "worktree", Path(worktree.path))
    if (source / "git").exists() and record.parents[1].exists():
        record.parent.mkdir(exist_ok=True)
        shutil.move(source / "git", record)
    shutil.move(source / "worktree", worktree.path)
    try:
        commit_of(worktree.path)
    except GitError:  # its branch has been deleted since
        git(worktree.path, "update-ref", "HEAD", worktree.base, accepted=range(256))


def _record_of(folder: Path, proper_place: Path | None = None) -> Path:
    """The folder that a worktree's `.git` file names."""
    named = (folder / ".git").read_text().removeprefix("gitdir: ").strip()
    return ((proper_place or folder) / named).resolve()
