"""Files that only save work. Several processes share them, and one that is damaged or cannot be written is no loss."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from zlib import crc32

import msgspec

T = TypeVar("T")

FORMAT = 1  # raise it when what is saved changes its meaning
_SEAL_BYTES = 4


def load(path: Path, kind: type[T]) -> T | None:
    with suppress(OSError, msgspec.DecodeError):
        content = memoryview(path.read_bytes())
        if content[:_SEAL_BYTES] == _seal(content[_SEAL_BYTES:]):
            return msgspec.msgpack.decode(content[_SEAL_BYTES:], type=kind)
    return None


def save(path: Path, value: object) -> None:
    content, draft = msgspec.msgpack.encode(value), path.with_suffix(f".{os.getpid()}.{threading.get_ident()}")
    with suppress(OSError):
        try:
            path.parent.mkdir(0o700, exist_ok=True)
            with draft.open("wb") as file:
                file.writelines([_seal(content), content])
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _seal(content: bytes | memoryview) -> bytes:
    return crc32(content, FORMAT).to_bytes(_SEAL_BYTES)
