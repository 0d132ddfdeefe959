"""What the session list needs from a rollout file."""

import os
from itertools import islice
from typing import Any, BinaryIO

import msgspec
from msgspec import Struct

from threadrail.sources.codex.records import CALLS, HEAD, OUTPUTS, Base, prompt_in, without_editor_context
from threadrail.sources.transcripts.lines import FileState, backwards, forwards, milliseconds, parse
from threadrail.sources.transcripts.summaries import MAX_OPENING_LINES, SUFFIX, Summary, as_title, carried_on

UUID_CHARS = 36


class CodexSummary(Summary):
    name: str = ""  # by which a later file refers to it
    base: Base | None = None
    provider: str = ""
    parent: str = ""
    fork_of: str = ""
    first_prompt_at: int = 0  # in bytes
    is_paginated: bool = False
    is_too_old: bool = False  # from before release 0.34


class _Meta(Struct):
    id: str
    cwd: str | None = None
    cli_version: str | None = None
    model_provider: str | None = None
    forked_from_id: str | None = None
    history_mode: str | None = None
    history_base: Base | None = None
    source: Any = None


class _First(Struct):
    type: str = ""
    id: str = ""
    timestamp: str | None = None
    payload: _Meta | None = None


_FIRST = msgspec.json.Decoder(_First)


def summarize(path: str, file: BinaryIO, state: FileState, earlier: CodexSummary | None) -> CodexSummary:
    summary = carried_on(earlier, state) or _from_opening(path, file, state)
    if summary.key:
        _add_ending(summary, file)
    return summary


def _from_opening(path: str, file: BinaryIO, state: FileState) -> CodexSummary:
    lines = (line for _, line in islice(forwards(file, 0, state.size), MAX_OPENING_LINES))
    first = next(filter(None, (parse(_FIRST, line) for line in lines)), _First())
    meta = first.payload
    if first.type != "session_meta" or meta is None:
        return CodexSummary(state=state, is_too_old=bool(first.id), is_damaged=not first.id)
    summary = CodexSummary(
        state=state,
        key=meta.id,
        name=os.path.basename(path).removesuffix(SUFFIX)[-UUID_CHARS:],  # noqa: PTH119
        base=meta.history_base,
        directory=meta.cwd or "",
        release=meta.cli_version or "",
        provider=meta.model_provider or "",
        created=milliseconds(first.timestamp),
        is_paginated=meta.history_mode == "paginated",
    )
    match meta.source:
        case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
            summary.parent = parent
        case _:
            summary.fork_of = meta.forked_from_id or ""
    for record in filter(None, (parse(HEAD, line) for line in lines)):
        if record.payload:
            summary.model = summary.model or record.payload.model or ""
            prompt = prompt_in(record.payload)
            if prompt is not None:
                summary.first_words = as_title(without_editor_context(prompt)[0]) or "Untitled session"
                summary.first_prompt_at = file.tell()
                break
    return summary


def _add_ending(summary: CodexSummary, file: BinaryIO) -> None:
    """Releases that mark no end of a turn are done when the model has spoken last."""
    for line in backwards(file, summary.state.size):
        record = parse(HEAD, line)
        payload = record.payload if record else None
        if record is None or payload is None:
            continue
        kind = payload.type
        goes_on = kind in ("task_started", "user_message", "item_completed", "reasoning") or kind in CALLS | OUTPUTS
        has_spoken = kind == "agent_message" or payload.role == "assistant"
        if goes_on or has_spoken or kind in ("task_complete", "turn_aborted", "error"):
            summary.updated = milliseconds(record.timestamp)
            summary.is_working = goes_on or (has_spoken and summary.is_paginated)
            summary.has_failed = kind == "error" or (kind == "task_complete" and bool(payload.error))
            return
    summary.updated = summary.created
