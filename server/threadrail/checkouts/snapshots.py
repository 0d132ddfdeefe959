"""Takes snapshots of a checkout, byte for byte, in a repository of our own.

That repository borrows the user's objects and ignore rules, and nothing else: no filter, hook or line-ending
conversion applies, and the user's index, refs and stash stay untouched. It is a cache, and may be deleted.
"""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from threadrail.checkouts import git as plumbing
from threadrail.checkouts.files import is_private
from threadrail.checkouts.git import SUBMODULE_MODE, Difference, GitError, git, git_path, line, listed, names
from threadrail.domain.errors import Refusal

MAX_FILE_BYTES = 10 << 20
MAX_NEW_BYTES = 500 << 20  # of untracked files, in one snapshot
MAX_NEW_FILES = 50_000

_CONVERSIONS = ("text", "eol", "crlf", "filter", "ident", "working-tree-encoding")
_BORROWED_SETTINGS = r"^core\.(excludesfile|filemode|ignorecase|symlinks|precomposeunicode)$"


class Snapshot(NamedTuple):
    tree: str
    left_out: dict[str, str]  # ignored or oversized files and nested repositories, each with its size and time

    def leaves_out(self, path: str) -> bool:
        folders = (f"{parent}/" for parent in Path(path).parents)
        return path in self.left_out or any(folder in self.left_out for folder in folders)


