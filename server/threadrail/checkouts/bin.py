"""Keeps what Threadrail has overwritten or discarded, as plain files that can also be fetched by hand."""

import os
import secrets
import shutil
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from threadrail.checkouts import files
from threadrail.checkouts.files import File
from threadrail.checkouts.worktrees import Worktree
from threadrail.domain.errors import Refusal
from threadrail.domain.settings import write_private
from threadrail_shared.words import some

KEPT_DAYS = 30


class BinEntry(Struct, frozen=True):
    """Either the files that one action overwrote, or one worktree. This is stored, as `entry.json`."""

    id: str
    created: int
    cause: str
    checkout: str
    paths: list[str] = []
    worktree: Worktree | None = None

    def check_holds(self, paths: Iterable[str]) -> None:
        unknown = sorted(set(paths) - set(self.paths))
        if unknown:
            raise Refusal("not_found", f"That entry of the bin has no copy of {some(unknown)}.")


class Bin:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def folder_of(self, entry: BinEntry) -> Path:
        return self._folder / entry.id

    def entries(self) -> list[BinEntry]:
        """Lists the entries, newest first."""
        found = []
        for record in self._folder.glob("*/entry.json"):
            with suppress(OSError, msgspec.DecodeError):
                found.append(msgspec.json.decode(record.read_bytes(), type=BinEntry))
        return sorted(found, key=lambda entry: entry.id, reverse=True)

    def entry(self, entry_id: str) -> BinEntry:
        for entry in self.entries():
            if entry.id == entry_id:
                return entry
        raise Refusal("not_found", "That is no longer in the bin.")

    def add(self, cause: str, checkout: str, paths: Iterable[str] = (), worktree: Worktree | None = None) -> BinEntry:
        """Copies the named files as they are now. Raises a refusal, and keeps nothing, if one cannot be copied."""
        now = time.time_ns()
        present = sorted(path for path in paths if _is_file_or_link(Path(checkout, path)))
        entry = BinEntry(f"{now}-{secrets.token_hex(2)}", now // 1_000_000, cause, checkout, present, worktree)
        try:
            self.folder_of(entry).mkdir(0o700, parents=True)
            for path in present:
                copy = self._copy_of(entry, path)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(Path(checkout, path), copy, follow_symlinks=False)
            self._save(entry)
        except OSError as error:
            self.remove(entry)
            raise Refusal("storage", f"Nothing was changed, since no copy could be kept first: {error}.") from None
        return entry

    def read(self, entry: BinEntry, path: str) -> File | None:
        return files.read(self._copy_of(entry, path)) if path in entry.paths else None

    def permissions(self, entry: BinEntry) -> dict[str, int]:
        found = {path: files.permissions(self._copy_of(entry, path)) for path in entry.paths}
        return {path: access for path, access in found.items() if access is not None}

    def drop_unchanged(self, entry: BinEntry) -> BinEntry | None:
        """Forgets the copies of files that turned out not to be overwritten. None if that leaves nothing."""
        overwritten = []
        for path in entry.paths:
            if self.read(entry, path) == files.read(Path(entry.checkout, path)):
                self._copy_of(entry, path).unlink()
            else:
                overwritten.append(path)
        if not overwritten:
            self.remove(entry)
            return None
        entry = msgspec.structs.replace(entry, paths=overwritten)
        self._save(entry)
        return entry

    def remove(self, entry: BinEntry) -> None:
        shutil.rmtree(self.folder_of(entry), ignore_errors=True)

    def prune(self) -> None:
        oldest = (time.time() - KEPT_DAYS * 86400) * 1000
        for entry in self.entries():
            if entry.created < oldest:
                self.remove(entry)

    def _copy_of(self, entry: BinEntry, path: str) -> Path:
        return self.folder_of(entry) / "files" / path

    def _save(self, entry: BinEntry) -> None:
        write_private(self.folder_of(entry) / "entry.json", msgspec.json.encode(entry).decode())


class Overwriting:
    """One action's writes to a checkout. The files go to the bin first, and are read back afterwards."""

    def __init__(self, bin_: Bin, cause: str, checkout: Path, paths: Iterable[str]) -> None:
        self._bin = bin_
        self._checkout = checkout
        self._paths = sorted(set(paths))
        self._entry = bin_.add(cause, str(checkout), self._paths)

    def finish(self, wanted: Mapping[str, File | None], access: Mapping[str, int] | None = None) -> "Written":
        """Makes these files as wanted, and all the others as they were, whoever has touched them meanwhile.

        A file keeps its permissions. `access` has them for files that were absent.
        """
        before = {path: self._bin.read(self._entry, path) for path in self._paths}
        targets, access = before | dict(wanted), {**(access or {}), **self._bin.permissions(self._entry)}
        # Removals come first, since a file may take the place of a folder.
        for path in sorted(targets, key=lambda path: targets[path] is not None):
            with suppress(OSError):  # it shows when the file is read back
                has_other_access = path in access and files.permissions(self._checkout / path) != access[path]
                if has_other_access or files.read(self._checkout / path) != targets[path]:
                    files.write(self._checkout, path, targets[path], access.get(path))
        after = {path: files.read(self._checkout / path) for path in self._paths}
        changed = [path for path in self._paths if after[path] != before[path]]
        failed = [path for path in self._paths if after[path] != targets[path]]
        return Written(changed, failed, self._bin.drop_unchanged(self._entry))


class Written(Struct, frozen=True):
    changed: list[str]
    failed: list[str]
    copies: BinEntry | None


def _is_file_or_link(path: Path) -> bool:
    return os.path.islink(path) or os.path.isfile(path)  # noqa: PTH113, PTH114 - these never raise
