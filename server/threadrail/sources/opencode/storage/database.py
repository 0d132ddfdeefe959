"""Short read-only transactions on OpenCode's file, and a cheap test of whether it has changed."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from threadrail.domain.cancellation import STEPS_BETWEEN_CHECKS, Abandoned, is_abandoned
from threadrail.domain.errors import Refusal
from threadrail.domain.history import Revision

BUSY_TIMEOUT_MS = 2000
MAX_IDLE_CONNECTIONS = 4
CACHE_KIB = 500  # for each connection; the system's own cache is as fast, and shared

_CAUSES: dict[type[apsw.Error], str] = {
    apsw.BusyError: "is locked by another program",
    apsw.NotADBError: "is not a SQLite database",
    apsw.CorruptError: "is corrupt",
    apsw.CantOpenError: "cannot be opened; check its permissions and those of its folder",
    apsw.SQLError: "does not have the tables that OpenCode writes",
}


class Connection:
    def __init__(self, path: Path, identity: object) -> None:
        self.identity = identity
        self.columns: dict[str, frozenset[str]] = {}
        self._schema_version = None
        self._sqlite = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)
        self._sqlite.set_busy_timeout(BUSY_TIMEOUT_MS)
        self._sqlite.set_progress_handler(is_abandoned, STEPS_BETWEEN_CHECKS)

    def rows(self, sql: str, parameters: Any = None) -> Iterator[Any]:
        return self._sqlite.execute(sql, parameters)

    def value(self, sql: str, parameters: Any = None) -> Any:
        return self._sqlite.execute(sql, parameters).get

    def begin(self) -> None:
        self._sqlite.execute("begin")
        version = self.value("pragma schema_version")
        if version != self._schema_version:
            self._sqlite.pragma("cache_size", -CACHE_KIB)
            tables = [name for (name,) in self.rows("select name from sqlite_schema where type = 'table'")]
            self.columns = {
                table: frozenset(name for (name,) in self.rows("select name from pragma_table_info(?)", (table,)))
                for table in tables
            }
            self._schema_version = version

    def end(self) -> None:
        self._sqlite.execute("commit")

    def close(self) -> None:
        self._sqlite.close(force=True)


class _Sighting(NamedTuple):
    identity: object
    version: int
    counters: object


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: list[Connection] = []
        self._lock = threading.Lock()
        self._sentinel: Connection | None = None
        self._seen: _Sighting | None = None
        self._revision = Revision()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Opens one transaction. Keep it short: while it lasts, OpenCode cannot trim its log."""
        with self._explained():
            connection = self._take()
            try:
                connection.begin()
                if not connection.columns.keys() & {"session_v2", "message"}:
                    raise self._unreadable(_CAUSES[apsw.SQLError])
                yield connection
                connection.end()
            except BaseException:
                connection.close()
                raise
            if len(self._idle) < MAX_IDLE_CONNECTIONS:
                self._idle.append(connection)
            else:
                connection.close()

    def revision(self) -> Revision:
        with self._lock, self._explained():
            identity = self._identity()
            if self._sentinel is None or self._sentinel.identity != identity:
                self.close()
                self._sentinel = Connection(self.path, identity)
            version = self._sentinel.value("pragma data_version")
            seen = self._seen
            if seen is None or (identity, version) != (seen.identity, seen.version):
                self._seen = _Sighting(identity, version, _counters(self._sentinel))
                announced = seen is None or (identity == seen.identity and self._seen.counters != seen.counters)
                self._revision = Revision(self._revision.writes + 1, self._revision.unannounced + (not announced))
            return self._revision

    def close(self) -> None:
        if self._sentinel:
            self._idle.append(self._sentinel)
            self._sentinel = None
        while connection := self._pop_idle():
            connection.close()

    def _pop_idle(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _take(self) -> Connection:
        identity = self._identity()
        while connection := self._pop_idle():
            if connection.identity == identity:
                return connection
            connection.close()
        return Connection(self.path, identity)

    def _identity(self) -> tuple[int, int]:
        """Tells a replaced file from the one that a connection holds open."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            raise self._unreadable("does not exist") from None
        except OSError as error:
            raise self._unreadable(f"cannot be opened: {error.strerror}") from None
        return status.st_dev, status.st_ino

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except apsw.InterruptError:
            raise Abandoned from None
        except apsw.Error as error:
            raise self._unreadable(_CAUSES.get(type(error), f"cannot be read: {error}")) from error

    def _unreadable(self, cause: str) -> Refusal:
        return Refusal("storage", f"The database {self.path} {cause}.")


def _counters(connection: Connection) -> object:
    if not connection.value("select count(*) from sqlite_schema where name = 'event_sequence'"):
        return None
    return connection.value("select count(*), total(seq) from event_sequence")
