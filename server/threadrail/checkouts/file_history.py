"""What a session's messages did to files: by our snapshots, else by the agent's own, else by their tool calls."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from threadrail.checkouts import git
from threadrail.checkouts.authors import OtherSessions, calls_in, claimed_change, likeliest
from threadrail.checkouts.changes import Change, ChangeStore, change_of_call, fields_of_difference
from threadrail.checkouts.contents import Contents
from threadrail.checkouts.files import File, git_mode
from threadrail.checkouts.git import NO_SETTINGS, SUBMODULE_MODE, GitError, checkout_of
from threadrail.checkouts.recorder import Recorder
from threadrail.domain.model import Message, Session, StepSnapshots
from threadrail.domain.paths import name_within
from threadrail.history.histories import Histories
from threadrail_shared.leaf import precedes

LONGEST_STEP_MS = 600_000  # assumed for a call that does not say when it ended


class NotKept(Exception):
    """A file's content is past the bounds of what is kept."""


class FileHistory:
    def __init__(
        self,
        changes: ChangeStore,
        contents: Contents,
        recorder: Recorder,
        other_sessions: OtherSessions,
        histories: Histories,
    ) -> None:
        self.stored = changes
        self._contents = contents
        self._recorder = recorder
        self._other_sessions = other_sessions
        self._histories = histories
        self._adopting = threading.Lock()

    def of_messages(self, session: Session, messages: list[Message]) -> list[Change]:
        """Lists the messages' changes, oldest first. Those that are known only from calls may not be stored."""
        self.adopt(session, messages)
        wanted, observed = {message.id for message in messages}, self.stored.observed(session.id)
        stored = [change for change in self.stored.of_session(session.id) if change.message_id in wanted]
        checkout = checkout_of(session.directory) or Path(session.directory)
        told = [
            change_of_call(session, message, checkout, call)
            for message in messages
            if message.id not in observed
            for call in message.changes(session.directory)
        ]
        return sorted(stored + told, key=lambda change: change.created)

    def can_adopt(self, session: Session) -> bool:
        checkout = checkout_of(session.directory)
        return checkout is not None and self._source_repository(session.id, checkout) is not None

    def adopt(self, session: Session, messages: Iterable[Message]) -> None:
        """Stores the changes of steps that we did not see run, as the agent's own snapshots have them."""
        checkout = checkout_of(session.directory)
        repository = self._source_repository(session.id, checkout) if checkout else None
        if checkout is None or repository is None:
            return
        with self._adopting:
            recording_after = self._recorder.recording_after(session.id)
            observed = self.stored.observed(session.id)
            for message in messages:
                position = message.header.position
                being_recorded = recording_after is not None and precedes(recording_after, position)
                if message.snapshots and message.finished and message.id not in observed and not being_recorded:
                    changes = self._from_snapshots(session, message, message.snapshots, checkout, repository)
                    self.stored.mark_observed(session.id, [message.id], list(changes))

    def file(self, change: Change, version: str) -> File | None:
        """One of a change's two contents. Raises `NotKept`."""
        if not version:
            return None
        mode, blob = git_mode(version), version.split()[1]
        content = self._contents.get(blob)
        if content is not None:
            return File(mode, content)
        repository = self._source_repository(change.session_id, Path(change.checkout))
        if repository:
            with suppress(GitError):
                content = git.read_blobs(repository, [blob], NO_SETTINGS | {"GIT_DIR": str(repository)}).get(blob)
        if content is None:
            raise NotKept
        return File(mode, content)

    def _source_repository(self, session_id: str, checkout: Path) -> Path | None:
        return self._histories.of(session_id).snapshots.repository(checkout)

    def _from_snapshots(
        self, session: Session, message: Message, trees: StepSnapshots, checkout: Path, repository: Path
    ) -> Iterator[Change]:
        told = [change_of_call(session, message, checkout, call) for call in message.changes(session.directory)]
        try:
            variables = NO_SETTINGS | {"GIT_DIR": str(repository)}
            found = git.differences(repository, _tree(trees.before), _tree(trees.after), variables)
        except GitError:
            found = []
            told += _changes_by_name(session, message, checkout, trees.files, told)
        own = calls_in(session, [message])
        until = max((call.ended or call.created + LONGEST_STEP_MS for call in own), default=0)
        calls = own + self._other_sessions.calls(checkout, message.created, until, own) if own else []
        held = set()
        for difference in found:
            claims = likeliest(checkout / difference.path, calls, message.created)
            if session.id in claims and SUBMODULE_MODE not in (difference.old_mode, difference.new_mode):
                held |= {difference.path, difference.old_path}
                yield claimed_change(claims[session.id], claims, checkout, fields_of_difference(difference))
        yield from (change for change in told if change.path not in held)


def _changes_by_name(
    session: Session, message: Message, checkout: Path, files: Iterable[str], known: list[Change]
) -> list[Change]:
    """Lists the files that a message names as changed, for when the agent has dropped its old trees."""
    paths = {name_within(name, str(checkout)) for name in files}
    paths -= {path for change in known for path in (change.path, change.old_path)}
    change = partial(Change, session_id=session.id, message_id=message.id, created=message.created, basis="call")
    return [change(checkout=str(checkout), path=path, old_path=path) for path in sorted(paths)]


def _tree(name: str | None) -> str:
    """Gives a stored tree's name, unless it could pass for one of git's options."""
    return name if name and name.isalnum() else "missing"
