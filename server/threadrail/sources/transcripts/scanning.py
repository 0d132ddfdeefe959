"""Builds a session's table from its files, and extends it from the last complete line."""

import os
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple
from zlib import crc32

import msgspec
from msgspec import Struct

from threadrail.sources.transcripts.lines import MAX_LINE_BYTES, FileState, forwards, open_binary, read_at
from threadrail.sources.transcripts.table import Row, RowKind, Table

EDGE_BYTES = 2048
MAX_UNPACKED_ROWS = 2048


class Segment(NamedTuple):
    """One of a session's files. Only the last one grows."""

    path: str
    end: int | None = None  # where another session's file is shared only so far
    name: str = ""  # by which a later file refers to it


class Scanned(Struct, array_like=True):
    """How far a segment has been read, and what shows that this part is still the same."""

    name: str
    base: int  # the position of its first byte
    length: int = 0
    edges: int = 0
    state: FileState = FileState(0, 0, 0)


class Scanner(Struct):
    """Says which message each line belongs to. Its fields are all of its state, so that it can be saved and resumed."""

    table: Table = msgspec.field(default_factory=Table)
    scanned: list[Scanned] = []
    time: int = 0  # of the latest message

    def take(self, offset: int, length: int, line: bytes) -> None:
        raise NotImplementedError

    def take_overlong(self, offset: int, length: int, opening: bytes) -> None:
        raise NotImplementedError

    def begin(self, kind: RowKind, message_id: str | None, time: int, offset: int, length: int, line: bytes) -> Row:
        """Starts a message with this line."""
        self.time = time or self.time
        row = self.table.add(message_id or f"line-{offset}", offset, kind, self.time)
        row.take(offset, length, line)
        return row

    def catch_up(self, segments: Sequence[Segment]) -> bool:
        """Reads what is new. Gives False if what was read before has changed, so that a new scanner is needed."""
        if [each.name for each in self.scanned] != [each.name for each in segments[: len(self.scanned)]]:
            return False
        for index, segment in enumerate(segments):
            if index == len(self.scanned):
                base = self.scanned[-1].base + self.scanned[-1].length if index else 0
                self.scanned.append(Scanned(segment.name, base))
            if not self._catch_up(segment, self.scanned[index]):
                return False
        self.table.pack()
        return True

    def _catch_up(self, segment: Segment, scanned: Scanned) -> bool:
        with open_binary(segment.path) as file:
            state = FileState.of(os.fstat(file.fileno()))
            if state == scanned.state:
                return True
            has_grown = state.inode == scanned.state.inode and state.size > scanned.state.size
            if scanned.length and not (has_grown and _edges(file, scanned.length) == scanned.edges):
                return False
            end = state.size if segment.end is None else segment.end
            if scanned is not self.scanned[-1] and end > scanned.length:
                return False
            offset, take, table = scanned.base + scanned.length, self.take, self.table
            for length, line in forwards(file, scanned.length, end):
                (take if length < MAX_LINE_BYTES else self.take_overlong)(offset, length, line)
                offset += length
                if len(table.unpacked) > MAX_UNPACKED_ROWS:
                    table.pack()
            scanned.length = offset - scanned.base
            scanned.edges, scanned.state = _edges(file, scanned.length), state
        return True


def _edges(file: BinaryIO, length: int) -> int:
    edge = min(EDGE_BYTES, length)
    return crc32(read_at(file, 0, edge) + read_at(file, length - edge, edge))
