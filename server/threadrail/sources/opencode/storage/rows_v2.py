"""What the rows of `session_message` and `session_part` mean."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct
from msgspec.json import Decoder

from threadrail.domain.model import (
    COMPACTION_FAILED,
    Attachment,
    Header,
    Message,
    ModelChoice,
    Notice,
    Part,
    Reasoning,
    Retry,
    StepSnapshots,
    Text,
    Tool,
    ToolStatus,
)
from threadrail.sources.common.decoding import decode
from threadrail.sources.common.notices import STOPPED, cut_off, failure, unknown
from threadrail.sources.common.tools import step_mark
from threadrail.sources.opencode.storage.decoding import Metadata, Times, Tokens, delivered_report, usage
from threadrail.sources.opencode.storage.outputs import PRUNED
from threadrail.sources.opencode.storage.tools import ToolMetadata, read_tool, tool_kind, tool_status
from threadrail_shared.leaf import Mark


class _Error(Struct):
    type: str = ""
    message: str = ""


class _File(Struct):
    type: str = "file"
    text: str = ""
    mime: str = "application/octet-stream"
    name: str = ""
    uri: str = ""
    data: str = ""

    def attachment(self) -> Attachment:
        return Attachment(self.name or "attachment", self.mime, self.uri or f"data:{self.mime};base64,{self.data}")


class _ToolState(Struct):
    status: str = ""
    input: Any = None
    content: list[_File] = []
    error: _Error | None = None
    metadata: ToolMetadata | None = None


class _Part(Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    state: _ToolState | None = None
    time: Times | None = None


class _Retry(Struct):
    at: float = 0
    error: _Error | None = None


class _Snapshot(Struct):
    start: str | None = None
    end: str | None = None
    files: tuple[str, ...] = ()


class _Named(Struct):
    name: str = ""


class StoredModel(Struct):
    id: str = ""
    provider: str = msgspec.field(name="providerID", default="")
    variant: str | None = None

    def choice(self) -> ModelChoice:
        return ModelChoice(self.provider, self.id, None if self.variant == "default" else self.variant)


class _Location(Struct):
    directory: str = ""


class _ShellOutput(Struct):
    output: str = ""


class _Row(Struct):
    """The fields of every message type; each type has a few of them."""

    time: Times | None = None
    metadata: Metadata | None = None
    text: str = ""
    files: list[_File] = []
    content: list[Raw] = []
    agent: str | None = None
    model: StoredModel | None = None
    cost: float | None = None
    tokens: Tokens | None = None
    error: _Error | None = None
    outcome: str = ""
    status: str = ""
    description: str = ""
    summary: str = ""
    name: str = ""
    command: str = ""
    exit: Any = None
    output: _ShellOutput | str | None = None
    location: _Location | None = None
    agents: list[_Named] = []
    finish: str | None = None
    retry: _Retry | None = None
    snapshot: _Snapshot | None = None
    shell_id: str = msgspec.field(name="shellID", default="")


_ROLES: dict[str, Literal["user", "assistant"]] = {"user": "user", "assistant": "assistant"}
_ROW, _PART = Decoder(_Row), Decoder(_Part)


def message(
    header: Header, kind: str, data: bytes, part_rows: Sequence[bytes], originals: Mapping[str, str]
) -> Message:
    """Decodes a message. `originals` has, by call, the outputs that a migration has left out."""
    row = decode(_ROW, data)
    if row is None:
        return Message(header=header, role="system", parts=[unknown(f"Unreadable {kind} message", data)])
    time = row.time or Times()
    parts: list[Part]
    if kind == "user":
        parts = [Text(row.text), *(file.attachment() for file in row.files)]
    elif kind == "assistant":
        seen = {"text": 0, "reasoning": 0}  # events number these parts by kind
        parts = [part for stored in part_rows or row.content for part in _content(stored, seen, originals)]
    else:
        parts = [_event(kind, row) or unknown(f"Unknown message type: {kind}", data)]
    was_stopped = row.error is not None and row.error.type == "aborted"
    if was_stopped and kind == "compaction":
        parts = [STOPPED]
    elif was_stopped and kind == "assistant":
        parts.append(STOPPED)
    elif row.error and kind == "compaction":
        parts = [Notice("error", COMPACTION_FAILED, row.error.message)]
    elif row.error and kind == "assistant":
        parts.append(_failure(row.error))
    elif row.finish == "length":
        parts.append(cut_off())
    return Message(
        header=header,
        role=_ROLES.get(kind, "system"),
        parts=parts,
        created=int(time.created),
        completed=int(time.completed) if time.completed else None,
        finished=time.completed is not None if kind == "assistant" else row.status != "running",
        agent=row.agent,
        model=row.model.choice() if row.model else None,
        usage=usage(row.cost, row.tokens),
        mentions=tuple(each.name for each in row.agents),
        retry=Retry(row.retry.error.message, int(row.retry.at)) if row.retry and row.retry.error else None,
        snapshots=_snapshots(row.snapshot),
    )


def _snapshots(stored: _Snapshot | None) -> StepSnapshots | None:
    if stored is None or not stored.start or not stored.files:
        return None
    return StepSnapshots(stored.start, stored.end, stored.files)


def _tool(part: _Part, state: _ToolState, originals: Mapping[str, str]) -> Tool:
    output = "\n".join(item.text for item in state.content if item.type == "text")
    if output == PRUNED:
        output = originals.get(part.id) or output
    status, error = tool_status(state.status), state.error or _Error()
    words = error.message
    if error.type == "permission.rejected":
        status = "rejected"
    elif error.type == "aborted":
        status, words = "rejected" if words.startswith("The user d") else "stopped", ""  # declined, dismissed
    ended = part.time.completed if part.time else None
    return read_tool(part.id, part.name, status, state.input, output, words, state.metadata, ended=ended)


def _user_command(row: _Row) -> Tool:
    output = row.output.output if isinstance(row.output, _ShellOutput) else row.output or ""
    status: ToolStatus = "completed"
    if row.status == "running":
        status = "running"
    elif row.status in ("killed", "timeout") or (row.status == "exited" and row.exit is None):
        status = "stopped"
    arguments, metadata = {"command": row.command}, ToolMetadata(exit=row.exit)
    ended = row.time.completed if row.time else None
    return read_tool(row.shell_id, "shell", status, arguments, output, "", metadata, ended=ended, by_user=True)


def _content(stored: bytes | Raw, seen: dict[str, int], originals: Mapping[str, str]) -> Iterator[Part]:
    match decode(_PART, stored):
        case _Part(type="text" | "reasoning" as kind, text=text):
            yield (Text if kind == "text" else Reasoning)(text, f"{kind}:{seen[kind]}")
            seen[kind] += 1
        case _Part(type="tool", state=_ToolState() as state) as part:
            yield _tool(part, state, originals)
            yield from (item.attachment() for item in state.content if item.type == "file")
        case part:
            yield unknown(f"Unknown part type: {part.type}" if part else "Unreadable part", stored)


def _failure(error: _Error | None) -> Notice:
    return failure(error.message if error else "")


def _event(kind: str, row: _Row) -> Part | None:
    match kind:
        case "idle" if row.outcome == "failed":
            return _failure(row.error)
        case "idle" if row.outcome == "interrupted":
            return Notice("stopped", "Run stopped")
        case "idle":
            return Notice("done", "Done")
        case "synthetic" | "system":
            title = row.description or ("Added context" if kind == "synthetic" else "System message")
            return delivered_report(row.metadata, row.text) or Notice("context", title, row.text)
        case "skill":
            return Notice("context", f"Skill: {row.name}", row.text)
        case "compaction":
            return Notice("compaction", "Compacting…" if row.status == "running" else "Context compacted", row.summary)
        case "shell":
            return _user_command(row)
        case "agent-switched":
            return Notice("switch", f"Agent changed to {row.agent}")
        case "model-switched" if row.model:
            return Notice("switch", f"Model changed to {row.model.choice()}")
        case "location-switched" if row.location:
            return Notice("switch", f"Moved to {row.location.directory}")
    return None


class _StateHead(Struct, gc=False):
    status: str = ""


class PartHead(Struct, gc=False):
    type: str = ""
    name: str = ""
    state: _StateHead | None = None


class _ErrorHead(Struct, gc=False):
    type: str = ""


class _RowHead(Struct, gc=False):
    """What the outline needs. The decoder steps over all other fields without building them."""

    content: list[PartHead] = []
    error: _ErrorHead | None = None
    outcome: str = ""
    metadata: Metadata | None = None


_ROW_HEAD, _PART_HEAD = Decoder(_RowHead), Decoder(PartHead)
_MARKS = {"user": Mark.PROMPT, "compaction": Mark.COMPACTION, "idle": Mark.IDLE}


def part_head(data: bytes | None) -> PartHead:
    return decode(_PART_HEAD, data) or PartHead()


def entry(
    key: str, seq: int, minute: int, kind: str, data: bytes | None, part_rows: list[PartHead] | None
) -> tuple[Any, ...]:
    row = decode(_ROW_HEAD, data) or _RowHead()
    if kind != "assistant":
        mark = _MARKS.get(kind, Mark.NOTICE)
        if row.outcome == "failed":
            mark = Mark.ERROR
        elif row.metadata and row.metadata.report:
            mark = Mark.REPORT
        return mark, key, seq, kind, 0, 0, "", "tool", minute
    names, reasoning, tool_failed = [], 0, False
    for part in part_rows or row.content:
        if part.type == "tool":
            names.append(part.name)
            tool_failed |= part.state is not None and part.state.status == "error"
        elif part.type == "reasoning":
            reasoning += 1
    mark = step_mark([*map(tool_kind, names)], tool_failed, row.error is not None and row.error.type != "aborted")
    first = names[0] if names else ""
    return mark, key, seq, kind, len(names), reasoning, first, tool_kind(first), minute
