"""How Threadrail reads a source's sessions. Nothing here writes to them."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from threadrail.domain.log import MessageLog
from threadrail.domain.model import Attachment, Message, Session


class Revision(NamedTuple):
    """Changes with every write to a source's history."""

    writes: int = 0
    unannounced: int = 0  # writes that moved no session's stamp, so that any session may have changed


class SourceSnapshots:
    """A source's own git snapshots of a checkout. This class stands for a source that takes none."""

    def repository(self, checkout: Path) -> Path | None:
        """Finds the git folder that holds the trees which the source's messages name."""
        return None

    def undone_files(self, session: Session) -> list[str]:
        """Lists the files that the source itself has taken back for a staged undo."""
        return []

    def rewrites_every_file(self, session: Session) -> bool:
        """Tells whether the next undo or redo does so, which would lose what another session writes meanwhile."""
        return False

    def files_at_risk(self, session: Session, checkout: Path, undone: Iterable[Message]) -> set[str]:
        """Lists the files that the source will change by itself when it is asked to undo these messages, or to redo."""
        return set()


class History(Protocol):
    """One source's sessions. A method may be called from any thread, and raises a `Refusal` if it cannot read."""

    name: str  # as in `Session.source`
    label: str  # the program's name, for people
    id_prefix: str  # each of its session IDs begins with this
    snapshots: SourceSnapshots
    export_suffix: str = "json"

    def follow(self, *, at_once: bool = False) -> None:
        """Prepares for being asked often. With `at_once`, older sessions may join the list a moment later."""
        return

    def running(self) -> set[str]:
        """Lists the sessions that are seen to run in a terminal."""
        return set()

    def problems(self) -> list[str]:
        """Says which of its files are not read, and why."""
        return []

    def warning(self) -> str | None:
        """Says how the program's settings would lose sessions."""
        return None

    def revision(self) -> Revision:
        """Tells cheaply whether anything has been written."""

    def file_state(self) -> str:
        """Describes its files. This stays the same, also for another process, while nothing at all is written."""

    def sessions(self) -> list[Session]: ...

    def stamped_sessions(self) -> list[tuple[Session, str]]:
        """Lists each session with its stamp, which changes whenever the program writes to it."""

    def count_messages(self) -> int:
        """Estimates the number of all messages, for a progress bar."""

    def find(self, session_id: str) -> Session | None: ...

    def open(self, session_id: str, *, with_undone: bool = False) -> AbstractContextManager[MessageLog]:
        """Gives a session's messages as they are at one moment. Keep it short, since it may hold up the writer."""

    def sessions_with_queues(self) -> list[str]:
        """Lists the sessions whose log has `queued` prompts."""

    def attachment_content(self, attachment: Attachment) -> bytes | None:
        """Reads an attachment that is stored outside its message. A path that a message names is never followed."""

    def export(self, session: Session, batches: Iterable[list[bytes]]) -> Iterator[bytes]:
        """Writes the file that the program itself would read. It may use the messages from `MessageLog.native_json`."""

    def resume_command(self, session: Session) -> str:
        """Gives the command that continues the session in a terminal."""

    def close(self) -> None: ...
