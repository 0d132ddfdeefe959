"""Reads a message from its lines, as the user saw it."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from threadrail.domain.model import Attachment, ModelChoice, Notice, Part, Reasoning, Text, Tool, Usage
from threadrail.sources.codex import PROVIDER
from threadrail.sources.codex.records import CALL_EVENTS, CALLS, OUTPUTS, Tokens, texts_in, without_editor_context
from threadrail.sources.codex.scanner import CALL_ID
from threadrail.sources.codex.tools import ITEM_KINDS, Call, arguments_of, read_tool
from threadrail.sources.common.decoding import ANY, OBJECT, decode, objects_in, text_in
from threadrail.sources.common.notices import STEERED, STOPPED, compacted, failure, unreadable_record
from threadrail.sources.common.tools import plan_title
from threadrail.sources.transcripts.lines import milliseconds, parse
from threadrail.sources.transcripts.log import Content, Line, too_large_output
from threadrail.sources.transcripts.prices import Prices, Tariff, Units
from threadrail.sources.transcripts.table import Row

Json = dict[str, Any]

MISSING_START = Notice("context", "The earlier messages of this thread were in a file that is gone")

_SUMMARY = re.compile(rb'"message": ?("(?:[^"\\]|\\.)*+")')
_SUMMARY_LEAD = "Another language model started"
_NOTE_TITLES = {"EnteredReviewMode": "Review started", "ExitedReviewMode": "Review finished"}
_INPUT_FIELDS = ("command", "query", "path", "prompt", "server", "tool", "arguments")


class _Record(Struct):
    type: str = ""
    timestamp: str | None = None
    payload: Json = {}


class _Compaction(Struct):
    """Leaves out the whole history that the line repeats."""

    class Payload(Struct):
        message: str = ""

    payload: Payload


_RECORD, _COMPACTION = msgspec.json.Decoder(_Record), msgspec.json.Decoder(_Compaction)


def read_content(prices: Prices, provider: str, row: Row, lines: list[Line], may_go_on: bool) -> Content:
    if not lines:
        return Content([MISSING_START])
    summary = lines.pop() if row.kind == "compaction" else None
    records = [_record(line) for line in lines]
    payloads = [record.payload for record in records]
    if summary:
        parts: list[Part] = [compacted(_summary(summary))]
    elif row.kind == "reply":
        parts = _reply(records, may_go_on)
    else:
        parts = list(_other_parts(row, payloads))
    usage = next(filter(None, (_usage(payload, row, prices) for payload in payloads)), None)
    model = ModelChoice(provider, row.model) if row.model else None
    completed = milliseconds(records[-1].timestamp) if records else 0
    return Content(parts, completed or None, model, usage, row.origin)


def _record(line: Line) -> _Record:
    call = CALL_ID.search(line.content) if line.is_overlong else None
    if call:
        call_id = (call[1] or call[2]).decode()
        return _Record(payload={"type": "function_call_output", "call_id": call_id, "output": too_large_output(line)})
    return parse(_RECORD, line.content) or _Record()


def _summary(line: Line) -> str:
    if line.is_overlong:
        found = _SUMMARY.search(line.content)
        text = text_in(decode(ANY, found[1])) if found else ""
    else:
        record = parse(_COMPACTION, line.content)
        text = record.payload.message if record else ""
    return text.partition("\n")[2] if text.startswith(_SUMMARY_LEAD) else text


def _other_parts(row: Row, payloads: list[Json]) -> Iterator[Part]:
    first = payloads[0]
    item = first.get("item") or {}
    match row.kind:
        case "prompt" | "steer":
            yield from _prompt(item or first, payloads[1:])
            if row.kind == "steer":
                yield STEERED
        case "shell":
            yield read_tool(_call_of_item(item, None), False, by_user=True)
        case "stop":
            yield STOPPED
        case "error":
            yield failure(_cause(first))
        case _:
            told = {name: value for name, value in item.items() if name not in ("type", "id") and value}
            text = msgspec.json.format(msgspec.json.encode(told)).decode() if told else ""
            yield Notice("context", _NOTE_TITLES.get(item.get("type", ""), "Added context"), text)


def _cause(error: object) -> str:
    """Finds the provider's own words, which Codex passes on as JSON within its message."""
    match error:
        case {"error": inner} if inner:
            return _cause(inner)
        case {"message": str(text)}:
            return _cause(decode(OBJECT, text.encode())) or text
    return text_in(error)


