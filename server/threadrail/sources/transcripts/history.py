"""A folder of transcripts as a `History`."""

import threading
import time
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Generic
from zlib import crc32

from threadrail.domain.errors import Refusal, no_such_session
from threadrail.domain.history import History, Revision, SourceSnapshots
from threadrail.domain.model import Attachment, ModelChoice, Session
from threadrail.domain.paths import normal_path
from threadrail.sources.transcripts.log import ReadContent, TranscriptLog
from threadrail.sources.transcripts.prices import Prices
from threadrail.sources.transcripts.scanning import Scanner, Segment
from threadrail.sources.transcripts.summaries import S, Summaries
from threadrail.sources.transcripts.tables import Tables
from threadrail.sources.transcripts.watching import Watch

USUAL_MESSAGE_BYTES = 6000
RECENT_SECONDS = 15  # an unfinished run that has written so lately is taken to go on
LONGEST_WAIT_SECONDS = 24 * 3600  # for a command or the user, where a process shows that the run goes on
FIRST_LISTING_SECONDS = 0.05


class TranscriptHistory(History, Generic[S]):
    """Subclasses say which sessions a file has, and what its lines mean."""

    export_suffix = "jsonl"
    snapshots = SourceSnapshots()

    def __init__(self, folder: Path, cache: Path, summaries: Summaries[S]) -> None:
        self.folder = folder
        self._summaries = summaries
        self._summaries.on_change = self._on_change
        self._tables = Tables(cache)
        self._prices = Prices(cache / "prices")
        self._lock = threading.RLock()
        self._files: defaultdict[str, dict[str, S]] = defaultdict(dict)  # by the key of each session, then by path
        self._sessions: dict[str, Session | None] = {}  # by key
        self._unfinished: set[str] = set()  # keys
        self._writes = 0
        self._state = 0
        self._watch: Watch | None = None
        self._has_listed = threading.Event()

    @abstractmethod
    def _session(self, key: str, files: dict[str, S]) -> Session | None: ...

    @abstractmethod
    def _segments(self, key: str, files: dict[str, S]) -> list[Segment]: ...

    @abstractmethod
    def _new_scanner(self, key: str, files: dict[str, S]) -> Scanner: ...

    @abstractmethod
    def _reader(self, key: str, files: dict[str, S]) -> ReadContent: ...

    @abstractmethod
    def _older_format(self, summary: S) -> str: ...

    def _keys(self, summary: S) -> list[str]:
        """Names the sessions that lie in a file."""
        return [summary.key] if summary.key else []

    def _complete(self) -> None:
        """Reads what the first listing had no time for."""

    def follow(self, *, at_once: bool = False) -> None:
        if not at_once:
            self._look_at_all()
        self._watch = Watch(self._summaries.roots, self._on_watch)

    def revision(self) -> Revision:
        self._be_current()
        return Revision(self._writes)

    def file_state(self) -> str:
        self._be_current()
        return f"{self._state:x}"

    def sessions(self) -> list[Session]:
        self._be_current()
        with self._lock:
            return [session for session in map(self._known, self._files) if session]

    def stamped_sessions(self) -> list[tuple[Session, str]]:
        self._be_current()
        with self._lock:
            sessions = ((self._known(key), files) for key, files in self._files.items())
            return [(session, _stamp(session, files)) for session, files in sessions if session]

    def count_messages(self) -> int:
        self._be_current()
        with self._lock:
            return sum(summary.state.size for summary in self._summaries.by_path.values()) // USUAL_MESSAGE_BYTES

    def find(self, session_id: str) -> Session | None:
        if not session_id.startswith(self.id_prefix):
            return None
        key = session_id.removeprefix(self.id_prefix)
        with self._lock:
            paths = list(self._files.get(key, ()))
            for path in paths:
                self._summaries.update(path)
            if not paths or self._files.get(key, {}).keys() != set(paths):  # it may be new, or have been moved
                self._look_for(key)
            return self._known(key)

    @contextmanager
    def open(self, session_id: str, *, with_undone: bool = False) -> Iterator[TranscriptLog]:
        key = session_id.removeprefix(self.id_prefix)
        with self._lock:
            session = self.find(session_id)
            if session is None:
                raise no_such_session()
            files = dict(self._files[key])
            segments, read = self._segments(key, files), self._reader(key, files)
        try:
            snapshot = self._tables.snapshot(session_id, segments, partial(self._new_scanner, key, files))
        except FileNotFoundError:
            raise no_such_session() from None
        except OSError as error:
            raise Refusal("unavailable", f"{error.filename} cannot be read: {error.strerror}.") from None
        log = TranscriptLog(session, snapshot, read, partial(self._tables.forget, session_id))
        with log.closing:
            yield log

    def sessions_with_queues(self) -> list[str]:
        return []

    def attachment_content(self, attachment: Attachment) -> bytes | None:
        return None

    def export(self, session: Session, batches: Iterable[list[bytes]]) -> Iterator[bytes]:
        with self.open(session.id) as log:
            return log.all_lines()

    def problems(self) -> list[str]:
        self._be_current()
        with self._lock:
            damaged = {path: "it is damaged" for path, each in self._summaries.by_path.items() if each.is_damaged}
            return [
                f"{path} cannot be read: {cause}." for path, cause in (self._summaries.unreadable | damaged).items()
            ]

    def formats(self) -> list[str]:
        """Describes each session's format, unless it is the current one."""
        sessions = self.sessions()
        with self._lock:
            files = (self._files.get(session.stored_id) for session in sessions)
            return [self._older_format(latest_of(each)[1]) for each in files if each]

    def close(self) -> None:
        if self._watch:
            self._watch.close()
        self._prices.close()

    def _unfinished_files(self) -> list[tuple[str, str, S]]:
        """Lists the session ID, path and summary of each latest file that ends within a run."""
        with self._lock:
            latest = ((key, *latest_of(self._files[key])) for key in self._unfinished)
            return [(self.id_prefix + key, path, summary) for key, path, summary in latest if summary.is_working]

    def _make_session(
        self,
        key: str,
        first: S,
        last: S,
        *,
        title: str,
        provider: str,
        parent: str = "",
        fork_of: str = "",
        archived: bool = False,
    ) -> Session:
        directory = normal_path(last.directory)
        root = _project_root(directory)
        return Session(
            id=self.id_prefix + key,
            stored_id=key,
            source=self.name,
            layout="lines",
            title=title or first.first_words or last.first_words or "Untitled session",
            directory=directory,
            project_id=f"{crc32(root.encode()):08x}",
            project_root=root,
            workspace_id=None,
            parent_id=self.id_prefix + parent if parent else None,
            fork_of=self.id_prefix + fork_of if fork_of else None,
            created=first.created or last.updated,
            updated=last.updated or last.state.changed // 1_000_000,
            archived=archived,
            agent=None,
            model=ModelChoice(provider, last.model) if last.model else None,
            spent=None,
            failed=last.has_failed,
            undo_message_id=None,
            undo_part_id=None,
        )

    def _known(self, key: str) -> Session | None:
        if key not in self._files:
            return None
        if key not in self._sessions:
            self._sessions[key] = self._session(key, self._files[key])
        return self._sessions[key]

    def _on_change(self, path: str, old: S | None, new: S | None) -> None:
        for summary in filter(None, (old, new)):
            self._state ^= crc32(f"{path} {summary.state}".encode(errors="replace"))
            for key in self._keys(summary):
                self._sessions.pop(key, None)
                if summary is new:
                    self._files[key][path] = summary
                    if summary.is_working and key == summary.key:
                        self._unfinished.add(key)
                elif self._files[key].pop(path) and not self._files[key]:
                    del self._files[key]
                    self._unfinished.discard(key)
        self._writes += 1

    def _retitled(self) -> None:
        """Notes that something outside the sessions' own files may have changed their titles."""
        self._sessions.clear()
        self._writes += 1

    def _be_current(self) -> None:
        if self._watch:
            self._has_listed.wait()
        else:
            self._look_at_all()

    def _on_watch(self, paths: set[str] | None) -> None:
        if paths is None:
            self._look_at_all()
            return
        with self._lock:
            for path in paths:
                self._summaries.update(path)
            self._summaries.save()

    def _look_at_all(self) -> None:
        """Reads the newest files first. A listing waits only a moment for a watch, which goes on with the others."""
        try:
            found, writes = self._summaries.find_files(), self._writes
            deadline = time.monotonic() + FIRST_LISTING_SECONDS
            with self._lock:
                outdated = self._summaries.outdated(found)
            for path in outdated:
                with self._lock:
                    self._summaries.update(path)
                if time.monotonic() > deadline:
                    self._has_listed.set()
        finally:
            self._has_listed.set()
        self._complete()
        if self._writes != writes:
            with self._lock:
                self._summaries.save()
                self._tables.keep_only([self.id_prefix + key for key in self._files])

    def _look_for(self, key: str) -> None:
        """Reads the files that are named after a session, or else all that are new."""
        outdated = self._summaries.outdated(self._summaries.find_files())
        for path in [path for path in outdated if key in path] or outdated:
            self._summaries.update(path)


def latest_of(files: dict[str, S]) -> tuple[str, S]:
    return max(files.items(), key=lambda item: (item[1].updated, item[0]))


def was_written_within(seconds: float, summary: S) -> bool:
    return time.time() - min(summary.state.changed / 1e9, summary.updated / 1000) < seconds


def _stamp(session: Session, files: dict[str, S]) -> str:
    return f"{crc32(repr((session.title, sorted(each.state for each in files.values()))).encode()):x}"


@lru_cache(maxsize=4096)
def _project_root(directory: str) -> str:
    """Finds the repository that a folder belongs to, as OpenCode does. A worktree belongs to its main checkout."""
    folder = Path(directory)
    try:
        for candidate in (folder, *folder.parents) if folder.is_absolute() else ():
            marker = candidate / ".git"
            if marker.is_file():
                main, found, _ = marker.read_text().removeprefix("gitdir: ").partition("/.git/worktrees/")
                return str((candidate / main).resolve()) if found else str(candidate)
            if marker.is_dir():
                return str(candidate)
    except (OSError, ValueError):
        pass
    return directory
