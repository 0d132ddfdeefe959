"""Claude Code's sessions, read from the transcripts in its folder."""

import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from threadrail.domain.model import Session
from threadrail.sources.claude import ID_PREFIX, LABEL, NAME, PROVIDER, TRANSCRIPTS
from threadrail.sources.claude.messages import read_content
from threadrail.sources.claude.scanner import ClaudeScanner
from threadrail.sources.claude.summary import ClaudeSummary, searched, summarize
from threadrail.sources.claude.tools import Surroundings
from threadrail.sources.common.decoding import OBJECT
from threadrail.sources.common.terminal import command_in_folder
from threadrail.sources.transcripts.history import (
    LONGEST_WAIT_SECONDS,
    RECENT_SECONDS,
    TranscriptHistory,
    latest_of,
    was_written_within,
)
from threadrail.sources.transcripts.lines import open_binary, parse
from threadrail.sources.transcripts.log import ReadContent
from threadrail.sources.transcripts.scanning import Scanner, Segment
from threadrail.sources.transcripts.summaries import Summaries

Files = dict[str, ClaudeSummary]

EXACT_OUTPUT_SINCE = (2, 1, 92)
RETENTION_SETTING = "cleanupPeriodDays"
START_TOLERANCE_SECONDS = 5


class _Process(Struct, rename="camel"):
    """What a running Claude Code says of itself."""

    pid: int
    session_id: str
    status: str | None = None


_PROCESS = msgspec.json.Decoder(_Process)


class ClaudeHistory(TranscriptHistory[ClaudeSummary]):
    name = NAME
    label = LABEL
    id_prefix = ID_PREFIX

    def __init__(self, folder: Path, cache: Path) -> None:
        super().__init__(folder, cache, Summaries([folder / TRANSCRIPTS], cache / "list", ClaudeSummary, summarize))
        self._leaf_titles: dict[str, str] = {}
        self._called: dict[str, str] = {}  # the key of each subagent, by its call's ID

    def resume_command(self, session: Session) -> str:
        """A subagent cannot be resumed by itself."""
        key = session.parent_id.removeprefix(ID_PREFIX) if session.parent_id else session.stored_id
        return command_in_folder(session.directory, "claude --resume", key)

    def running(self) -> set[str]:
        """Takes a process's own word where there is one. Older releases give none."""
        said = {ID_PREFIX + each.session_id: each.status for each in self._processes() if each.status}
        busy = {session_id for session_id, status in said.items() if status != "idle"}
        for session_id, _, summary in self._unfinished_files():
            parent_is_busy = bool(summary.parent) and ID_PREFIX + summary.parent in busy
            if session_id not in said and was_written_within(
                LONGEST_WAIT_SECONDS if parent_is_busy else RECENT_SECONDS, summary
            ):
                busy.add(session_id)
        return busy

    def warning(self) -> str | None:
        settings = self.folder / "settings.json"
        with suppress(OSError):
            if RETENTION_SETTING in (parse(OBJECT, settings.read_bytes()) or {}):
                return None
        return (
            "Claude Code deletes its transcripts after 30 days, and Threadrail keeps no copy. "
            f'To keep them, add "{RETENTION_SETTING}": 36500 to {settings}.'
        )

    def _processes(self) -> list[_Process]:
        import psutil

        found = []
        with suppress(OSError):
            for path in (self.folder / "sessions").glob("*.json"):
                with suppress(OSError, ValueError, OverflowError, psutil.Error):
                    said = parse(_PROCESS, path.read_bytes())
                    # A killed process leaves its file behind, and a later one may get its number.
                    if said and psutil.Process(said.pid).create_time() < path.stat().st_mtime + START_TOLERANCE_SECONDS:
                        found.append(said)
        return found

    def _older_format(self, summary: ClaudeSummary) -> str:
        release = tuple(int(number) for number in re.findall(r"\d{1,9}", summary.release)[:3])
        if release and release < (2,):
            return "that of 1.x, where a resumed session is a copy of its own, and output may be counted too low."
        if release and release < EXACT_OUTPUT_SINCE:
            return "that of 2.0 to 2.1.91, where output may be counted too low."
        return ""

    def _keys(self, summary: ClaudeSummary) -> list[str]:
        return [*super()._keys(summary), *(child.key for child in summary.inline_children)]

    def _on_change(self, path: str, old: ClaudeSummary | None, new: ClaudeSummary | None) -> None:
        super()._on_change(path, old, new)
        if new and new.call_id:
            self._called[new.call_id] = new.key
        if new and not new.leaf_titles.items() <= self._leaf_titles.items():
            self._leaf_titles |= new.leaf_titles
            self._retitled()

    def _complete(self) -> None:
        with self._lock:
            known = list(self._summaries.by_path.items())
        unsearched = [(path, summary) for path, summary in known if summary.searched_bytes < summary.state.size]
        for path, summary in unsearched:
            if self._watch and self._watch.stopped.is_set():
                return
            with suppress(OSError), open_binary(path) as file:
                whole = searched(summary, file)
                with self._lock:
                    if self._summaries.by_path.get(path) is summary:
                        self._summaries.replace(path, whole)
        if unsearched:
            with self._lock:
                self._summaries.save(now=True)

    def _session(self, key: str, files: Files) -> Session:
        _, summary = latest_of(files)
        if key != summary.key:
            child = next(each for each in summary.inline_children if each.key == key)
            own = replace(summary, created=child.created, updated=child.created, has_failed=False)
            return self._make_session(key, own, own, title=child.first_words, provider=PROVIDER, parent=summary.key)
        title = summary.custom_title or summary.given_title or self._leaf_titles.get(summary.leaf, "")
        return self._make_session(key, summary, summary, title=title, provider=PROVIDER, parent=summary.parent)

    def _segments(self, key: str, files: Files) -> list[Segment]:
        return [Segment(latest_of(files)[0])]

    def _new_scanner(self, key: str, files: Files) -> Scanner:
        _, summary = latest_of(files)
        if key != summary.key:
            return ClaudeScanner(thread=key)
        return ClaudeScanner(thread=None if summary.parent else "")

    def _reader(self, key: str, files: Files) -> ReadContent:
        path, summary = latest_of(files)
        (root,) = self._summaries.roots
        project_folder = Path(root, path[len(root) + 1 :].partition(os.sep)[0])
        inline = {child.prompt_key: child.key for child in summary.inline_children}
        return partial(read_content, Surroundings(project_folder, inline or self._called), self._prices)
