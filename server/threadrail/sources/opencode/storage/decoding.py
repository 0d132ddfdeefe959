"""The fields that the rows of both generations have in common."""

from typing import Any

import msgspec
from msgspec import Struct

from threadrail.domain.model import ReportNotice, Usage
from threadrail.sources.common.decoding import OBJECT, decode

REPORT_KEY = "threadrailReport"  # in the metadata of a message that delivers a child's report


def native_object(data: bytes | None, **identity: object) -> dict[str, Any]:
    """A row as OpenCode's API gives it: the stored fields, plus those that have columns of their own."""
    fields = decode(OBJECT, data)
    return ({"unreadable": True} if fields is None else fields) | identity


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
