"""The lines of a transcript, read in bounded memory from a file that may be half written or damaged."""

import codecs
import os
from collections.abc import Iterator
from datetime import datetime
from typing import BinaryIO, NamedTuple, TypeVar

import msgspec

from threadrail.domain.model import MAX_MESSAGE_BYTES
from threadrail.sources.common.decoding import decode

T = TypeVar("T")

MAX_LINE_BYTES = MAX_MESSAGE_BYTES
OPENING_BYTES = 64 << 10  # what is kept of a longer line
BUFFER_BYTES = 256 << 10
FIRST_TAIL_BYTES = 8 << 10

_ANY_JSON = msgspec.json.Decoder(msgspec.Raw)


class FileState(NamedTuple):
    inode: int
    size: int
    changed: int

    @classmethod
    def of(cls, status: os.stat_result) -> "FileState":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


def open_binary(path: str, buffer_bytes: int = BUFFER_BYTES) -> BinaryIO:
    return open(path, "rb", buffer_bytes)  # noqa: PTH123 - thousands of `Path`s would slow the first listing


def read_at(file: BinaryIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    return file.read(length)


def forwards(file: BinaryIO, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    """Gives the length and content of each complete line. Of an overlong one, the content is only its opening."""
    file.seek(start)
    room = end - start
    while room > 0 and (line := file.readline(MAX_LINE_BYTES)):
        length = len(line)
        if length == MAX_LINE_BYTES:
            rest, line = line, line[:OPENING_BYTES]
            while not rest.endswith(b"\n"):
                rest = file.readline(BUFFER_BYTES)
                if not rest:
                    return
                length += len(rest)
        elif line[-1] != 10 and parse(_ANY_JSON, line) is None:  # an editor may save the last line without its end
            return
        room -= length
        yield length, line


def backwards(file: BinaryIO, end: int) -> Iterator[bytes]:
    """Gives the last lines, the newest first, reading only as far as it is asked to."""
    length, partial, stop = FIRST_TAIL_BYTES, b"", max(0, end - MAX_LINE_BYTES)
    while end > stop:
        start = max(stop, end - length)
        partial, *lines = (read_at(file, start, end - start) + partial).split(b"\n")
        yield from filter(None, reversed(lines))
        end, length = start, length * 2
    yield partial


def parse(decoder: msgspec.json.Decoder[T], line: bytes) -> T | None:
    """Decodes a line, or gives None. A crash can leave zeros around it, and an editor a byte order mark."""
    try:
        return decoder.decode(line)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return decode(decoder, line.rstrip(b"\0\r\n").rpartition(b"\0")[2].removeprefix(codecs.BOM_UTF8))


def milliseconds(timestamp: str | None) -> int:
    """Reads a time in ISO format, and gives 0 for anything else."""
    try:
        return round(datetime.fromisoformat(timestamp or "").timestamp() * 1000)
    except (ValueError, OverflowError):
        return 0
