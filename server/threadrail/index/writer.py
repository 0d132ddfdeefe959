"""Writes the index a batch at a time. Each batch is one transaction, so a crash loses only work."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import apsw

from threadrail.history.outline import Range
from threadrail.index.documents import Document
from threadrail.index.file import BUSY_TIMEOUT_MS, DAMAGE, FORMAT, SCHEMA
from threadrail_shared.leaf import Position

T = TypeVar("T")

BATCH_CHARS = 8_000_000
DOCID_MS = 100  # docids follow time, so that the newest hits come first; a finer grain makes the file larger
MIN_DEAD_FOR_REBUILD = 2000
DOC_COLUMNS = 19
CACHE_KIB = 4000
PAGE_BYTES = 8192
MAX_LOG_BYTES = 32 << 20


class Known(NamedTuple):
    number: int
    identity: str
    stamp: str | None = None


def docid_at(created: int) -> int:
    return max(1, created // DOCID_MS)


def with_docids(
    items: Iterable[T], created: Callable[[T], int], next_free: Callable[[int], int] = lambda docid: docid
) -> Iterator[tuple[int, T]]:
    """Gives items in the order of time, each with a docid that is higher than the one before."""
    docid = 0
    for item in sorted(items, key=created):
        docid = next_free(max(docid + 1, docid_at(created(item))))
        yield docid, item


class Writer:
    def __init__(self, path: Path, *, afresh: bool = False) -> None:
        path.touch(0o600)
        self._path, self._inode = path, path.stat().st_ino
        self._connection = connection = apsw.Connection(str(path))
        connection.set_busy_timeout(BUSY_TIMEOUT_MS)
        self._documents: list[tuple[int, Document]] = []
        self._afterwards: list[Callable[[], object]] = []
        self._chars = 0
        usable = False
        with suppress(*DAMAGE):
            usable = connection.pragma("user_version") == FORMAT
        if afresh or not usable:
            self._start_over()
        connection.execute(
            f"pragma synchronous = normal; pragma foreign_keys = on; pragma cache_size = -{CACHE_KIB};"
            "pragma recursive_triggers = on;"  # so that a row that is replaced counts as deleted
            f"pragma journal_size_limit = {MAX_LOG_BYTES}; pragma wal_autocheckpoint = {MAX_LOG_BYTES // PAGE_BYTES}"
        ).fetchall()
        rows = connection.execute("select id, number, identity, stamp from session")
        self.sessions = {key: Known(*others) for key, *others in rows}
        self.files: str = connection.execute("select files from progress").get
        self._last_number = max((known.number for known in self.sessions.values()), default=0)

    @property
    def is_full(self) -> bool:
        return self._chars >= BATCH_CHARS

    def has_its_file(self) -> bool:
        """Tells whether the file is still there: an open connection does not notice deletion or emptying."""
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return False
        return status.st_ino == self._inode and status.st_size > 0

    def mostly_dead(self) -> bool:
        written, live = self._connection.execute("select written, (select count(*) from doc) from progress").get
        return bool(written - live > max(MIN_DEAD_FOR_REBUILD, live // 2))

    def add_session(self, session_id: str, identity: str) -> int:
        self._last_number += 1
        self.sessions[session_id] = Known(self._last_number, identity)
        self._later("insert into session values (?, ?, ?, null, null)", self._last_number, session_id, identity)
        return self._last_number

    def remove_session(self, session_id: str) -> None:
        self._connection.execute("delete from session where number = ?", (self.sessions.pop(session_id).number,))

    def finish_session(self, session_id: str, last: Position, stamp: str, version: str | None) -> None:
        known = self.sessions[session_id] = self.sessions[session_id]._replace(stamp=stamp)
        self._later("delete from doc where session = ? and position > ?", known.number, last)
        self._later("delete from range where session = ? and after >= ?", known.number, last)
        self._later("update session set stamp = ?, version = ? where number = ?", stamp, version, known.number)

    def stamps(self, session: int, span: Range | None) -> dict[tuple[str, Position | None, str], int]:
        """The docids in a range, or of the documents that are in none, by key, position and stamp."""
        sql = "select key, position, stamp, docid from doc where session = ?"
        if span:
            rows = self._connection.execute(
                f"{sql} and position > ? and position <= ?", (session, span.after, span.through)
            )
        else:
            rows = self._connection.execute(f"{sql} and position is null", (session,))
        return {(key, position, stamp): docid for key, position, stamp, docid in rows}

    def digest(self, session: int, after: Position) -> tuple[Position, str] | None:
        sql = "select through, digest from range where session = ? and after = ?"
        stored: tuple[Position, str] | None = self._connection.execute(sql, (session, after)).get
        return stored

    def tail_start(self, session: int, last: Position) -> Position | None:
        """Where the last two ranges begin; rows change in place near the end, which may be just past a boundary."""
        sql = "select min(after) from (select after from range where session = ? and after < ? order by 1 desc limit 2)"
        start: Position | None = self._connection.execute(sql, (session, last)).get
        return start

    def add(self, session: int, document: Document) -> None:
        self._documents.append((session, document))
        self._chars += len(document.tokens)

    def drop(self, docid: int) -> None:
        self._later("delete from doc where docid = ?", docid)

    def set_range(self, session: int, found: Range) -> None:
        self._afterwards.append(partial(self._write_range, session, found))

    def commit(self, *, ready: bool, total: Callable[[], int], files: str = "") -> None:
        """Writes the batch. `files` names the state of the sources' files, if the index now matches it in every row."""
        with self._connection:
            self._connection.pragma("defer_foreign_keys", True)
            self._write_documents()
            for change in self._afterwards:
                change()
            done = self._connection.execute("select count(*) from doc").get
            self._connection.execute(
                "update progress set ready = ?, done = ?, total = ?, checked_at = ?, files = ?, written = written + ?",
                (ready, done, done if ready else max(done + 1, total()), time.time(), files, len(self._documents)),
            )
        self._documents, self._afterwards, self._chars, self.files = [], [], 0, files
        if files:
            self._connection.release_memory()

    def give_back_space(self) -> None:
        self._connection.execute("pragma incremental_vacuum; pragma wal_checkpoint(truncate)").fetchall()

    def close(self) -> None:
        self._connection.close()

    def _later(self, sql: str, *parameters: Any) -> None:
        self._afterwards.append(partial(self._connection.execute, sql, parameters))

    def _start_over(self) -> None:
        """Empties the index in place, which also works while the server has the file open."""
        connection = self._connection
        connection.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 1)
        connection.execute("vacuum")
        connection.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 0)
        layout = f"pragma page_size = {PAGE_BYTES}; pragma auto_vacuum = incremental"
        connection.execute(f"{layout}; vacuum; pragma journal_mode = wal").fetchall()
        with connection:
            connection.execute(f"{SCHEMA}; pragma user_version = {FORMAT}")
        self.give_back_space()

    def _write_documents(self) -> None:
        # FTS4 flushes its buffer whenever a docid is lower than the one before.
        texts, docs, edits, steps = [], [], [], []
        for docid, (session, document) in with_docids(self._documents, lambda item: item[1].created, self._unused):
            texts.append((docid, document.tokens))
            identity = document.key, document.position, document.stamp, document.created, document.content_id
            docs.append((docid, session, *identity, document.is_copy, *document.spending))
            for number, change in enumerate(document.changes):
                deletions = None if change.replaces else change.deletions
                edits.append((docid, number, change.path, change.old_path or change.path, change.additions, deletions))
            if document.has_snapshots:
                steps.append((docid,))
        self._connection.executemany(f"insert or replace into doc values ({', '.join('?' * DOC_COLUMNS)})", docs)
        self._connection.executemany("insert into edit values (?, ?, ?, ?, ?, ?)", edits)
        self._connection.executemany("insert into snapshot_step values (?)", steps)
        self._connection.executemany("insert into words (docid, text) values (?, ?)", texts)

    def _unused(self, docid: int) -> int:
        for (taken,) in self._connection.execute("select docid from words_docsize where docid >= ?", (docid,)):
            if taken != docid:
                break
            docid += 1
        return docid

    def _write_range(self, session: int, found: Range) -> None:
        span = session, found.after, found.through
        sql = "select count(*) from doc where session = ? and position > ? and position <= ?"
        size = self._connection.execute(sql, span).get
        self._connection.execute("delete from range where session = ? and after >= ? and after < ?", span)
        if size == found.size:  # else it changed while it was read, and the next pass will see that
            fields = (*span, found.digest, found.size, found.leaf)
            self._connection.execute("insert into range values (?, ?, ?, ?, ?, ?)", fields)
