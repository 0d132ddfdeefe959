"""What the session list needs from each transcript, kept current without reading the files again."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from threadrail.sources.transcripts import cache_files
from threadrail.sources.transcripts.lines import FileState, open_binary

HEAD_BUFFER_BYTES = 32 << 10
MAX_OPENING_LINES = 300
MAX_TITLE_CHARS = 100
SAVE_SECONDS = 60
SUFFIX = ".jsonl"


class Summary(Struct, kw_only=True, gc=False):
    """What a file's two ends say."""

    state: FileState
    key: str = ""  # of its session; empty for a file that has none
    directory: str = ""
    release: str = ""
    first_words: str = ""
    model: str = ""
    created: int = 0
    updated: int = 0
    is_working: bool = False  # it ends within a run
    has_failed: bool = False
    is_damaged: bool = False  # so that no session can be read from it


S = TypeVar("S", bound=Summary)


def carried_on(earlier: S | None, state: FileState) -> S | None:
    """Keeps what a grown file's opening has said, once that has reached the first prompt."""
    return replace(earlier, state=state) if earlier and earlier.first_words else None


def as_title(text: str) -> str:
    words = " ".join(text[: 4 * MAX_TITLE_CHARS].split())
    return words if len(words) <= MAX_TITLE_CHARS else f"{words[: MAX_TITLE_CHARS - 1]}…"


class Summaries(Generic[S]):
    """Not safe for threads: its owner holds a lock."""

    def __init__(
        self,
        roots: Iterable[Path],
        cache: Path,
        kind: type[S],
        summarize: Callable[[str, BinaryIO, FileState, S | None], S],
    ) -> None:
        """`summarize` also gets the file's earlier summary, if it has only grown since."""
        self.roots = [str(root) for root in roots]
        self.by_path: dict[str, S] = {}
        self.unreadable: dict[str, str] = {}  # with the cause
        self.on_change: Callable[[str, S | None, S | None], None] = lambda path, old, new: None
        self._cache = cache
        self._kind = kind
        self._summarize = summarize
        self._saved: dict[str, S] | None = None
        self._unsaved = False
        self._saved_at = -float(SAVE_SECONDS)

    def find_files(self) -> dict[str, FileState]:
        found: dict[str, FileState] = {}
        for root in self.roots:
            found.update(self._walk(root, depth=5))
        return found

    def outdated(self, found: dict[str, FileState]) -> list[str]:
        """Lists the files that are gone, and then those that are new or changed, the latest first."""
        known = self.by_path
        changed = [path for path, state in found.items() if path not in known or known[path].state != state]
        return [*(known.keys() - found.keys()), *sorted(changed, key=lambda path: -found[path].changed)]

    def update(self, path: str) -> None:
        old = self.by_path.get(path)
        try:
            new = self._read(path, old or self._take_saved(path))
            self.unreadable.pop(path, None)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            new = None
        except OSError as error:
            new, self.unreadable[path] = None, error.strerror or ""
        if new is not old:
            self.replace(path, new)

    def replace(self, path: str, new: S | None) -> None:
        old = self.by_path.pop(path, None)
        if new:
            self.by_path[path] = new
        self.on_change(path, old, new)

    def save(self, *, now: bool = False) -> None:
        if now or (self._unsaved and time.monotonic() > self._saved_at + SAVE_SECONDS):
            cache_files.save(self._cache, self.by_path)
            self._saved, self._unsaved, self._saved_at = {}, False, time.monotonic()

    def _take_saved(self, path: str) -> S | None:
        if self._saved is None:
            self._saved = cache_files.load(self._cache, dict[str, self._kind]) or {}  # type: ignore[name-defined]
        return self._saved.pop(path, None)

    def _read(self, path: str, earlier: S | None) -> S:
        state = FileState.of(os.stat(path))  # noqa: PTH116
        if earlier and earlier.state == state:
            return earlier
        if earlier and (earlier.state.inode != state.inode or earlier.state.size >= state.size):
            earlier = None
        self._unsaved = True
        if not state.size:  # nor has a pipe, which opening would wait for
            return self._kind(state=state)
        with open_binary(path, HEAD_BUFFER_BYTES) as file:
            return self._summarize(path, file, state, earlier)

    def _walk(self, folder: str, depth: int) -> Iterator[tuple[str, FileState]]:
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except PermissionError as error:
            self.unreadable[folder] = error.strerror or ""
            return
        except OSError:
            return
        for entry in entries:
            with suppress(OSError):
                if entry.name.endswith(SUFFIX) and entry.is_file():
                    yield entry.path, FileState.of(entry.stat())
                elif depth and entry.name != "tool-results" and entry.is_dir():
                    yield from self._walk(entry.path, depth - 1)
