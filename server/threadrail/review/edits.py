"""A session's changes to files: the recorded ones, and for the other messages what the index has of their calls."""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from threadrail.checkouts.changes import Change
from threadrail.checkouts.file_history import FileHistory
from threadrail.domain.model import Message, Session
from threadrail.history.histories import Histories
from threadrail.history.walk import batches, read_without_text
from threadrail.index.totals import Edit, Totals
from threadrail.review.diffs import ChangedFile, Diffs, by_file
from threadrail.review.turns import Turn
from threadrail_shared.leaf import Position, precedes

ADOPTING_SECONDS = 1  # for each request; the next one goes on
ADOPTED_AT_ONCE = 20


class Step(NamedTuple):
    """One edit of one file."""

    message_id: str
    file: ChangedFile


class _Known(NamedTuple):
    recorded: list[tuple[Position | None, Change]]  # None where the message was undone and the file was kept
    told: list[Edit]
    observed: set[str]
    is_complete: bool


class Edits:
    def __init__(self, histories: Histories, totals: Totals, file_history: FileHistory, diffs: Diffs) -> None:
        self._histories = histories
        self._totals = totals
        self._file_history = file_history
        self._diffs = diffs

    def of_turn(self, session: Session, turn: Turn) -> list[ChangedFile]:
        return self.of_messages(session, self.messages_of(session, turn))

    def messages_of(self, session: Session, turn: Turn) -> list[Message]:
        """Reads a turn's messages without their text."""
        with self._histories.open(session.id) as log:
            messages = [read_without_text(log, turn.prompt)]
        for batch in batches(self._histories, session.id, read_without_text, turn.prompt.position, turn.end):
            messages += batch
        return messages

    def of_messages(self, session: Session, messages: list[Message]) -> list[ChangedFile]:
        return self.listed(session, self._file_history.of_messages(session, messages))

    def listed(self, session: Session, changes: list[Change]) -> list[ChangedFile]:
        """Each file once, with the sum of its changes."""
        shown: set[tuple[str, str]] = set()

        def told(change: Change) -> list[str]:
            """Gives a message's patches for a file once, however many calls made them."""
            if (change.message_id, change.path) in shown:
                return []
            shown.add((change.message_id, change.path))
            return self._patches_of(session, change)

        return by_file(self._diffs.of(change, session.directory, told) for change in self._diffs.net(changes))

    def of_turns(self, session: Session, edges: Sequence[Position]) -> list[list[ChangedFile]]:
        """Lists the changed files of the turns that lie between each of these positions and the next."""
        known = self._known(session, edges[0], edges[-1])
        recorded: list[list[Change]] = [[] for _ in edges[1:]]
        told: list[list[ChangedFile]] = [[] for _ in edges[1:]]
        for position, change in known.recorded:
            if position is not None:
                recorded[bisect_left(edges, position) - 1].append(change)
        for edit in known.told:
            if edit.message_id not in known.observed:
                told[bisect_left(edges, edit.position) - 1].append(_told_file(edit))
        return [by_file(self.listed(session, changes) + calls) for changes, calls in zip(recorded, told, strict=True)]

    def steps(self, session: Session) -> tuple[list[Step], bool]:
        """Every edit in order, and whether that is all of them yet."""
        with self._histories.open(session.id) as log:
            start, last = log.start, log.last
        known = self._known(session, start, last)
        recorded: defaultdict[tuple[str, str], list[ChangedFile]] = defaultdict(list)
        told: defaultdict[tuple[str, str], list[ChangedFile]] = defaultdict(list)
        order: dict[tuple[str, str], Position] = {}
        for position, change in known.recorded:
            key = change.message_id, change.name_in(session.directory)
            recorded[key].append(self._diffs.of(change, session.directory, partial(self._patches_of, session)))
            order[key] = last if position is None else position
        for edit in known.told:
            key = edit.message_id, edit.path
            if edit.message_id not in known.observed or key in recorded:
                patches = partial(self._patches, session, *key, len(told[key]))
                told[key].append(_told_file(edit)._replace(patches=patches))
                order[key] = edit.position
        steps = []
        for key in sorted(order, key=order.__getitem__):
            # One snapshot can hold several calls' edits of a file.
            edits = told[key] if len(told[key]) > len(recorded[key]) else recorded[key]
            steps += [Step(key[0], file) for file in edits]
        return steps, known.is_complete

    def _known(self, session: Session, after: Position, through: Position) -> _Known:
        is_complete = self._adopt(session, after, through)
        observed, changes = (
            self._file_history.stored.observed(session.id),
            self._file_history.stored.of_session(session.id),
        )
        with self._histories.open(session.id) as log:
            headers = {key: log.find(key) for key in {change.message_id for change in changes}}
        recorded: list[tuple[Position | None, Change]] = []
        for change in changes:
            header = headers[change.message_id]
            if header and precedes(after, header.position) and not precedes(through, header.position):
                recorded.append((header.position, change))
            elif header is None and change.state == "kept":
                recorded.append((None, change))
        return _Known(recorded, self._totals.edits(session.id, after, through), observed, is_complete)

    def _adopt(self, session: Session, after: Position, through: Position) -> bool:
        """Stores the changes of steps that we did not see run. Gives False if there was not time for all."""
        if not self._file_history.can_adopt(session):
            return True
        observed, deadline = self._file_history.stored.observed(session.id), time.monotonic() + ADOPTING_SECONDS
        unseen = [key for key in self._totals.steps_with_snapshots(session.id, after, through) if key not in observed]
        for start in range(0, len(unseen), ADOPTED_AT_ONCE):
            if time.monotonic() > deadline:
                return False
            with self._histories.open(session.id) as log:
                headers = filter(None, map(log.find, unseen[start : start + ADOPTED_AT_ONCE]))
                messages = [read_without_text(log, header) for header in headers]
            self._file_history.adopt(session, messages)
        return True

    def _patches_of(self, session: Session, change: Change) -> list[str]:
        return self._patches(session, change.message_id, change.name_in(session.directory))

    def _patches(self, session: Session, message_id: str, path: str, number: int | None = None) -> list[str]:
        with self._histories.open(session.id) as log:
            header = log.find(message_id)
            changes = log.message(header).changes(session.directory) if header else []
        patches = [change.patch for change in changes if change.path == path]
        return patches if number is None else patches[number : number + 1]


def _told_file(edit: Edit) -> ChangedFile:
    return ChangedFile(edit.path, edit.old_path, edit.additions, edit.deletions, note="From the tool call.")