class Snapshots:
    """Of one checkout. Calls must not overlap."""

    def __init__(self, checkout: Path, folder: Path, own_folders: Iterable[Path] = ()) -> None:
        """`own_folders` are Threadrail's, which lie inside a checkout of the user's whole home."""
        inside = (each.resolve() for each in own_folders if each.resolve().is_relative_to(checkout))
        self._own = tuple(f"{each.relative_to(checkout).as_posix()}/" for each in inside)
        self._checkout = checkout
        self._folder = folder
        self._variables = plumbing.NO_SETTINGS | {"GIT_DIR": str(folder), "GIT_WORK_TREE": str(checkout)}
        self._user_index: Path | None = None
        self._user_index_time = 0
        self._tree = ""

    def take(self) -> Snapshot:
        try:
            return self._take()
        except (GitError, FileNotFoundError):
            # The user's `git gc` can drop what we have borrowed, and a crash can leave a lock.
            self.forget()
            return self._take()

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._user_index, self._user_index_time, self._tree = None, 0, ""

    def differences(self, old: Snapshot, new: Snapshot) -> list[Difference]:
        if old.tree == new.tree:
            return []
        return plumbing.differences(self._checkout, old.tree, new.tree, self._variables)

    def read(self, blobs: Iterable[str]) -> dict[str, bytes]:
        return plumbing.read_blobs(self._checkout, blobs, self._variables)

    def private_files(self) -> set[str]:
        """Lists the files that not everyone may read, which git does not record. It may overlap other calls."""
        return {path for path in names(self._git("ls-files", "-z")) if is_private(self._checkout / path)}

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return git(self._checkout, *arguments, stdin=stdin, variables=self._variables)

    def _take(self) -> Snapshot:
        if self._user_index is None:
            self._user_index = git_path(self._checkout, "index")
            self._open(self._user_index)
        status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
        changed, untracked, ignored = [], [], []
        for entry in names(self._git(*status, "--ignore-submodules=dirty")):
            if entry[3:].startswith(self._own):
                continue
            if entry.startswith("!!"):
                ignored.append(entry[3:])
            elif entry.startswith("??"):
                untracked.append(entry[3:])
            elif entry[1] != " ":
                changed.append(entry[3:])
        changed += self._tracked_though_ignored(self._user_index, ignored)

        taken, passed_over = self._sort_out([*changed, *untracked])
        self._check_size(set(taken).intersection(untracked))
        dropped = set(passed_over).intersection(changed)
        if dropped:
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin=listed(dropped))
        if taken:
            self._git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=listed(taken))
        if taken or dropped or not self._tree:
            self._commit()
        present = (path for path in passed_over if not self._lies_behind_link(self._checkout / path))
        left_out = {*ignored, *present}.difference(taken)
        return Snapshot(self._tree, {path: self._stamp(path) for path in left_out})

    def _commit(self) -> None:
        """Commits the index, so that `git status` lists only what has changed since."""
        self._tree = line(self._git("write-tree", "--missing-ok"))
        commit = self._git(*plumbing.FALLBACK_IDENTITY, "commit-tree", self._tree)
        (self._folder / "HEAD").write_bytes(commit)

    def _sort_out(self, paths: list[str]) -> tuple[list[str], list[str]]:
        """Those that a snapshot takes in, deleted ones among them, and those that it cannot."""
        taken, passed_over = [], []
        for path in paths:
            if plumbing.printable(path) == path and self._fits(path):
                taken.append(path)
            else:
                passed_over.append(path)
        return taken, passed_over

    def _fits(self, path: str) -> bool:
        file = self._checkout / path
        if self._lies_behind_link(file):
            return False
        try:
            status = file.lstat()
        except (FileNotFoundError, NotADirectoryError):
            return True
        if stat.S_ISDIR(status.st_mode):
            return not os.path.lexists(file / ".git")
        if stat.S_ISREG(status.st_mode):
            return status.st_size <= MAX_FILE_BYTES and os.access(file, os.R_OK)
        return stat.S_ISLNK(status.st_mode)

    def _lies_behind_link(self, file: Path) -> bool:
        return file.parent != self._checkout and os.path.realpath(file.parent) != str(file.parent)

    def _check_size(self, new_files: set[str]) -> None:
        size = 0
        for path in new_files:
            with suppress(OSError):
                size += (self._checkout / path).lstat().st_size
        if len(new_files) > MAX_NEW_FILES or size > MAX_NEW_BYTES:
            bounds = f"{MAX_NEW_FILES:,} files or {MAX_NEW_BYTES >> 20} MiB"
            raise Refusal("too_large", f"This checkout has over {bounds} that git neither tracks nor ignores.")

    def _stamp(self, path: str) -> str:
        if path.endswith("/"):
            return "folder"
        with suppress(OSError):
            status = (self._checkout / path).lstat()
            return f"{status.st_size} {status.st_mtime_ns}"
        return ""

    def _tracked_though_ignored(self, user_index: Path, ignored: list[str]) -> list[str]:
        """Files that were added by force since the last look."""
        written = user_index.stat().st_mtime_ns if user_index.exists() else 0
        if written == self._user_index_time:
            return []
        self._user_index_time = written
        if not ignored:
            return []
        return names(git(self._checkout, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard"))

    def _open(self, user_index: Path) -> None:
        is_new = not (self._folder / "HEAD").exists()
        if is_new:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            hashing = line(git(self._checkout, "rev-parse", "--show-object-format"))
            self._git("init", "--quiet", "--template=", f"--object-format={hashing}")
        for setting in names(git(self._checkout, "config", "-z", "--get-regexp", _BORROWED_SETTINGS, accepted=(0, 1))):
            name, _, value = setting.partition("\n")
            self._git("config", name, value or "true")
        (self._folder / "objects/info/alternates").write_bytes(os.fsencode(git_path(self._checkout, "objects")))
        info = self._folder / "info"
        info.mkdir(exist_ok=True)
        (info / "attributes").write_text("* -text -filter -ident -working-tree-encoding !diff\n")
        (info / "exclude").unlink(missing_ok=True)
        (info / "exclude").symlink_to(git_path(self._checkout, "info/exclude"))
        if is_new and user_index.exists():
            self._start_from(user_index)

    def _start_from(self, user_index: Path) -> None:
        """Copies the user's index, to spare reading every file, but for the entries that may not be what is on disk."""
        if line(git(self._checkout, "config", "--default=false", "core.autocrlf")) != "false":
            return
        shutil.copy2(user_index, self._folder / "index")
        unconverted = f":(attr:{' '.join(f'!{name}' for name in _CONVERSIONS)})"
        as_patterns = {"GIT_LITERAL_PATHSPECS": "0"}
        exact = set(names(git(self._checkout, "ls-files", "-z", unconverted, variables=as_patterns)))
        try:
            doubtful = []
            for entry in names(self._git("ls-files", "-z", "-v", "--stage")):
                fields, _, path = entry.partition("\t")
                flag, mode, _, _ = fields.split()
                if flag != "H" or mode == SUBMODULE_MODE or path not in exact:
                    doubtful.append(path)
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin=listed(doubtful))
        except GitError:  # a split index cannot be read apart from its repository
            (self._folder / "index").unlink()
