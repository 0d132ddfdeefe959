"""Reads, merges, compares and writes single files."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from threadrail.checkouts.git import NO_SETTINGS, GitError, git

PLAIN, EXECUTABLE, LINK = "100644", "100755", "120000"
_PRIVATE_MODES = {PLAIN: "100600", EXECUTABLE: "100700"}  # git has none, so these are our own


class File(NamedTuple):
    """None stands for a file that is absent."""

    mode: str
    content: bytes


class Overlap(Exception):
    """Two changes to one file cannot both be had."""


def permissions(path: Path) -> int | None:
    """Gives a regular file's permission bits, and None for anything else."""
    with suppress(OSError):
        mode = path.lstat().st_mode
        if stat.S_ISREG(mode):
            return stat.S_IMODE(mode)
    return None


def is_private(path: Path) -> bool:
    found = permissions(path)
    return found is not None and not found & stat.S_IROTH


def as_private(version: str) -> str:
    """Marks a mode, with or without a blob after it, as that of a file which not everyone may read."""
    return _PRIVATE_MODES.get(version[:6], version[:6]) + version[6:]


def git_mode(version: str) -> str:
    """Gives a version's mode without that mark."""
    return next((plain for plain, private in _PRIVATE_MODES.items() if version.startswith(private)), version[:6])


def read(path: Path) -> File | None:
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return File(LINK, os.fsencode(os.readlink(path)))  # noqa: PTH115 - a Path would tidy the target
    if not stat.S_ISREG(mode):
        return None
    return File(EXECUTABLE if mode & stat.S_IXUSR else PLAIN, path.read_bytes())


def write(checkout: Path, name: str, file: File | None, access: int | None = None) -> None:
    """Replaces a file whole or not at all. Raises `OSError` rather than write through a link to a folder.

    `access` are its permissions, but for the right to execute. By default, they are those of any new file.
    """
    path = checkout / name
    if os.path.realpath(path.parent) != str(path.parent):
        raise NotADirectoryError(name)
    if file is None:
        path.unlink(missing_ok=True)
        _remove_empty_folders(checkout, path.parent)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".threadrail-") as scratch:
        draft = Path(scratch, "file")
        if file.mode == LINK:
            draft.symlink_to(os.fsdecode(file.content))
        else:
            draft.write_bytes(file.content)
            if access is not None:
                draft.chmod(access)
            _set_executable(draft, file.mode == EXECUTABLE)
        draft.replace(path)


def _set_executable(path: Path, executable: bool) -> None:
    mode = stat.S_IMODE(path.stat().st_mode)
    if executable != bool(mode & stat.S_IXUSR):
        for_readers = (mode & 0o444) >> 2
        path.chmod(mode | for_readers if executable else mode & ~0o111)


def _remove_empty_folders(checkout: Path, folder: Path) -> None:
    with suppress(OSError):
        while folder != checkout:
            folder.rmdir()
            folder = folder.parent


def carry_over(old: File | None, new: File | None, current: File | None, *, insist: bool = False) -> File | None:
    """Makes the change from `old` to `new` in `current`, as a three-way merge.

    Where `current` has its own change to the same lines, this raises `Overlap`, or with `insist` prefers `new`.
    """
    try:
        return _merged(old, new, current, ("--theirs",) if insist else ())
    except Overlap:
        if insist:
            return new
        raise


def _merged(old: File | None, new: File | None, current: File | None, options: tuple[str, ...]) -> File | None:
    if current in (old, new):
        return new
    if old is None or new is None or current is None or LINK in (old.mode, new.mode, current.mode):
        raise Overlap
    mode = new.mode if current.mode == old.mode else current.mode
    if current.content in (old.content, new.content):
        return File(mode, new.content)
    if old.content == new.content:
        return File(mode, current.content)
    try:
        return File(mode, _compare(("merge-file", "--stdout", *options), current.content, old.content, new.content))
    except GitError:
        raise Overlap from None


def patch(old: bytes, new: bytes) -> str:
    """The hunks of a unified diff."""
    text = _compare(("diff", "--no-index", "--text"), old, new, accepted=(0, 1)).decode(errors="replace")
    _, found, hunks = text.partition("\n@@")
    return f"@@{hunks}" if found else ""


def _compare(command: tuple[str, ...], *contents: bytes, accepted: tuple[int, ...] = (0,)) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        names = [str(number) for number in range(len(contents))]
        for name, content in zip(names, contents, strict=True):
            Path(scratch, name).write_bytes(content)
        return git(scratch, *command, *names, variables=NO_SETTINGS, accepted=accepted)
