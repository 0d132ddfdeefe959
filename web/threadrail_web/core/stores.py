"""What the core needs of the browser's storage."""

from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar

T = TypeVar("T")


class ValueStore(Protocol):
    """Small JSON values by name."""

    def load(self, name: str, default: T) -> T:
        """Gives the default unless a value of its type is stored."""

    def save(self, name: str, value: object) -> object: ...

    def forget(self, name: str) -> None: ...


class StorageUnavailable(Exception):
    """The browser denies storage, or it is full."""


class ByteStore(Protocol):
    """Bytes by key."""

    async def keys(self) -> list[str]: ...

    async def read(self, keys: Sequence[str]) -> list[bytes | None]: ...

    async def write(self, put: Mapping[str, bytes], delete: Sequence[str]) -> None:
        """Writes and deletes, all or nothing."""
