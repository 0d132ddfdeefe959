"""Where each message of a session lies in its files, and what the rail shows of it. Bodies stay in the files."""

import struct
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain
from typing import Literal, NamedTuple
from zlib import crc32

import msgspec
from msgspec import Struct

from threadrail.sources.common.tools import step_mark
from threadrail_shared.leaf import Mark, ToolKind

RowKind = Literal[
    "prompt",
    "steer",  # a prompt that was sent during a run
    "reply",
    "command",  # of the program's own, such as /compact
    "shell",  # a command that the user ran
    "stop",
    "error",
    "compaction",
    "note",
    "unknown",
    "oversized",
]
Role = Literal["user", "assistant", "system"]

_KEY = struct.Struct("I")
_ROLES: dict[RowKind, Role] = {"prompt": "user", "steer": "user", "reply": "assistant"}
_MARKS: dict[RowKind, Mark] = {
    "prompt": Mark.PROMPT,
    "steer": Mark.PROMPT,
    "stop": Mark.IDLE,
    "error": Mark.ERROR,
    "compaction": Mark.COMPACTION,
}


class Row(Struct, array_like=True, gc=False):
    id: str
    position: int  # the offset of its first line, counted through all of the session's files
    kind: RowKind
    created: int
    spans: list[int] = []  # the offset and the length of each line, in turn
    size: int = 0
    checksum: int = 0
    reasoning: int = 0
    tool_name: str = ""  # of its first call
    tool_kinds: list[ToolKind] = []
    unanswered: int = 0  # calls
    has_failed_call: bool = False
    model: str = ""  # where its own lines do not say it, as is the next
    origin: str = ""

    @property
    def role(self) -> Role:
        return _ROLES.get(self.kind, "system")

    @property
    def mark(self) -> Mark:
        if self.kind == "reply":
            return step_mark(self.tool_kinds, self.has_failed_call, False)
        return _MARKS.get(self.kind, Mark.NOTICE)

    def take(self, offset: int, length: int, line: bytes) -> None:
        self.spans += offset, length
        self.size += len(line)
        self.checksum += crc32(line)

    def add_call(self, name: str, kind: ToolKind) -> None:
        self.tool_name = self.tool_name or name
        self.tool_kinds.append(kind)
        self.unanswered += 1


pack, unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Row).decode


class Rows(NamedTuple):
    """Packed rows in order, with a column for each way of looking one up."""

    packed: list[bytes]
    positions: list[int]
    prompts: list[int]  # positions too
    keys: bytearray  # a checksum of each ID

    @classmethod
    def none(cls) -> "Rows":
        return cls([], [], [], bytearray())

    def with_id(self, message_id: str) -> Row | None:
        key = _KEY.pack(crc32(message_id.encode(errors="replace")))
        found = self.keys.rfind(key)
        while found >= 0:
            row = unpack(self.packed[found // _KEY.size])
            if row.id == message_id:
                return row
            found = self.keys.rfind(key, 0, found + _KEY.size - 1)
        return None


class Table(Struct):
    """Rows are packed once a scan has passed them, which keeps a long session small."""

    rows: Rows = msgspec.field(default_factory=Rows.none)
    hidden: list[tuple[int, int]] = []  # the positions from and until which the user has rewound, in order
    unpacked: dict[int, Row] = {}  # by index

    def add(self, message_id: str, position: int, kind: RowKind, created: int) -> Row:
        row, (packed, positions, prompts, keys) = Row(message_id, position, kind, created), self.rows
        self.unpacked[len(packed)] = row
        packed.append(b"")
        positions.append(position)
        keys += _KEY.pack(crc32(message_id.encode()))
        if kind == "prompt" or kind == "steer":
            prompts.append(position)
        return row

    @property
    def last_index(self) -> int:
        return len(self.rows.packed) - 1

    def edit(self, index: int) -> Row:
        row = self.unpacked.get(index)
        if row is None:
            row = self.unpacked[index] = unpack(self.rows.packed[index])
        return row

    def last_of_kind(self, kind: RowKind) -> Row | None:
        """Gives the last row for editing, if it is of this kind."""
        row = self.edit(self.last_index) if self.rows.packed else None
        return row if row and row.kind == kind else None

    def hide(self, start: int, end: int) -> None:
        """Hides all from a position up to `end`, which lies after every row."""
        start = min([start, *(first for first, last in self.hidden if last >= start)])
        self.hidden = [*(span for span in self.hidden if span[1] < start), (start, end)]

    def pack(self) -> None:
        for index, row in self.unpacked.items():
            self.rows.packed[index] = pack(row)
        self.unpacked = {}

    def visible(self) -> Rows:
        """Copies the rows that are not hidden, so that a reader has them as they are now."""
        shown, (packed, positions, prompts, keys) = Rows.none(), self.rows
        edges = iter([0, *chain.from_iterable(self.hidden), 1 << 62])
        for start, end in zip(edges, edges, strict=True):
            first, last = bisect_left(positions, start), bisect_left(positions, end)
            shown.packed.extend(packed[first:last])
            shown.positions.extend(positions[first:last])
            shown.prompts.extend(prompts[bisect_left(prompts, start) : bisect_left(prompts, end)])
            shown.keys.extend(keys[first * _KEY.size : last * _KEY.size])
        return shown

    def rewound(self) -> Iterator[bytes]:
        positions = self.rows.positions
        for start, end in self.hidden:
            yield from self.rows.packed[bisect_left(positions, start) : bisect_left(positions, end)]
