"""A transcript as a `MessageLog`. A jump costs the same anywhere, since the table has each message's bytes."""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple, cast
from zlib import crc32

import msgspec

from threadrail.domain.errors import Refusal, no_such_session
from threadrail.domain.log import MessageLog, SpanDigest
from threadrail.domain.model import MAX_MESSAGE_BYTES, Header, Message, ModelChoice, Part, Session, Usage
from threadrail.sources.common.notices import oversized, unreadable_record
from threadrail.sources.transcripts.lines import BUFFER_BYTES, MAX_LINE_BYTES, OPENING_BYTES, open_binary, read_at
from threadrail.sources.transcripts.table import Row, unpack
from threadrail.sources.transcripts.tables import Snapshot
from threadrail_shared.leaf import Position


class Line(NamedTuple):
    content: bytes  # of an overlong line, its opening
    length: int

    @property
    def is_overlong(self) -> bool:
        return self.length >= MAX_LINE_BYTES


class Content(NamedTuple):
    """What a source reads from a message's lines."""

    parts: list[Part]
    completed: int | None = None
    model: ModelChoice | None = None
    usage: Usage | None = None
    origin: str = ""


# Gets a row, its lines, and whether its unanswered calls may still be running.
ReadContent = Callable[[Row, list[Line], bool], Content]


def too_large_output(line: Line) -> str:
    return f"This output is too large to show ({line.length / (1 << 20):,.0f} MiB). The JSON export has it."


