"""The durable database: one connection, one transaction at a time, on disk before it returns."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import apsw

from threadrail.errors import Refusal
from threadrail.state.migrations import MIGRATIONS

BUSY_TIMEOUT_MS = 5000


class StateDatabase:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self._explained():
            path.touch(0o600) if not path.exists() else self._refuse_newer()
            self._connection = apsw.Connection(str(path))
            self._connection.set_busy_timeout(BUSY_TIMEOUT_MS)
            self._connection.pragma("journal_mode", "wal")
            self._connection.pragma("synchronous", "full")
        with self.transaction() as connection:
            for version in range(connection.pragma("user_version"), len(MIGRATIONS)):
                connection.execute(MIGRATIONS[version])
                connection.pragma("user_version", version + 1)

    @contextmanager
    def transaction(self) -> Iterator[apsw.Connection]:
        with self._lock, self._explained(), self._connection:
            yield self._connection

    def execute(self, sql: str, *parameters: Any) -> list[Any]:
        with self.transaction() as connection:
            return connection.execute(sql, parameters).fetchall()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _refuse_newer(self) -> None:
        with closing(apsw.Connection(str(self.path), flags=apsw.SQLITE_OPEN_READONLY)) as reader:
            if (version := reader.pragma("user_version")) > len(MIGRATIONS):
                raise Refusal(
                    "storage", f"{self.path} has format {version}, from a newer Threadrail. Upgrade to open it."
                )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except apsw.FullError:
            raise Refusal(
                "storage", "The disk that holds Threadrail’s data is full. Free some space and try again."
            ) from None
        except (apsw.IOError, apsw.CorruptError, apsw.NotADBError, apsw.CantOpenError, apsw.ReadOnlyError) as error:
            raise Refusal("storage", f"Threadrail’s state.db cannot be used: {error}.") from None
