"""OpenCode's sessions, read from its SQLite file."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from threadrail.domain.errors import no_such_session
from threadrail.domain.history import History, Revision
from threadrail.domain.log import MessageLog
from threadrail.domain.model import Attachment, Session
from threadrail.sources.common.terminal import command_in_folder
from threadrail.sources.opencode import LABEL, NAME
from threadrail.sources.opencode.snapshots import OpenCodeSnapshots
from threadrail.sources.opencode.storage.database import Database
from threadrail.sources.opencode.storage.log_v1 import LogV1
from threadrail.sources.opencode.storage.log_v2 import LogV2
from threadrail.sources.opencode.storage.sessions import (
    V1,
    StagedUndo,
    find_session,
    native_info,
    read_sessions,
    staged_undo,
)

_BLOB_HASH = re.compile(r"[0-9a-f]{64}$")


class OpenCodeHistory(History):
    name = NAME
    label = LABEL
    id_prefix = ""  # a client of OpenCode's can choose any ID

    def __init__(self, path: Path, *, may_be_absent: bool = False) -> None:
        """`may_be_absent` suits an OpenCode that has not run yet: no file then means no sessions."""
        self.path = path
        self._database = Database(path)
        self._may_be_absent = may_be_absent
        self.snapshots = OpenCodeSnapshots(path.parent, self._staged_undo)

    def revision(self) -> Revision:
        return Revision() if self._not_made_yet() else self._database.revision()

    def sessions(self) -> list[Session]:
        if self._not_made_yet():
            return []
        with self._database.read() as connection:
            return read_sessions(connection)

    def stamped_sessions(self) -> list[tuple[Session, str]]:
        if self._not_made_yet():
            return []
        with self._database.read() as connection:
            counted = "event_sequence" in connection.columns
            counters = dict(connection.rows("select aggregate_id, seq from event_sequence")) if counted else {}
            return [(s, f"{counters.get(s.stored_id)}.{s.updated}.{s.undo}") for s in read_sessions(connection)]

    def count_messages(self) -> int:
        """Counts roughly: a file of both generations holds most of them twice, and those count once."""
        if self._not_made_yet():
            return 0
        with self._database.read() as connection:
            tables = connection.columns.keys() & {"session_message", "message"}
            return max((int(connection.value(f"select count(*) from {table}")) for table in tables), default=0)

    def file_state(self) -> str:
        states = []
        for path in (self.path, self.path.with_name(f"{self.path.name}-wal")):
            with suppress(OSError):
                status = path.stat()
                if status.st_size:  # a reader makes an empty log
                    states.append(f"{status.st_ino}.{status.st_size}.{status.st_mtime_ns}")
        return " ".join(states)

    def find(self, session_id: str) -> Session | None:
        if self._not_made_yet():
            return None
        with self._database.read() as connection:
            return find_session(connection, session_id)

    @contextmanager
    def open(self, session_id: str, *, with_undone: bool = False) -> Iterator[MessageLog]:
        if self._not_made_yet():
            raise no_such_session()
        with self._database.read() as connection:
            session = find_session(connection, session_id)
            if session:
                if with_undone:
                    session = replace(session, undo_message_id=None, undo_part_id=None)
                log_class = LogV1 if session.layout == V1 else LogV2
                yield log_class(connection, session)
                return
        raise no_such_session()  # outside the transaction, which would close its connection for an error

    def export(self, session: Session, batches: Iterable[list[bytes]]) -> Iterator[bytes]:
        with self._database.read() as connection:
            info = native_info(connection, session)
        yield b'{"info":%b,"messages":[\n' % msgspec.json.encode(info)
        separator = b""
        for batch in batches:
            yield separator + b",\n".join(batch)
            separator = b",\n"
        yield b"\n]}\n"

    def resume_command(self, session: Session) -> str:
        return command_in_folder(session.directory, "opencode --session", session.stored_id)

    def _staged_undo(self, session: Session) -> StagedUndo:
        with self._database.read() as connection:
            return staged_undo(connection, session)

    def sessions_with_queues(self) -> list[str]:
        if 2 not in self.generations():
            return []
        with self._database.read() as connection:
            return [key for (key,) in connection.rows("select distinct session_id from session_inbox")]

    def attachment_content(self, attachment: Attachment) -> bytes | None:
        """Reads it from the `blob` table of 2.x."""
        digest = _BLOB_HASH.search(attachment.url)
        with self._database.read() as connection:
            if digest is None or "blob" not in connection.columns:
                return None
            content: bytes | None = connection.value("select cast(data as blob) from blob where hash = ?", (digest[0],))
        return content

    def generations(self) -> list[int]:
        """The major versions of OpenCode whose tables the file has."""
        if self._not_made_yet():
            return []
        with self._database.read() as connection:
            return [major for major, table in ((1, "message"), (2, "session_v2")) if table in connection.columns]

    def close(self) -> None:
        self._database.close()

    def _not_made_yet(self) -> bool:
        return self._may_be_absent and not self.path.exists()