class TranscriptLog(MessageLog):
    start = -1

    def __init__(self, session: Session, snapshot: Snapshot, read: ReadContent, on_stale: Callable[[], None]) -> None:
        super().__init__(session)
        self._snapshot = snapshot
        self._packed, self._positions, self._prompts, _ = snapshot.rows
        self._read_content = read
        self._on_stale = on_stale
        self._files: dict[str, BinaryIO] = {}
        self.closing = ExitStack()

    @property
    def last(self) -> Position:
        return self._positions[-1] if self._positions else self.start

    @property
    def stored_version(self) -> str:
        return f"{self._snapshot.version}.{crc32(repr(self.session).encode()):x}"

    def position_of(self, message_id: str) -> Position | None:
        row = self._snapshot.rows.with_id(message_id)
        return row.position if row else None

    def has_received(self, message_id: str) -> bool:
        return self.position_of(message_id) is not None or any(row.id == message_id for row in self._rewound.values())

    def headers(
        self, after: Position | None = None, through: Position | None = None, *, limit: int, newest: bool = False
    ) -> list[Header]:
        span = _span(self._positions, after, through, limit, newest)
        return [self._header(unpack(packed)) for packed in self._packed[span]]

    def prompts(
        self, after: Position | None = None, through: Position | None = None, *, limit: int, newest: bool = False
    ) -> list[Header]:
        positions = self._prompts[_span(self._prompts, after, through, limit, newest)]
        return [self._header(unpack(self._packed[bisect_left(self._positions, each)])) for each in positions]

    def count(self, after: Position | None = None, through: Position | None = None) -> int:
        span = _span(self._positions, after, through)
        return int(span.stop - span.start)

    def digest(self, after: Position, through: Position, limit: int) -> SpanDigest:
        span = _span(self._positions, after, through, limit)
        packed = self._packed[span]
        if not packed:
            return SpanDigest(0, None, "")
        last = self._header(unpack(packed[-1]))
        digest = hashlib.sha1(b"".join([*packed, last.stamp.encode()]))
        return SpanDigest(len(packed), last.position, digest.hexdigest()[:20])

    def entries(self, after: Position, through: Position) -> list[tuple[Any, ...]]:
        return [_entry(unpack(packed)) for packed in self._packed[_span(self._positions, after, through)]]

    def first_since(self, time: int) -> Header | None:
        index = bisect_left(self._packed, time, key=lambda packed: unpack(packed).created)
        return self._header(unpack(self._packed[min(index, len(self._packed) - 1)])) if self._packed else None

    def current(self, header: Header) -> Message | None:
        return self.message(header) if self._row(header) else None

    def read_message(self, header: Header) -> Message:
        row = self._row(header) or self._rewound.get(header.position)
        if row is None:
            raise Refusal("anchor_missing", "That message is no longer in this session.")
        return self._message(row, header)

    def rewound(self) -> list[Header]:
        return [self._header(row) for row in self._rewound.values()]

    @cached_property
    def _rewound(self) -> dict[Position, Row]:
        return {row.position: row for row in map(unpack, self._snapshot.rewound)}

    def native(self, header: Header) -> dict[str, Any]:
        message = self.read_message(header)
        parts = [msgspec.to_builtins(part) | {"type": type(part).__name__.lower()} for part in message.parts]
        for part in parts:
            part.pop("key", None)
        return {"id": message.id, "role": message.role, "created": message.created, "parts": parts}

    def stored_bytes(self, header: Header) -> Iterator[bytes]:
        row = self._row(header)
        return self._copied(row.spans if row else [])

    def all_lines(self) -> Iterator[bytes]:
        """Copies the session's files, up to their last complete lines. The log need not stay open."""
        return self._copied([number for base, length, _ in self._snapshot.files for number in (base, length)])

    def _header(self, row: Row) -> Header:
        return Header(row.id, row.position, f"{row.checksum:x}{'+' * self._may_go_on(row)}-{row.size}")

    def _may_go_on(self, row: Row) -> bool:
        return row.unanswered > 0 and row.position == self.last

    def _row(self, header: Header) -> Row | None:
        index = bisect_left(self._positions, cast(int, header.position))
        row = unpack(self._packed[index]) if index < len(self._packed) else None
        return row if row and (row.id, row.position) == header[:2] else None

    def _message(self, row: Row, header: Header) -> Message:
        if row.kind == "oversized" or row.size > MAX_MESSAGE_BYTES:
            content = Content([oversized(sum(row.spans[1::2]))])
        elif row.kind == "unknown":
            content = Content([unreadable_record(self._lines(row)[0].content)])
        else:
            content = self._read_content(row, self._lines(row), self._may_go_on(row))
        return Message(
            header=header,
            role=row.role,
            parts=content.parts,
            created=row.created,
            completed=content.completed,
            finished=not self._may_go_on(row),
            model=content.model,
            usage=content.usage,
            origin=content.origin,
        )

    def _lines(self, row: Row) -> list[Line]:
        lines, checksum, numbers = [], 0, iter(row.spans)
        for position, length in zip(numbers, numbers, strict=True):
            path, offset = self._place(position)
            content = read_at(self._file(path), offset, length if length < MAX_LINE_BYTES else OPENING_BYTES)
            lines.append(Line(content, length))
            checksum += crc32(content)
        if checksum != row.checksum:
            self._on_stale()
            raise Refusal("conflict", "The session’s file was changed while it was being read.")
        return lines

    def _place(self, position: int) -> tuple[str, int]:
        base, _, path = next(file for file in reversed(self._snapshot.files) if file[0] <= position)
        return path, position - base

    def _file(self, path: str) -> BinaryIO:
        if path not in self._files:
            try:
                self._files[path] = self.closing.enter_context(open_binary(path, 0))
            except FileNotFoundError:
                raise no_such_session() from None
        return self._files[path]

    def _copied(self, spans: list[int]) -> Iterator[bytes]:
        for position, length in zip(spans[::2], spans[1::2], strict=True):
            path, offset = self._place(position)
            with open_binary(path, 0) as file:
                for start in range(offset, offset + length, BUFFER_BYTES):
                    wanted = min(BUFFER_BYTES, offset + length - start)
                    piece = read_at(file, start, wanted)
                    if len(piece) < wanted:
                        raise Refusal("conflict", "The session’s file was cut short while it was being read.")
                    yield piece


def _span(
    positions: list[int], after: Position | None, through: Position | None, limit: int = -1, newest: bool = False
) -> slice:
    first = 0 if after is None else bisect_right(positions, cast(int, after))
    end = max(first, len(positions) if through is None else bisect_right(positions, cast(int, through)))
    if limit < 0:
        return slice(first, end)
    return slice(max(first, end - limit), end) if newest else slice(first, min(end, first + limit))


def _entry(row: Row) -> tuple[Any, ...]:
    calls = len(row.tool_kinds), row.reasoning, row.tool_name, row.tool_kinds[0] if row.tool_kinds else "tool"
    return row.mark, row.id, row.position, row.role, *calls, row.created // 60_000
