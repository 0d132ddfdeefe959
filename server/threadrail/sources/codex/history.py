"""Codex's threads, read from the rollout files in its folder."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from zlib import crc32

import msgspec
from msgspec import Struct

from threadrail.domain.model import Session
from threadrail.sources.codex import ID_PREFIX, LABEL, NAME, PROVIDER, TRANSCRIPTS
from threadrail.sources.codex.messages import read_content
from threadrail.sources.codex.scanner import CodexScanner
from threadrail.sources.codex.summary import CodexSummary, summarize
from threadrail.sources.common.terminal import command_in_folder
from threadrail.sources.transcripts.history import (
    LONGEST_WAIT_SECONDS,
    RECENT_SECONDS,
    TranscriptHistory,
    was_written_within,
)
from threadrail.sources.transcripts.lines import FileState, parse
from threadrail.sources.transcripts.log import ReadContent
from threadrail.sources.transcripts.scanning import Scanner, Segment
from threadrail.sources.transcripts.summaries import Summaries

Files = dict[str, CodexSummary]

ARCHIVE = "archived_sessions"


class _Name(Struct):
    id: str
    thread_name: str


_NAME = msgspec.json.Decoder(_Name)


class CodexHistory(TranscriptHistory[CodexSummary]):
    name = NAME
    label = LABEL
    id_prefix = ID_PREFIX

    def __init__(self, folder: Path, cache: Path) -> None:
        roots = folder / TRANSCRIPTS, folder / ARCHIVE
        super().__init__(folder, cache, Summaries(roots, cache / "list", CodexSummary, summarize))
        self._paths: dict[str, str] = {}  # by the name of each file
        self._names_file = folder / "session_index.jsonl"
        self._names: dict[str, str] = {}
        self._names_state: FileState | None = None
        self._holders: dict[str, tuple[FileState, int | None]] = {}  # the process that has each unfinished file open

    def resume_command(self, session: Session) -> str:
        return command_in_folder(session.directory, "codex resume", session.stored_id)

    def file_state(self) -> str:
        return f"{super().file_state()}.{crc32(repr(self._names_state).encode()):x}"

    def find(self, session_id: str) -> Session | None:
        self._read_names()
        return super().find(session_id)

    def running(self) -> set[str]:
        """A crash also leaves a turn unfinished, but then no process has the file open."""
        return {
            session_id
            for session_id, path, summary in self._unfinished_files()
            if was_written_within(RECENT_SECONDS, summary)
            or (was_written_within(LONGEST_WAIT_SECONDS, summary) and self._is_held(path, summary))
        }

    def problems(self) -> list[str]:
        problems = super().problems()
        with self._lock:
            too_old = sum(summary.is_too_old for summary in self._summaries.by_path.values())
        packed = sum(1 for root in self._summaries.roots for _ in Path(root).rglob("*.jsonl.zst"))
        if too_old:
            problems.append(f"Codex’s files in the format from before 0.34 are not read. There are {too_old:,}.")
        if packed:
            problems.append(f"Codex’s compressed files (.jsonl.zst) are not read. There are {packed:,}.")
        return problems

    def _is_held(self, path: str, summary: CodexSummary) -> bool:
        import psutil

        state, holder = self._holders.get(path, (None, None))
        if state != summary.state:
            holder, real_path = None, str(Path(path).resolve())
            for process in psutil.process_iter(["name"]):
                with suppress(psutil.Error):
                    is_codex = NAME in (process.info["name"] or "")
                    if is_codex and any(file.path == real_path for file in process.open_files()):
                        holder = process.pid
            self._holders[path] = summary.state, holder
        return holder is not None and psutil.pid_exists(holder)

    def _older_format(self, summary: CodexSummary) -> str:
        return "" if summary.is_paginated else "that of 0.34 to 0.146, where a command’s output may have been cut."

    def _be_current(self) -> None:
        super()._be_current()
        self._read_names()

    def _read_names(self) -> None:
        with self._lock, suppress(OSError):
            state = FileState.of(self._names_file.stat())
            if state != self._names_state:
                names = (parse(_NAME, line) for line in self._names_file.read_bytes().splitlines())
                self._names, self._names_state = {each.id: each.thread_name for each in names if each}, state
                self._retitled()

    def _on_change(self, path: str, old: CodexSummary | None, new: CodexSummary | None) -> None:
        super()._on_change(path, old, new)
        if old and self._paths.get(old.name) == path:
            del self._paths[old.name]
        if new and new.key:
            self._paths[new.name] = path

    def _session(self, key: str, files: Files) -> Session | None:
        ordered = _in_order(files)
        (_, first), (path, last) = ordered[0], ordered[-1]
        if not (first.first_words or first.base or last.first_words):
            return None
        return self._make_session(
            key,
            first,
            last,
            title=self._names.get(key) or _first_words(ordered),
            provider=last.provider or PROVIDER,
            parent=first.parent,
            fork_of=first.fork_of,
            archived=path.startswith(self._summaries.roots[1]),
        )

    def _segments(self, key: str, files: Files) -> list[Segment]:
        """Lists the shared parts of other threads' files, and then each file of its own, since a revert starts one."""
        ordered = _in_order(files)
        segments, base = [Segment(path, None, summary.name) for path, summary in ordered], ordered[0][1].base
        while base and all(each.name != base.thread_id for each in segments):
            path = self._paths.get(base.thread_id)
            if path:
                self._summaries.update(path)
            if base.thread_id not in self._paths:  # it may have been archived, or not be listed yet
                self._look_for(base.thread_id)
            path = self._paths.get(base.thread_id)
            if path is None:
                break
            segments.insert(0, Segment(path, base.end_byte_offset, base.thread_id))
            base = self._summaries.by_path[path].base
        return segments

    def _new_scanner(self, key: str, files: Files) -> Scanner:
        return CodexScanner()

    def _reader(self, key: str, files: Files) -> ReadContent:
        return partial(read_content, self._prices, _in_order(files)[-1][1].provider or PROVIDER)


def _first_words(ordered: list[tuple[str, CodexSummary]]) -> str:
    """Gives the first prompt that no revert has taken back."""
    _, kept = ordered[0]
    for _, later in ordered[1:]:
        base = later.base
        if base is None or (base.thread_id == kept.name and base.end_byte_offset < kept.first_prompt_at):
            kept = later
    return kept.first_words or "Untitled session"


def _in_order(files: Files) -> list[tuple[str, CodexSummary]]:
    """Keeps one file of each name, since a copy in the archive is no later part."""
    by_name = {summary.name: (path, summary) for path, summary in sorted(files.items(), key=lambda f: f[1].state.size)}
    return sorted(by_name.values(), key=lambda file: (file[1].created, file[1].name))
