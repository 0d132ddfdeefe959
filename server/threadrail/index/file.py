"""index.db: its format, and reading it. Nothing in it is the only copy."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import apsw

from threadrail.domain.cancellation import STEPS_BETWEEN_CHECKS, Abandoned, is_abandoned
from threadrail.history.outline import RANGES_PER_READ, Range
from threadrail_shared.leaf import Position

FORMAT = 6  # raise it when the tables or the tokens change; the file is then built again
BUSY_TIMEOUT_MS = 2000
DAMAGE = (apsw.CorruptError, apsw.NotADBError)

_COUNT_ONCE = """
    update doc set is_counted = docid = (
        select docid from doc where call = {0}.call order by tokens desc, is_copy, created, docid limit 1
    ) where call = {0}.call;
"""
SCHEMA = f"""
    create table progress (
        ready integer, done integer, total integer, checked_at real, files text, written integer
    );
    insert into progress values (0, 0, 0, 0, '', 0);

    -- `stamp` is the state that its tail was read in; `version`, the state that all of it was.
    create table session (number integer primary key, id text unique, identity text, stamp text, version text);

    create table range (
        session integer references session on delete cascade,
        after, through, digest text, size integer, leaf blob,
        primary key (session, after)
    );

    -- The live documents. A contentless table cannot forget, so a changed message gets a fresh docid.
    create table doc (
        docid integer primary key,
        session integer references session on delete cascade,
        key text, position, stamp text, created integer, content_id integer, is_copy integer,
        call integer, is_counted integer, model text, cost real, is_estimate integer, tokens integer,
        input integer, output integer, reasoning integer, cache_read integer, cache_write integer
    );
    create unique index doc_by_position on doc (session, position);
    create index doc_by_content on doc (content_id);
    create index doc_by_spending on doc (session, is_counted, model, is_estimate, cost, tokens)
        where tokens is not null;

    -- Several sessions' files can have one call of a model. The fullest and earliest of them counts.
    create index doc_by_call on doc (call) where call is not null;
    create trigger call_added after insert on doc
    when exists (select 1 from doc where call = new.call and docid != new.docid) begin {_COUNT_ONCE.format("new")} end;
    create trigger call_removed after delete on doc when old.call is not null begin {_COUNT_ONCE.format("old")} end;

    create table edit (
        docid integer references doc on delete cascade, number integer,
        path text, old_path text, additions integer, deletions integer,
        primary key (docid, number)
    ) without rowid;

    create table snapshot_step (docid integer primary key references doc on delete cascade);

    create virtual table words using fts4(text, content='', order=desc);
"""


class Progress(NamedTuple):
    ready: bool = False
    done: int = 0
    total: int = 0
    checked_at: float = 0


class IndexFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.faults = 0
        self.on_damage: Callable[[], None] = lambda: None  # called from any thread

    @contextmanager
    def read(self) -> Iterator[apsw.Connection]:
        """Opens one transaction. A file that cannot be used is an empty index; damage found inside ends the block."""
        try:
            with closing(self._connect()) as connection:
                connection.set_progress_handler(is_abandoned, STEPS_BETWEEN_CHECKS)
                yield connection
        except apsw.InterruptError:
            raise Abandoned from None
        except DAMAGE:
            self._note_damage()

    def progress(self) -> Progress:
        with self.read() as connection:
            ready, *others = connection.execute("select ready, done, total, checked_at from progress").get
            return Progress(bool(ready), *others)
        return Progress()

    def ranges(self, session_id: str, after: Position) -> list[Range]:
        """The next few ranges of a session's outline."""
        sql = """
            select after, through, digest, size, coalesce(version, ''), leaf from session join range on session = number
            where id = ? and after >= ? order by after limit ?
        """
        with self.read() as connection:
            return list(map(Range._make, connection.execute(sql, (session_id, after, RANGES_PER_READ))))
        return []

    def _note_damage(self) -> None:
        self.faults += 1
        self.on_damage()

    def _connect(self) -> apsw.Connection:
        try:
            connection = apsw.Connection(str(self.path), flags=apsw.SQLITE_OPEN_READONLY)
            connection.set_busy_timeout(BUSY_TIMEOUT_MS)
            connection.execute("begin")
            if connection.pragma("user_version") == FORMAT:
                return connection
            connection.close()
        except DAMAGE:
            self._note_damage()
        except (apsw.CantOpenError, apsw.BusyError, apsw.IOError, apsw.ReadOnlyError):
            pass
        empty = apsw.Connection(":memory:")
        empty.execute(SCHEMA)
        return empty


def indexed_digests(connection: apsw.Connection, session_id: str) -> set[str]:
    """Names the ranges of a session that the index has."""
    sql = "select digest from session join range on session = number where id = ?"
    return {digest for (digest,) in connection.execute(sql, (session_id,))}
