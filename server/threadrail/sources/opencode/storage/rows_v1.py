"""What the rows of `message` and `part` mean."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct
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
    StepSnapshots,
    Text,
    Tool,
    Usage,
)
from threadrail.sources.common.decoding import decode
from threadrail.sources.common.notices import STOPPED, cut_off, unknown
from threadrail.sources.common.tools import step_mark
from threadrail.sources.opencode.storage.decoding import Metadata, Times, Tokens, delivered_report, usage
from threadrail.sources.opencode.storage.tools import ToolMetadata, read_tool, tool_kind, tool_status
from threadrail_shared.leaf import Mark

_ABORTED = "MessageAbortedError"
_BOOKKEEPING = frozenset({"step-start", "step-finish", "snapshot", "patch", "agent"})
_USER_COMMAND_NOTE = "The following tool was executed by the user"
_USER_COMMAND_ID = re.compile(r"[0-9A-Z]{26}")
_STOPPED_OUTPUT = re.compile(r"\n{0,2}<(\w*metadata)>\nUser aborted the command\n</\1>\s*$")
_REJECTION = re.compile(r"(?:Error: )?The user (?:rejected permission|dismissed).*?(?:feedback: (.*))?$", re.DOTALL)


class _ErrorData(Struct):
    message: str = ""


class _Error(Struct):
    name: str = ""
    data: _ErrorData | None = None

    @property
    def text(self) -> str:
        return (self.data and self.data.message) or self.name


class _Info(Struct):
    role: str = ""
    time: Times | None = None
    agent: str | None = None
    provider: str = msgspec.field(name="providerID", default="")
    model: str = msgspec.field(name="modelID", default="")
    variant: str | None = None
    cost: float | None = None
    tokens: Tokens | None = None
    finish: str | None = None
    error: _Error | None = None


class _File(Struct):
    mime: str = "application/octet-stream"
    filename: str = ""
    url: str = ""

    def attachment(self) -> Attachment:
        return Attachment(self.filename or "attachment", self.mime, self.url)


class _ToolState(Struct):
    status: str = ""
    input: Any = None
    output: str = ""
    error: str = ""
    metadata: ToolMetadata | None = None
    attachments: list[_File] = []
    time: Times | None = None


class _Part(_File):
    type: str = ""
    text: str = ""
    synthetic: bool = False
    metadata: Metadata | None = None
    tool: str = ""
    call_id: str = msgspec.field(name="callID", default="")
    state: _ToolState | None = None
    agent: str = ""
    name: str = ""
    prompt: str = ""
    snapshot: str | None = None
    hash: str = ""
    files: tuple[str, ...] = ()
    error: _Error | None = None
    tokens: Tokens | None = None


_INFO, _PART = Decoder(_Info), Decoder(_Part)


def message(header: Header, created: int, data: bytes | None, part_rows: list[tuple[str, bytes]]) -> Message:
    """Decodes a message. `data` is None where it is over the budget, which only a prompt's row gets."""
    info = _Info("user") if data is None else decode(_INFO, data)
    decoded = [(key, stored, decode(_PART, stored)) for key, stored in part_rows]
    known = [part for _, _, part in decoded if part]
    by_model = any(part.type == "step-start" for part in known)
    parts = [part for row in decoded for part in _content(*row, by_model)]
    if info is None or info.role not in ("user", "assistant"):
        title = f"Unknown message role: {info.role}" if info else "Unreadable message"
        return Message(header=header, role="system", parts=[unknown(title, data), *parts], created=created)
    if info.role == "user":
        spoken = any(isinstance(part, Text | Attachment) for part in parts)
        return Message(
            header=header,
            role="user" if spoken else "system",
            parts=parts,
            created=created,
            agent=info.agent,
            mentions=tuple(part.name for part in known if part.type == "agent"),
        )
    finished, compacts = bool(info.time and info.time.completed), info.agent == "compaction"
    if compacts and finished and not info.error:
        summary = "\n\n".join(part.text for part in parts if isinstance(part, Text))
        parts = [Notice("compaction", "Context compacted", summary)]
    stopped_while_retrying = finished and not (parts or info.finish or info.error)
    if stopped_while_retrying or (info.error and info.error.name == _ABORTED):
        parts.append(STOPPED)
    elif info.error:
        parts.append(Notice("error", COMPACTION_FAILED if compacts else "The run failed", info.error.text))
    elif info.finish == "length":
        parts.append(cut_off())
    return Message(
        header=header,
        role="assistant",
        parts=parts,
        created=created,
        completed=int(info.time.completed) if info.time and info.time.completed else None,
        finished=finished,
        agent=None if compacts else info.agent,
        model=ModelChoice(info.provider, info.model, info.variant),
        usage=_usage(info, known),
        snapshots=_snapshots(known),
    )


