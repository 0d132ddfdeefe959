"""Which message changed which file, in state.db."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from threadrail.checkouts.git import ABSENT_MODE, Difference, printable
from threadrail.domain.model import FileChange, Message, Session
from threadrail.domain.paths import name_within
from threadrail.state.database import StateDatabase

# How a change is known: from snapshots, which hold both contents; from a tool call; or from a file's size and time.
Basis = Literal["snapshot", "call", "timestamp"]
State = Literal["applied", "undone", "kept"]  # kept: its message was undone, and the file was left as it was


class Change(Struct, frozen=True, kw_only=True):
    """One file, changed during one message."""

    number: int | None = None  # None until it is stored
    session_id: str
    message_id: str
    created: int  # of the message
    checkout: str
    path: str  # within the checkout, or else absolute
    old_path: str
    old: str = ""  # git's mode and blob ID, with a space between; empty for an absent file
    new: str = ""
    additions: int | None = None  # None for a binary file, and where it is unknown
    deletions: int | None = None
    basis: Basis
    shared_with: str | None = None  # another session, which was running too and may have made it
    state: State = "applied"

    def name_in(self, directory: str) -> str:
        return name_within(str(Path(self.checkout, self.path)), directory)

    def old_name_in(self, directory: str) -> str:
        return name_within(str(Path(self.checkout, self.old_path)), directory)


def fields_of_difference(found: Difference) -> dict[str, Any]:
    return {
        "path": printable(found.path),
        "old_path": printable(found.old_path),
        "old": "" if found.old_mode == ABSENT_MODE else f"{found.old_mode} {found.old_blob}",
        "new": "" if found.new_mode == ABSENT_MODE else f"{found.new_mode} {found.new_blob}",
        "additions": found.additions,
        "deletions": found.deletions,
        "basis": "snapshot",
    }


def change_of_call(session: Session, message: Message, checkout: Path, call: FileChange) -> Change:
    def within(path: str) -> str:
        return name_within(str(Path(session.directory, path).parent.resolve() / Path(path).name), str(checkout))

    return Change(
        session_id=session.id,
        message_id=message.id,
        created=message.created,
        checkout=str(checkout),
        path=within(call.path),
        old_path=within(call.old_path or call.path),
        additions=call.additions,
        deletions=None if call.replaces else call.deletions,
        basis="call",
    )


class ChangeStore:
    def __init__(self, state: StateDatabase) -> None:
        self._state = state

    def add(self, changes: Iterable[Change]) -> None:
        marks = ", ".join("?" * len(Change.__struct_fields__))
        with self._state.transaction() as connection:
            connection.executemany(f"insert into file_change values ({marks})", map(msgspec.structs.astuple, changes))

    def mark_observed(self, session_id: str, message_ids: Iterable[str], changes: Iterable[Change] = ()) -> None:
        """Notes that all changes of these messages are stored, once these last ones are."""
        with self._state.transaction() as connection:
            self.add(changes)
            rows = ((session_id, message_id) for message_id in message_ids)
            connection.executemany("insert or ignore into observed_message values (?, ?)", rows)

    def observed(self, session_id: str) -> set[str]:
        sql = """
            select message_id from observed_message where session_id = ?1
            union select message_id from file_change where session_id = ?1
        """
        return {message_id for (message_id,) in self._state.execute(sql, session_id)}

    def of_session(self, session_id: str) -> list[Change]:
        """Lists a session's changes, oldest first."""
        return self._select("session_id = ?", session_id)

    def of_file_since(self, checkout: str, path: str, created: int) -> list[Change]:
        return self._select("checkout = ? and path = ? and created >= ?", checkout, path, created)

    def set_state(self, changes: Sequence[Change], state: State) -> None:
        with self._state.transaction() as connection:
            self.add(msgspec.structs.replace(each, state=state) for each in changes if each.number is None)
            numbers = [(state, each.number) for each in changes]
            connection.executemany("update file_change set state = ? where number = ?", numbers)

    def forget(self, session_id: str) -> None:
        with self._state.transaction() as connection:
            for table in ("file_change", "observed_message"):
                connection.execute(f"delete from {table} where session_id = ?", (session_id,))

    def _select(self, condition: str, *parameters: Any) -> list[Change]:
        rows = self._state.execute(f"select * from file_change where {condition} order by created, number", *parameters)
        return [Change(**dict(zip(Change.__struct_fields__, row, strict=True))) for row in rows]
