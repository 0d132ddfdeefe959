"""JSON decoding for stored rows, which JavaScript wrote and which may hold anything."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from threadrail.domain.model import Header, Notice, ReportNotice, Usage

T = TypeVar("T")

EXCERPT_BYTES = 4096
REPORT_KEY = "threadrailReport"  # in the metadata of a message that delivers a child's report

# Every escape is consumed from the left, so that the text of an escaped backslash is never taken for one.
_ESCAPE = re.compile(r"(\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\\\)|\\u[dD][89a-fA-F]\w\w")
_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def decode(decoder: msgspec.json.Decoder[T], data: bytes | msgspec.Raw | None) -> T | None:
    """Decodes a row, or gives None if it does not have the decoder's shape."""
    if data is None:
        return None
    try:
        return decoder.decode(data)
    except _ERRORS:
        pass
    # OpenCode cuts long output by UTF-16 unit, which can leave half of a character.
    repaired = _ESCAPE.sub(lambda found: found[1] or "\ufffd", bytes(data).decode(errors="replace"))
    try:
        return decoder.decode(repaired)
    except _ERRORS:
        return None


OBJECT = msgspec.json.Decoder(dict[str, Any])


def native_object(data: bytes | None, **identity: object) -> dict[str, Any]:
    """A row as OpenCode's API gives it: the stored fields, plus those that have columns of their own."""
    fields = decode(OBJECT, data)
    return ({"unreadable": True} if fields is None else fields) | identity


def unknown(title: str, data: bytes | msgspec.Raw | None) -> Notice:
    stored = bytes(data or b"")
    text = stored[:EXCERPT_BYTES].decode(errors="replace")
    if len(stored) > EXCERPT_BYTES:
        text += f"\n… and {len(stored) - EXCERPT_BYTES:,} more bytes, which the JSON export has"
    return Notice("unknown", title, text)


class Times(Struct):
    created: float = 0
    completed: float | None = None
    end: float | None = None


class _Cache(Struct):
    read: float = 0
    write: float = 0


class Tokens(Struct):
    total: float | None = None
    input: float = 0
    output: float = 0
    reasoning: float = 0
    cache: _Cache | None = None


def usage(cost: float | None, tokens: Tokens | None) -> Usage | None:
    if tokens is None:
        return None
    cache = tokens.cache or _Cache()
    output = tokens.output
    if tokens.total == tokens.input + output + cache.read + cache.write:  # older releases count reasoning in the output
        output = max(0, output - tokens.reasoning)
    return Usage(cost or 0, *map(int, (tokens.input, output, tokens.reasoning, cache.read, cache.write)))


class _ReportStamp(Struct, rename="camel"):
    report_id: str
    thread_id: str
    title: str
    status: str


class Metadata(Struct):
    report: _ReportStamp | None = msgspec.field(name=REPORT_KEY, default=None)


def delivered_report(metadata: Metadata | None, text: str) -> ReportNotice | None:
    stamp = metadata and metadata.report
    return ReportNotice(stamp.report_id, stamp.thread_id, stamp.title, stamp.status, text) if stamp else None


def cut_off() -> Notice:
    return Notice("cut", "The answer was cut off at the model’s limit")


def oversized(header: Header) -> Notice:
    return Notice("oversized", f"This message is too large to show ({header.size / (1 << 20):,.0f} MiB)")