def outputs(part_rows: Iterable[bytes | None]) -> dict[str, str]:
    """Gives each call's output as it is stored."""
    parts = (decode(_PART, stored) for stored in part_rows)
    return {part.call_id: part.state.output for part in parts if part and part.state}


def _usage(info: _Info, parts: list[_Part]) -> Usage | None:
    """Older releases put several steps into one message, whose own tokens are only the last step's."""
    steps = [usage(0, part.tokens) for part in parts if part.type == "step-finish"]
    counts = [msgspec.structs.astuple(step)[1:] for step in steps if step]
    if len(counts) < 2:
        return usage(info.cost, info.tokens)
    return Usage(info.cost or 0, *map(sum, zip(*counts, strict=True)))


def _snapshots(parts: list[_Part]) -> StepSnapshots | None:
    patches = [part for part in parts if part.type == "patch"]
    if not patches:
        return None
    after = next((part.snapshot for part in reversed(parts) if part.type == "step-finish"), None)
    return StepSnapshots(patches[0].hash, after, tuple(file for patch in patches for file in patch.files))


def _tool(part: _Part, state: _ToolState, by_model: bool) -> Tool:
    """Decodes a tool call. 1.x tells only in words that a call was rejected or stopped."""
    status, output, error = tool_status(state.status), state.output, state.error
    rejection = _REJECTION.match(error)
    if rejection:
        status, error = "rejected", rejection[1] or ""
    elif error == "Tool execution aborted":
        status, error = "stopped", ""
    elif _STOPPED_OUTPUT.search(output[-100:]):
        status, output = "stopped", _STOPPED_OUTPUT.sub("", output) or "\n"
    ended = state.time.end if state.time else None
    by_user = not by_model and bool(_USER_COMMAND_ID.fullmatch(part.call_id))
    return read_tool(
        part.call_id, part.tool, status, state.input, output, error, state.metadata, ended=ended, by_user=by_user
    )


def _content(key: str, stored: bytes, part: _Part | None, by_model: bool) -> Iterator[Part]:
    match part:
        case None:
            yield unknown("Unreadable part", stored)
        case _Part(type="text", synthetic=True) if part.text == _USER_COMMAND_NOTE:
            yield Notice("context", "You ran a command")
        case _Part(type="text", synthetic=True):
            yield delivered_report(part.metadata, part.text) or Notice("context", "Added context", part.text)
        case _Part(type="text"):
            yield Text(part.text, key)
        case _Part(type="reasoning"):
            yield Reasoning(part.text, key)
        case _Part(type="tool", state=_ToolState() as state):
            yield _tool(part, state, by_model)
            yield from (file.attachment() for file in state.attachments)
        case _Part(type="file"):
            yield part.attachment()
        case _Part(type="compaction"):
            yield Notice("context", "Compaction started")
        case _Part(type="subtask"):
            yield Notice("context", f"Task for {part.agent}", part.prompt)
        case _Part(type="retry"):
            yield Notice("context", "Retried", part.error.text if part.error else "")
        case _ if part.type not in _BOOKKEEPING:
            yield unknown(f"Unknown part type: {part.type}", stored)


class _StateHead(Struct, gc=False):
    status: str = ""


class PartHead(Struct, gc=False):
    """What the outline needs. The decoder steps over all other fields without building them."""

    type: str = ""
    tool: str = ""
    synthetic: bool = False
    state: _StateHead | None = None
    metadata: Metadata | None = None


class _InfoHead(Struct, gc=False):
    role: str = "unknown"
    error: _Error | None = None


_INFO_HEAD, _PART_HEAD = Decoder(_InfoHead), Decoder(PartHead)


def part_head(data: bytes | None) -> PartHead:
    return decode(_PART_HEAD, data) or PartHead()


def entry(key: str, position: str, minute: int, data: bytes | None, parts: list[PartHead]) -> tuple[Any, ...]:
    info = _InfoHead("user") if data is None else decode(_INFO_HEAD, data) or _InfoHead()
    tools = [part for part in parts if part.type == "tool"]
    names = [part.tool for part in tools]
    if info.role == "assistant":
        tool_failed = any(part.state and part.state.status == "error" for part in tools)
        mark = step_mark([*map(tool_kind, names)], tool_failed, info.error is not None and info.error.name != _ABORTED)
    elif any(part.type == "compaction" for part in parts):
        mark = Mark.COMPACTION
    elif any(part.metadata and part.metadata.report for part in parts):
        mark = Mark.REPORT
    else:
        spoken = info.role == "user" and not all(part.synthetic for part in parts)
        mark = Mark.PROMPT if spoken else Mark.NOTICE
    reasoning = sum(part.type == "reasoning" for part in parts)
    first = names[0] if names else ""
    return mark, key, position, info.role, len(names), reasoning, first, tool_kind(first), minute
