"""Works out what the files would be if some changes were taken back, or made again. Nothing is written here."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from threadrail.checkouts import files
from threadrail.checkouts.authors import OtherSessions
from threadrail.checkouts.changes import Change
from threadrail.checkouts.file_history import FileHistory, NotKept
from threadrail.checkouts.files import File, Overlap
from threadrail.checkouts.git import printable

MAX_SEARCHED_FILES = 20_000  # in each ignored folder
MAX_NAMED_FILES = 5  # of one ignored folder; beyond that, the folder stands for them

NOT_IN_SNAPSHOTS = "no snapshot holds it"
NOT_KEPT = "its earlier content is no longer kept"
OUTSIDE = "it is outside the checkout"
OBSTRUCTED = "something else is in its place"
BY_CHILD = "a child session changed it; undo that there"
YOU = "you or another program"


class Step(NamedTuple):
    change: Change
    start: str  # versions, as in `Change`
    end: str


class Move(NamedTuple):
    path: str
    current: File | None
    wanted: File | None
    overlap: str | None  # whose work it would overwrite
    is_private: bool  # not everyone may read what is wanted


class Reversal(NamedTuple):
    moves: list[Move]
    staying: dict[str, str]  # each with the reason
    already: frozenset[str] = frozenset()  # they lack the change without our doing, as after a stash

    @property
    def overlaps(self) -> list[Move]:
        return [move for move in self.moves if move.overlap]


class Reverser:
    def __init__(self, file_history: FileHistory, other_sessions: OtherSessions) -> None:
        self._file_history = file_history
        self._other_sessions = other_sessions

    def plan(self, checkout: Path, changes: list[Change], *, backwards: bool) -> Reversal:
        """Works out the moves that take these changes back, or make them again. They come oldest first."""
        staying: dict[str, str] = {}
        for change in changes:
            if change.checkout != str(checkout) or Path(change.path).is_absolute():
                staying[str(Path(change.checkout, change.path))] = OUTSIDE
            elif change.basis != "snapshot":
                staying[change.path] = NOT_IN_SNAPSHOTS
        held = [change for change in changes if change.basis == "snapshot" and change.checkout == str(checkout)]
        moves, already = [], set()
        for path, steps in sorted(_steps_by_file(held, backwards).items()):
            try:
                move = self._move(checkout, path, steps)
            except NotKept:
                staying[path] = NOT_KEPT
            except OSError as error:
                staying[path] = f"it cannot be read ({error.strerror})"
            else:
                if move.wanted != move.current:
                    moves.append(move)
                elif _joined(steps):
                    already.add(path)
        removed = {checkout / move.path for move in moves if move.wanted is None}
        obstructed = {move.path for move in moves if _is_obstructed(checkout, move.path, removed)}
        possible = [move for move in moves if move.path not in obstructed]
        return Reversal(possible, staying | dict.fromkeys(obstructed, OBSTRUCTED), frozenset(already))

    def _move(self, checkout: Path, path: str, steps: list[Step]) -> Move:
        current = wanted = files.read(checkout / path)
        overlap = None
        for step in _joined(steps):
            start, end = (self._file_history.file(step.change, version) for version in (step.start, step.end))
            try:
                wanted = files.carry_over(start, end, wanted)
            except Overlap:
                wanted = files.carry_over(start, end, wanted, insist=True)
                overlap = overlap or self._later_authors(checkout, path, steps)
        sharers = [step.change.shared_with for step in steps if step.change.shared_with]
        if sharers and not overlap:
            overlap = f"this session or {self._other_sessions.title(sharers[0])}, which ran at the same time"
        last_version = steps[-1].end
        return Move(path, current, wanted, overlap, is_private=files.git_mode(last_version) != last_version[:6])

    def _later_authors(self, checkout: Path, path: str, steps: list[Step]) -> str:
        own = {step.change.number for step in steps}
        since = min(step.change.created for step in steps)
        recorded = self._file_history.stored.of_file_since(str(checkout), path, since)
        others = [change for change in recorded if change.number not in own and change.state != "undone"]
        calls = self._other_sessions.calls(checkout, since, int(time.time() * 1000), [])
        editors = [call.session_id for call in calls if str(checkout / path) in (call.files or ())]
        sessions = {change.session_id for change in others} | (set(editors) - {steps[0].change.session_id})
        authors = sorted(map(self._other_sessions.title, sessions))
        with suppress(NotKept):
            is_as_they_left_it = others and self._file_history.file(others[-1], others[-1].new) == files.read(
                checkout / path
            )
            if others and not is_as_they_left_it:
                authors.append(YOU)
        return " and ".join(authors) or YOU


def _steps_by_file(changes: list[Change], backwards: bool) -> dict[str, list[Step]]:
    """Sorts changes by file. A move counts as the deletion of one file and the making of another."""
    found = defaultdict(list)
    for change in changes:
        if change.path == change.old_path:
            found[change.path].append(Step(change, change.old, change.new))
        else:
            found[change.old_path].append(Step(change, change.old, ""))
            found[change.path].append(Step(change, "", change.new))
    if not backwards:
        return found
    return {
        path: [Step(each.change, each.end, each.start) for each in reversed(steps)] for path, steps in found.items()
    }


def _joined(steps: list[Step]) -> list[Step]:
    """Joins the steps with nobody else's work between them, so that what they tried and dropped cannot overlap."""
    joined = steps[:1]
    for step in steps[1:]:
        if joined[-1].end == step.start:
            joined[-1] = joined[-1]._replace(end=step.end)
        else:
            joined.append(step)
    return [step for step in joined if step.start != step.end]


def _is_obstructed(checkout: Path, path: str, removed: set[Path]) -> bool:
    file = checkout / path
    if file.is_dir() and not file.is_symlink():
        return any(each not in removed for each in file.rglob("*") if each.is_symlink() or not each.is_dir())
    folders = (checkout / parent for parent in Path(path).parents[:-1])
    return any(each not in removed and (each.is_symlink() or each.is_file()) for each in folders)


def changed_since(checkout: Path, left_out: Iterable[str], since_ms: int) -> Iterator[str]:
    """What has been written since then in the folders that snapshots leave out."""
    for folder in (name for name in left_out if name.endswith("/")):
        walked = (Path(parent, name) for parent, _, found in os.walk(checkout / folder) for name in found)
        recent = (file for file in islice(walked, MAX_SEARCHED_FILES) if _written_at(file) >= since_ms)
        named = [file.relative_to(checkout).as_posix() for file in islice(recent, MAX_NAMED_FILES + 1)]
        yield from map(printable, named if len(named) <= MAX_NAMED_FILES else [folder])


def _written_at(file: Path) -> float:
    with suppress(OSError):
        return file.lstat().st_mtime * 1000
    return 0