def _prompt(said: Json, inputs: list[Json]) -> Iterator[Part]:
    text, from_editor = without_editor_context(texts_in(said.get("content", said.get("message"))))
    if text:
        yield Text(text)
    blocks = objects_in(inputs[0].get("content") if inputs else said.get("content"))
    urls = [*(said.get("images") or ()), *(block.get("image_url") for block in blocks)]
    yield from _pictures(urls)
    if not inputs:
        paths = [
            *(said.get("local_images") or ()),
            *(each.get("path") for each in blocks if "image" in str(each.get("type"))),
        ]
        yield from (Attachment(str(path), "application/octet-stream", f"file:{path}") for path in paths if path)
    if from_editor:
        yield Notice("context", "From the editor", from_editor)


def _pictures(urls: list[Any]) -> Iterator[Attachment]:
    for url in filter(None, map(text_in, urls)):
        yield Attachment("image", url[:100].removeprefix("data:").partition(";")[0], url)


def _reply(records: list[_Record], may_go_on: bool) -> list[Part]:
    ordered: list[Part | Call] = []
    calls: dict[str, Call] = {}
    for record in records:
        payload, time = record.payload, milliseconds(record.timestamp) or None
        item = payload.get("item") or {}
        kind, call = payload.get("type"), calls.get(text_in(item.get("id") or payload.get("call_id")))
        if kind in CALLS:
            given = payload.get("arguments") or payload.get("input") or payload.get("action")
            names = text_in(payload.get("name")) or str(kind), text_in(payload.get("namespace"))
            call = Call(text_in(payload.get("call_id")), *names, arguments_of(given))
            calls[call.id] = call
            ordered.append(call)
        elif call and kind in OUTPUTS:
            call.output, call.ended = payload.get("output") or "", time
        elif call and (item or kind in CALL_EVENTS):
            call.seen, call.ended = item or payload, time
        elif item.get("type") in ITEM_KINDS:
            ordered.append(_call_of_item(item, time))
        elif kind == "web_search_call":
            ordered.append(Call("", "web_search", "", arguments_of(payload.get("action")), seen=payload, ended=time))
        elif not payload:
            ordered.append(unreadable_record(None))
        else:  # older files have each text twice
            ordered += [part for part in _spoken(item or payload) if item or part not in ordered]
    parts: list[Part] = []
    for each in ordered:
        if isinstance(each, Call):
            parts += read_tool(each, may_go_on), *_pictures([b.get("image_url") for b in objects_in(each.output)])
        else:
            parts.append(each)
    return parts


def _call_of_item(item: Json, time: int | None) -> Call:
    arguments = {name: item[name] for name in _INPUT_FIELDS if item.get(name)}
    return Call(text_in(item.get("id")), text_in(item.get("type")), "", arguments, seen=item, ended=time)


def _spoken(said: Json) -> Iterator[Part]:
    match said:
        case {"type": "AgentMessage" | "message", "content": content} | {"type": "agent_message", "message": content}:
            yield Text(texts_in(content))
        case {"type": "agent_reasoning" | "agent_reasoning_raw_content", "text": str(text)}:
            yield Reasoning(text)
        case {"type": "reasoning", "summary": summary}:
            yield from (Reasoning(text_in(each.get("text"))) for each in objects_in(summary))
        case {"type": "Reasoning"}:
            yield Reasoning("\n\n".join(map(str, said.get("summary_text") or said.get("raw_content") or ())))
        case {"type": "Plan", "text": str(plan)}:
            title, key = plan_title(plan), text_in(said.get("id"))
            yield Tool(call_id=key, name="plan", kind="todo", status="completed", input={}, target=title, plan=plan)


def _usage(payload: Json, row: Row, prices: Prices) -> Usage | None:
    match payload:
        case {"usage": dict(counts)} | {"info": {"last_token_usage": dict(counts)}}:
            used = msgspec.convert(counts, Tokens)
        case _:
            return None
    read, written = used.cached_input_tokens, used.cache_write_input_tokens
    fresh, reasoning = max(0, used.input_tokens - read - written), min(used.output_tokens, used.reasoning_output_tokens)
    units = Units(fresh, read, written, 0, used.output_tokens)
    estimate = partial(prices.estimate, Tariff(PROVIDER, row.model), row.created, units)
    return Usage(estimate, fresh, used.output_tokens - reasoning, reasoning, read, written)
