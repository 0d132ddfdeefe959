"""The door to OpenCode's history for the rest of the server."""

import base64
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

from msgspec.structs import replace

from threadrail.errors import Refusal
from threadrail.model import Attachment, Session
from threadrail.opencode.storage.database import Database, Revision
from threadrail.opencode.storage.log import MessageLog
from threadrail.opencode.storage.log_v1 import LogV1
from threadrail.opencode.storage.log_v2 import LogV2
from threadrail.opencode.storage.sessions import V1, StagedUndo, find_session, native_info, read_sessions, staged_undo

_BLOB_HASH = re.compile(r"[0-9a-f]{64}$")


class Store:
    def __init__(self, path: Path, *, may_be_absent: bool = False) -> None:
        """`may_be_absent` suits an OpenCode that has not run yet: no file then means no sessions."""
        self.path = path
        self._database = Database(path)
        self._may_be_absent = may_be_absent
        self._launch = secrets.token_hex(4)

    def revision(self) -> Revision:
        return Revision() if self._not_made_yet() else self._database.revision()

    def version(self, log: MessageLog, revision: Revision) -> str:
        """Equal versions mean an unchanged session. Take `revision` before opening the log."""
        if log.counter is None:
            return f"{self._launch}.w{revision.writes}"
        return f"{self._launch}.{revision.unannounced}.{log.counter}" if revision.unannounced else log.counter

    def sessions(self) -> list[Session]:
        if self._not_made_yet():
            return []
        with self._database.read() as connection:
            return read_sessions(connection)

    def marks(self) -> list[tuple[Session, str]]:
        """Each session, with a value that every write by OpenCode changes."""
        if self._not_made_yet():
            return []
        with self._database.read() as connection:
            counted = "event_sequence" in connection.columns
            counters = dict(connection.rows("select aggregate_id, seq from event_sequence")) if counted else {}
            return [(s, f"{counters.get(s.stored_id)}.{s.updated}.{s.undo}") for s in read_sessions(connection)]

    def count_messages(self) -> int:
        """Roughly: a file of both generations holds most of them twice, and those count once."""
        with self._database.read() as connection:
            tables = connection.columns.keys() & {"session_message", "message"}
            return max((int(connection.value(f"select count(*) from {table}")) for table in tables), default=0)

    def file_state(self) -> str:
        """Stays the same, also for another process, while nothing at all is written."""
        states = []
        for path in (self.path, self.path.with_name(f"{self.path.name}-wal")):
            with suppress(OSError):
                if (status := path.stat()).st_size:  # a reader makes an empty log
                    states.append(f"{status.st_ino}.{status.st_size}.{status.st_mtime_ns}")
        return " ".join(states)

    def find(self, session_id: str) -> Session | None:
        if self._not_made_yet():
            return None
        with self._database.read() as connection:
            return find_session(connection, session_id)

    def session(self, session_id: str) -> Session:
        if session := self.find(session_id):
            return session
        raise _missing()

    @contextmanager
    def open(self, session_id: str, *, with_undone: bool = False) -> Iterator[MessageLog]:
        if self._not_made_yet():
            raise _missing()
        with self._database.read() as connection:
            if session := find_session(connection, session_id):
                if with_undone:
                    session = replace(session, undo_message_id=None, undo_part_id=None)
                yield (LogV1 if session.tables == V1 else LogV2)(connection, session)
                return
        raise _missing()

    def has_message(self, session_id: str, message_id: str) -> bool:
        with self.open(session_id) as log:
            return log.has_received(message_id)

    def native_info(self, session: Session) -> dict[str, Any]:
        with self._database.read() as connection:
            return native_info(connection, session)

    def staged_undo(self, session: Session) -> StagedUndo:
        with self._database.read() as connection:
            return staged_undo(connection, session)

    def sessions_with_queues(self) -> list[str]:
        if 2 not in self.generations():
            return []
        with self._database.read() as connection:
            return [key for (key,) in connection.rows("select distinct session_id from session_inbox")]

    def content(self, attachment: Attachment) -> bytes:
        """An attachment's bytes, from the message or from 2.x's `blob` table. A path is never followed."""
        if attachment.url.startswith("data:"):
            kind, _, data = attachment.url.partition(",")
            try:
                return base64.b64decode(data) if kind.endswith(";base64") else unquote_to_bytes(data)
            except ValueError:
                raise Refusal("not_found", "This attachment is damaged.") from None
        if digest := _BLOB_HASH.search(attachment.url):
            with self._database.read() as connection:
                sql = "select data from blob where hash = ?"
                if "blob" in connection.columns and (stored := connection.value(sql, (digest[0],))):
                    return bytes(stored)
        raise Refusal("not_found", "This attachment is not kept in OpenCode's database.")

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


def _missing() -> Refusal:
    return Refusal("session_missing", "There is no such session. It may have been deleted.")
