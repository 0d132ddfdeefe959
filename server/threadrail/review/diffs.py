"""Changed files as the page lists them, and their patches."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from cachetools import LRUCache
from msgspec.structs import replace

from threadrail.checkouts import files
from threadrail.checkouts.changes import Change
from threadrail.checkouts.file_history import FileHistory, NotKept

MAX_OPEN_FILES = 50  # the others are listed, and open one at a time
MAX_OPEN_CHARS = 300_000
MAX_COUNTED_PAIRS = 5000
MAX_OPEN_LINES = 500  # of one file among several, so that it does not hide the others


class ChangedFile(NamedTuple):
    """Without line counts it is binary, or they are unknown. With additions alone, it was replaced."""

    path: str
    old_path: str
    additions: int | None
    deletions: int | None
    patches: Callable[[], list[str]] = list
    note: str = ""
    is_binary: bool = False
    edits: int = 1


def by_file(changes: Iterable[ChangedFile]) -> list[ChangedFile]:
    found: dict[str, list[ChangedFile]] = {}
    for change in changes:
        found.setdefault(change.path, []).append(change)
    return [_together(found[path]) for path in sorted(found)]


def _together(edits: list[ChangedFile]) -> ChangedFile:
    additions, deletions = [each.additions for each in edits], [each.deletions for each in edits]
    return ChangedFile(
        edits[0].path,
        next((each.old_path for each in edits if each.old_path != each.path), edits[0].path),
        None if None in additions else sum(filter(None, additions)),
        None if None in deletions else sum(filter(None, deletions)),
        lambda: [patch for each in edits for patch in each.patches()],
        next((each.note for each in edits if each.note), ""),
        any(each.is_binary for each in edits),
        len(edits),
    )


def with_patches(listed: list[ChangedFile]) -> list[tuple[ChangedFile, list[str] | None]]:
    """Every file, the first short ones with their patches."""
    shown: list[tuple[ChangedFile, list[str] | None]] = []
    room = MAX_OPEN_CHARS
    for file in listed:
        is_long = len(listed) > 1 and (file.additions or 0) + (file.deletions or 0) > MAX_OPEN_LINES
        patches = file.patches() if room > 0 and len(shown) < MAX_OPEN_FILES and not is_long else None
        shown.append((file, patches))
        room -= sum(map(len, patches or ()))
    return shown


def mode_note(old_mode: str, new_mode: str) -> str:
    """What a patch does not show. An absent file has an empty mode."""
    if new_mode == files.LINK:
        return "A symbolic link."
    if old_mode == files.LINK:
        return "It was a symbolic link."
    if "160000" in (old_mode, new_mode):
        return "A submodule."
    if {old_mode, new_mode} == {files.PLAIN, files.EXECUTABLE}:
        return "Now executable." if new_mode == files.EXECUTABLE else "No longer executable."
    return "" if new_mode else "Deleted."


class Diffs:
    def __init__(self, file_history: FileHistory, title_of: Callable[[str], str]) -> None:
        self._file_history = file_history
        self._title_of = title_of
        self._counts: LRUCache[tuple[str, str], tuple[int, int]] = LRUCache(MAX_COUNTED_PAIRS)
        self._lock = threading.Lock()

    def of(self, change: Change, directory: str, told: Callable[[Change], list[str]] = lambda _: []) -> ChangedFile:
        """Describes one change. `told` gives the patches of one that is known only from its tool call."""
        listed = ChangedFile(
            change.name_in(directory), change.old_name_in(directory), change.additions, change.deletions
        )
        if change.basis == "timestamp":
            return listed._replace(note="No snapshot holds it: git ignores it, or it is too large.")
        if change.basis == "call":
            return listed._replace(patches=lambda: told(change), note="From the tool call: no snapshot holds it.")
        note = mode_note(files.git_mode(change.old), files.git_mode(change.new))
        if change.shared_with:
            note = f"It may be the work of {self._title_of(change.shared_with)}, which ran at the same time. {note}"
        if change.additions is None:
            return listed._replace(note=note, is_binary=True)
        return listed._replace(patches=lambda: [self._patch(change)], note=note)

    def net(self, changes: Iterable[Change]) -> list[Change]:
        """Joins the changes of a file that follow each other directly, as git would see them together."""
        joined: list[Change] = []
        latest: dict[str, int] = {}
        recount = set()
        for change in changes:
            index = latest.pop(change.old_path, len(joined))
            if (
                index < len(joined)
                and change.basis == joined[index].basis == "snapshot"
                and joined[index].new == change.old
            ):
                first = joined[index]
                additions = None if first.additions is None else change.additions
                shared_with = first.shared_with or change.shared_with
                joined[index] = replace(
                    change, old=first.old, old_path=first.old_path, additions=additions, shared_with=shared_with
                )
                recount.add(index)
            else:
                index = len(joined)
                joined.append(change)
            latest[change.path] = index
        for index in recount:
            joined[index] = self._recounted(joined[index])
        return [each for each in joined if not _is_nothing(each)]

    def _recounted(self, change: Change) -> Change:
        if change.additions is None:
            return replace(change, deletions=None)
        with self._lock:
            if (change.old, change.new) not in self._counts:
                patch = self._patch(change)
                self._counts[change.old, change.new] = patch.count("\n+"), patch.count("\n-")
            additions, deletions = self._counts[change.old, change.new]
        return replace(change, additions=additions, deletions=deletions)

    def _patch(self, change: Change) -> str:
        with suppress(NotKept):
            old, new = (self._file_history.file(change, version) for version in (change.old, change.new))
            return files.patch(old.content if old else b"", new.content if new else b"")
        return "@@ The contents are no longer kept."


def _is_nothing(change: Change) -> bool:
    is_unchanged = change.old == change.new and (change.path == change.old_path or not change.new)
    return change.basis == "snapshot" and is_unchanged
