"""What the session list needs from a transcript. The ID comes from its name, since files mix `sessionId`s."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from threadrail.sources.claude.records import SYNTHETIC, Head, command_in, speech_in, spoken
from threadrail.sources.claude.tools import prompt_key
from threadrail.sources.common.decoding import OBJECT, decode, text_in
from threadrail.sources.transcripts.lines import FileState, backwards, forwards, milliseconds, parse, read_at
from threadrail.sources.transcripts.summaries import MAX_OPENING_LINES, SUFFIX, Summary, as_title, carried_on

SUBAGENT_PREFIX = "agent-"
WARM_UP = "Warmup"  # release 2.0 starts subagents with this prompt, only to fill a cache
SEARCH_BYTES = 1 << 20
FAILED_TITLES = ("Invalid API key", "API Error", "Credit balance")  # release 1.0 stores the error as the title
TITLE_MARK = b'-title"'


class InlineChild(Struct, array_like=True):
    """A subagent whose lines are in its parent's file, as in release 1.0."""

    key: str
    prompt_key: str
    first_words: str
    created: int


class ClaudeSummary(Summary):
    parent: str = ""
    call_id: str = ""  # that started this subagent
    custom_title: str = ""
    given_title: str = ""  # by a model
    leaf: str = ""  # the UUID of its last message
    leaf_titles: dict[str, str] = {}  # mostly for the leaves of other files
    inline_children: list[InlineChild] = []
    searched_bytes: int = 0  # how far titles and inline children have been looked for


class _Line(Head):
    cwd: str | None = None
    version: str | None = None
    session_id: str | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    summary: Any = None


_LINE = msgspec.json.Decoder(_Line)


def summarize(path: str, file: BinaryIO, state: FileState, earlier: ClaudeSummary | None) -> ClaudeSummary:
    summary = carried_on(earlier, state) or _from_opening(path, file, state)
    if summary.key:
        _add_ending(summary, file)
    is_searched = earlier is not None and earlier.searched_bytes == earlier.state.size
    return searched(summary, file) if is_searched else summary


def searched(summary: ClaudeSummary, file: BinaryIO) -> ClaudeSummary:
    """Adds what can stand anywhere in a file, from the bytes that have not been searched yet."""
    start, end = summary.searched_bytes, summary.state.size
    summary = replace(summary, searched_bytes=end, inline_children=list(summary.inline_children))
    is_old = summary.release.startswith(("0.", "1.")) and not summary.parent
    if summary.key and (is_old or _has_title(file, start, end)):
        start = _line_start(file, start)
        for _, line in forwards(file, start, end):
            record = parse(_LINE, line) if is_old or TITLE_MARK in line[:40] else None
            if record:
                _add_title(summary, record)
                _add_inline_child(summary, record)
    return summary


def _has_title(file: BinaryIO, start: int, end: int) -> bool:
    pieces = range(_line_start(file, start), end, SEARCH_BYTES)
    return any(TITLE_MARK in read_at(file, piece, SEARCH_BYTES + len(TITLE_MARK)) for piece in pieces)


def _line_start(file: BinaryIO, offset: int) -> int:
    """Goes back over a line that was half written when the file was last searched."""
    if offset == 0 or read_at(file, offset - 1, 1) == b"\n":
        return offset
    return offset - len(next(backwards(file, offset)))


def _from_opening(path: str, file: BinaryIO, state: FileState) -> ClaudeSummary:
    name = os.path.basename(path).removesuffix(SUFFIX)  # noqa: PTH119
    summary, is_subagent = ClaudeSummary(state=state), name.startswith(SUBAGENT_PREFIX)
    has_messages, has_bad_lines, command = False, False, ""
    for number, (_, line) in enumerate(forwards(file, 0, state.size)):
        record = parse(_LINE, line)
        if record is None:
            has_bad_lines |= bool(line.strip(b"\0\r\n "))
            continue
        if record.message or record.type == "queue-operation":  # which comes before the lines that a fork copies
            summary.created = summary.created or milliseconds(record.timestamp)
        summary.directory = summary.directory or record.cwd or ""
        summary.release = summary.release or record.version or ""
        _add_title(summary, record)
        if record.message and record.type in ("user", "assistant"):
            has_messages = True
            summary.parent = summary.parent or (is_subagent and record.session_id) or ""
            speech = speech_in(record) if record.type == "user" else None
            if speech == "prompt":
                summary.first_words = as_title(spoken(record.message.content))
                break
            if speech == "command":
                command = as_title(command_in(spoken(record.message.content)))
            elif speech is None and command:  # the model answers it
                break
        if has_messages and number > MAX_OPENING_LINES:
            break
    summary.is_damaged = has_bad_lines and not has_messages
    summary.given_title = summary.given_title or (command if not summary.first_words else "")
    if has_messages and summary.first_words != (WARM_UP if is_subagent else None):
        summary.key = name.removeprefix(SUBAGENT_PREFIX)
    if is_subagent:
        _add_meta(summary, Path(path))
    return summary


def _add_meta(summary: ClaudeSummary, path: Path) -> None:
    owner = next((folder.parent.name for folder in path.parents[:3] if folder.name == "subagents"), None)
    summary.parent = owner or summary.parent
    with suppress(OSError):
        meta = decode(OBJECT, path.with_suffix(".meta.json").read_bytes()) or {}
        summary.custom_title, summary.call_id = text_in(meta.get("description")), text_in(meta.get("toolUseId"))
    summary.given_title = summary.given_title or summary.first_words or "Subagent"


def _add_title(summary: ClaudeSummary, record: _Line) -> None:
    if record.type == "custom-title":
        summary.custom_title = record.custom_title or ""
    elif record.type == "ai-title":
        summary.given_title = record.ai_title or ""
    elif record.type == "summary" and record.leaf_uuid and not text_in(record.summary).startswith(FAILED_TITLES):
        summary.leaf_titles = summary.leaf_titles | {record.leaf_uuid: text_in(record.summary)}


def _add_inline_child(summary: ClaudeSummary, record: _Line) -> None:
    if record.is_sidechain and record.uuid and not record.parent_uuid and record.type == "user" and record.message:
        prompt = spoken(record.message.content)
        if all(child.key != record.uuid for child in summary.inline_children):
            child = InlineChild(record.uuid, prompt_key(prompt), as_title(prompt), milliseconds(record.timestamp))
            summary.inline_children.append(child)


def _add_ending(summary: ClaudeSummary, file: BinaryIO) -> None:
    later = []
    for line in backwards(file, summary.state.size):
        record = parse(_LINE, line)
        if record and record.message and (record.type == "assistant" or (record.type == "user" and not record.is_meta)):
            summary.updated, summary.leaf = milliseconds(record.timestamp) or summary.updated, record.uuid or ""
            summary.has_failed = bool(record.is_api_error_message)
            summary.is_working = _goes_on(record)
            if record.message.model not in (None, SYNTHETIC):
                summary.model = record.message.model or ""
            break
        later += [record] if record else []
    for record in reversed(later):
        _add_title(summary, record)


def _goes_on(record: _Line) -> bool:
    if record.type == "user":
        return speech_in(record) in ("prompt", "nothing", "note")
    blocks = record.message.content if record.message and isinstance(record.message.content, list) else []
    return bool(record.message and record.message.stop_reason == "tool_use") or any(
        block.type in ("tool_use", "thinking") for block in blocks[-1:]
    )
