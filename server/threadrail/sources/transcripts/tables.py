"""Keeps the tables of the sessions in use, and those of long sessions in the cache folder too."""

import hashlib
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from threadrail.sources.transcripts import cache_files
from threadrail.sources.transcripts.lines import FileState
from threadrail.sources.transcripts.scanning import Scanner, Segment
from threadrail.sources.transcripts.table import Rows

MAX_KEPT_ROWS = 200_000
ROWS_FOR_ANY_SESSION = 2000  # so that at most 100 are kept
UNSAVED_BYTES = 4 << 20  # scanning this much again takes about as long as loading a table


class Snapshot(NamedTuple):
    """A session's table at one moment."""

    rows: Rows
    rewound: list[bytes]
    files: list[tuple[int, int, str]]  # the position of each one's first byte, its length, and its path
    version: str


@dataclass
class _Kept:
    lock: threading.Lock = field(default_factory=threading.Lock)
    scanner: Scanner | None = None
    saved_bytes: int = 0
    source: list[tuple[Segment, FileState]] = field(default_factory=list)
    snapshot: Snapshot | None = None

    @property
    def weight(self) -> int:
        rows = len(self.snapshot.rows.packed) if self.snapshot else 0
        return min(MAX_KEPT_ROWS - 10 * ROWS_FOR_ANY_SESSION, max(ROWS_FOR_ANY_SESSION, rows))


class Tables:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._kept: LRUCache[str, _Kept] = LRUCache(MAX_KEPT_ROWS, lambda kept: kept.weight)

    def snapshot(self, session_id: str, segments: Sequence[Segment], new_scanner: Callable[[], Scanner]) -> Snapshot:
        """Brings a session's table up to date. Raises `OSError` if a file cannot be read."""
        source = [(segment, FileState.of(Path(segment.path).stat())) for segment in segments]
        with self._lock:
            kept = self._kept.setdefault(session_id, _Kept())
        with kept.lock:
            if kept.snapshot is None or kept.source != source:
                scanner = self._scan(session_id, kept, segments, new_scanner)
                kept.source, kept.snapshot = source, _snapshot(scanner, segments)
                with self._lock:
                    self._kept[session_id] = kept
            return kept.snapshot

    def forget(self, session_id: str) -> None:
        with self._lock:
            self._kept.pop(session_id, None)
        self._path(session_id).unlink(missing_ok=True)

    def keep_only(self, session_ids: Collection[str]) -> None:
        with suppress(OSError):
            saved = {path.name for path in self._folder.glob("*.table")}
            for name in saved and saved - {self._name(session_id) for session_id in session_ids}:
                (self._folder / name).unlink()

    def _scan(
        self, session_id: str, kept: _Kept, segments: Sequence[Segment], new_scanner: Callable[[], Scanner]
    ) -> Scanner:
        scanner, kept.scanner = kept.scanner, None  # a scan that fails leaves it between two lines
        if scanner is None:
            scanner = cache_files.load(self._path(session_id), type(new_scanner())) or new_scanner()
            kept.saved_bytes = _bytes_read(scanner)
        while not scanner.catch_up(segments):
            scanner, kept.saved_bytes = new_scanner(), 0
        # Saving takes time in proportion to the session, so a longer one is saved less often.
        if _bytes_read(scanner) - kept.saved_bytes > max(UNSAVED_BYTES, kept.saved_bytes // 32):
            cache_files.save(self._path(session_id), scanner)
            kept.saved_bytes = _bytes_read(scanner)
        kept.scanner = scanner
        return scanner

    def _path(self, session_id: str) -> Path:
        return self._folder / self._name(session_id)

    @staticmethod
    def _name(session_id: str) -> str:
        return f"{hashlib.sha1(session_id.encode()).hexdigest()}.table"


def _bytes_read(scanner: Scanner) -> int:
    return sum(each.length for each in scanner.scanned)


def _snapshot(scanner: Scanner, segments: Sequence[Segment]) -> Snapshot:
    files = [(each.base, each.length, segment.path) for each, segment in zip(scanner.scanned, segments, strict=True)]
    last = scanner.scanned[-1]
    version = f"{last.base + last.length}.{last.edges:x}.{last.state.changed:x}"
    return Snapshot(scanner.table.visible(), list(scanner.table.rewound()), files, version)
