"""The durable database: one connection, one transaction at a time, on disk before it returns."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import apsw

from threadrail.domain.errors import Refusal
from threadrail.state.migrations import MIGRATIONS

BUSY_TIMEOUT_MS = 5000

logger = logging.getLogger(__name__)


class StateDatabase:
    """A damaged file is left as it is. An empty stand-in that refuses writes then keeps history readable."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: str | None = None  # what is wrong, and the remedy; while it is set, every table reads as empty
        self._lock = threading.RLock()
        self._connection = apsw.Connection(":memory:")
        try:
            with self._explained():
                self._open()
        except Refusal:
            if self.damage is None:
                raise

    @contextmanager
    def transaction(self) -> Iterator[apsw.Connection]:
        with self._lock, self._explained(), self._connection:
            yield self._connection

    def execute(self, sql: str, *parameters: Any) -> list[Any]:
        was_sound = self.damage is None
        try:
            with self.transaction() as connection:
                return connection.execute(sql, parameters).fetchall()
        except Refusal:
            if was_sound and self.damage:
                return self.execute(sql, *parameters)
            raise

    def check(self) -> None:
        """Reads the whole file, to find damage that no query has met yet."""
        if self.execute("pragma quick_check(1)") != [("ok",)]:
            self._use_stand_in()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _open(self) -> None:
        if self.path.exists():
            self._refuse_newer()
        else:
            self.path.touch(0o600)
        self._connection = apsw.Connection(str(self.path))
        self._connection.set_busy_timeout(BUSY_TIMEOUT_MS)
        self._connection.pragma("journal_mode", "wal")
        self._connection.pragma("synchronous", "full")
        self._migrate()

    def _migrate(self) -> None:
        with self._connection as connection:
            for version in range(connection.pragma("user_version"), len(MIGRATIONS)):
                connection.execute(MIGRATIONS[version])
                connection.pragma("user_version", version + 1)

    def _refuse_newer(self) -> None:
        with closing(apsw.Connection(str(self.path), flags=apsw.SQLITE_OPEN_READONLY)) as reader:
            version = reader.pragma("user_version")
            if version > len(MIGRATIONS):
                raise Refusal(
                    "storage", f"{self.path} has format {version}, from a newer Threadrail. Upgrade to open it."
                )

    def _use_stand_in(self) -> None:
        with self._lock:
            self._connection.close(force=True)
            self._connection = apsw.Connection(":memory:")
            self._migrate()
            self._connection.pragma("query_only", True)
            self.damage = (
                f"{self.path} is damaged, so reports are missing and nothing can be sent. "
                "Stop Threadrail, and restore that file from a backup or move it away to start a new one."
            )
        logger.warning("%s", self.damage)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except apsw.FullError:
            raise Refusal(
                "storage", "The disk that holds Threadrail’s data is full. Free some space and try again."
            ) from None
        except (apsw.CorruptError, apsw.NotADBError):
            self._use_stand_in()
            raise Refusal("storage", str(self.damage)) from None
        except (apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError) as error:
            raise Refusal("storage", self.damage or f"{self.path} cannot be used: {error}.") from None
