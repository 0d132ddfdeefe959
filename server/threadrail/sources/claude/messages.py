"""Reads a message from its lines, as the user saw it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw, Struct

from threadrail.domain.model import Attachment, ModelChoice, Notice, Part, Reasoning, Text, Tool, Usage
from threadrail.sources.claude import PROVIDER
from threadrail.sources.claude.records import (
    SYNTHETIC,
    Attached,
    command_in,
    spoken,
    tagged,
    texts_of,
    without_injected,
)
from threadrail.sources.claude.scanner import ANSWERED_CALL
from threadrail.sources.claude.tools import Result, Surroundings, read_tool
from threadrail.sources.common.decoding import objects_in, text_in
from threadrail.sources.common.notices import STEERED, STOPPED, compacted, cut_off, failure, unknown, unreadable_record
from threadrail.sources.transcripts.lines import milliseconds, parse
from threadrail.sources.transcripts.log import Content, Line, too_large_output
from threadrail.sources.transcripts.prices import Prices, Tariff, Units
from threadrail.sources.transcripts.table import Row

MAX_NOTE_CHARS = 120


class _Details(Struct):
    """The fields of each object within the usage."""

    ephemeral_1h_input_tokens: int | None = None
    thinking_tokens: int | None = None
    web_search_requests: int | None = None


class _Usage(Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: _Details | None = None
    output_tokens_details: _Details | None = None
    server_tool_use: _Details | None = None
    speed: str | None = None


class _Said(Struct):
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    content: Any = None
    usage: _Usage | None = None


class _Decision(Struct):
    decision: str = ""


class _Record(Struct, rename="camel"):
    type: str = ""
    timestamp: str | None = None
    message: _Said = msgspec.field(default_factory=_Said)
    attachment: Attached | None = None
    content: Any = None
    tool_use_result: Raw = Raw(b"null")
    permission_decision: _Decision | None = None
    cost: float | None = msgspec.field(name="costUSD", default=None)

    @property
    def said(self) -> Any:
        if self.attachment:
            return self.attachment.content
        return self.content if self.type == "system" else self.message.content


_RECORD = msgspec.json.Decoder(_Record)


def read_content(around: Surroundings, prices: Prices, row: Row, lines: list[Line], may_go_on: bool) -> Content:
    records = [_overlong_result(line) if line.is_overlong else parse(_RECORD, line.content) for line in lines]
    readable = [record for record in records if record]
    if row.kind == "reply":
        content = _reply(readable, row, around, prices, may_go_on)
    else:
        content = Content(list(_other_parts(row, readable)) if readable else [])
    for line, record in zip(lines, records, strict=True):
        if record is None:
            content.parts.append(unreadable_record(line.content))
    return content


def _overlong_result(line: Line) -> _Record | None:
    call = ANSWERED_CALL.search(line.content)
    if call is None:
        return None
    block = {"type": "tool_result", "tool_use_id": call[1].decode(), "content": too_large_output(line)}
    return _Record("user", message=_Said(content=[block]))


def _other_parts(row: Row, records: list[_Record]) -> Iterator[Part]:
    text = "\n".join(spoken(record.said) for record in records)
    match row.kind:
        case "prompt" | "steer":
            yield from _prompt(records[0].said)
            if row.kind == "steer":
                yield STEERED
        case "command":
            title = command_in(text) if "<command-" in text else "Output of a command"
            output = tagged(text, "local-command-stdout") + tagged(text, "local-command-stderr")
            name, _, arguments = title.partition(" ") if len(title) > MAX_NOTE_CHARS else (title, "", "")
            yield Notice("command", name, f"{arguments}\n\n{output}".strip())
        case "shell":
            output = "\n".join(filter(None, (tagged(text, "bash-stdout"), tagged(text, "bash-stderr"))))
            command = tagged(text, "bash-input").strip()
            fields: dict[str, Any] = {"call_id": row.id, "name": "Bash", "input": {"command": command}}
            yield Tool(**fields, kind="shell", status="completed", target=command, output=output, by_user=True)
        case "stop":
            yield STOPPED
        case "error":
            yield failure(text)
        case "compaction":
            yield compacted("\n".join(spoken(record.said) for record in records if record.type == "user"))
        case _ if len(text) <= MAX_NOTE_CHARS and text.isprintable() and "<" not in text:
            yield Notice("context", text)
        case _:
            yield Notice("context", tagged(text, "summary")[:MAX_NOTE_CHARS] or "Added context", text)


def _prompt(content: object) -> Iterator[Part]:
    text = spoken(content)
    if text:
        yield Text(text)
    for block in objects_in(content):
        if block.get("type") not in ("text", "tool_result"):
            yield _attachment(block) or _unknown(block)
    for each in texts_of(content):
        yield from (Notice("context", "From the editor", added) for added in without_injected(each)[1])


def _attachment(block: dict[str, Any]) -> Attachment | None:
    match block:
        case {"type": "image" | "document" as kind, "source": {"type": "base64", "media_type": mime, "data": data}}:
            return Attachment(text_in(block.get("title")) or kind, str(mime), f"data:{mime};base64,{data}")
        case {"type": "image" | "document" as kind, "source": {"url": str(url)}}:
            return Attachment(kind, "application/octet-stream", url)
    return None


def _unknown(block: dict[str, Any]) -> Notice:
    return unknown(f"Unknown part type: {block.get('type')}", msgspec.json.encode(block))


def _reply(records: list[_Record], row: Row, around: Surroundings, prices: Prices, may_go_on: bool) -> Content:
    own, results = [], {}
    for record in records:
        if record.type == "assistant":
            own.append(record)
        for block in objects_in(record.message.content):
            if "tool_use_id" in block:
                is_denied = record.permission_decision is not None and record.permission_decision.decision == "reject"
                result = Result(block, record.tool_use_result, is_denied, milliseconds(record.timestamp))
                results[text_in(block["tool_use_id"])] = result
    if not own:
        return Content([])
    parts = list(_reply_parts(own, results, around, may_go_on))
    if own[-1].message.stop_reason == "max_tokens":
        parts.append(cut_off())
    completed = max(milliseconds(record.timestamp) for record in (records[-1], own[-1])) or None
    # Every line repeats the usage, and the earlier ones may have only a part of the output.
    fullest = max(reversed(own), key=lambda record: (record.message.usage or _Usage()).output_tokens or 0)
    model = fullest.message.model
    if not model or model == SYNTHETIC:
        return Content(parts, completed)
    usage = _usage(fullest, model, row.created, prices)
    return Content(parts, completed, ModelChoice(PROVIDER, model), usage, fullest.message.id or row.id)


def _reply_parts(
    records: list[_Record], results: dict[str, Result], around: Surroundings, may_go_on: bool
) -> Iterator[Part]:
    called = set()
    for record in records:
        if isinstance(record.message.content, str):
            yield Text(record.message.content)
        for block in objects_in(record.message.content):
            kind, call_id = block.get("type"), text_in(block.get("id"))
            if kind == "text":
                yield Text(text_in(block.get("text")))
            elif kind == "thinking":
                yield Reasoning(text_in(block.get("thinking")))
            elif kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
                if call_id not in called:
                    called.add(call_id)
                    result = results.get(call_id)
                    yield read_tool(block, result, around, may_go_on)
                    yield from filter(None, map(_attachment, objects_in(result and result.block.get("content"))))
            elif kind != "redacted_thinking" and "tool_use_id" not in block:
                yield _unknown(block)


def _usage(record: _Record, model: str, time: int, prices: Prices) -> Usage | None:
    used = record.message.usage
    if used is None:
        return None
    fresh, output = used.input_tokens or 0, used.output_tokens or 0
    read, written = used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
    for_an_hour = min(written, (used.cache_creation and used.cache_creation.ephemeral_1h_input_tokens) or 0)
    thinking = min(output, (used.output_tokens_details and used.output_tokens_details.thinking_tokens) or 0)
    searches = (used.server_tool_use and used.server_tool_use.web_search_requests) or 0
    tariff = Tariff("aws" if f"{PROVIDER}." in model else PROVIDER, model, "speed=fast" if used.speed == "fast" else "")
    estimate = partial(
        prices.estimate, tariff, time, Units(fresh, read, written - for_an_hour, for_an_hour, output, searches)
    )
    return Usage((lambda: record.cost) if record.cost else estimate, fresh, output - thinking, thinking, read, written)
