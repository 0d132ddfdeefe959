"""All sources' sessions behind one door. A session's ID says which source has it."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from threadrail.domain.errors import Refusal, no_such_session
from threadrail.domain.history import History, Revision
from threadrail.domain.log import MessageLog
from threadrail.domain.model import Attachment, Session
from threadrail.domain.report import Report


class Histories:
    def __init__(
        self, members: Sequence[History], find_report: Callable[[str], Report | None] = lambda report_id: None
    ) -> None:
        """The first member is the default source."""
        self.default = members[0]
        self._members = members
        self._longest_prefix_first = sorted(members, key=lambda member: -len(member.id_prefix))
        self._find_report = find_report
        self._launch = secrets.token_hex(4)

    def __iter__(self) -> Iterator[History]:
        return iter(self._members)

    def of(self, session_id: str) -> History:
        for member in self._longest_prefix_first:
            if session_id.startswith(member.id_prefix):
                return member
        return self.default

    def find(self, session_id: str) -> Session | None:
        return self.of(session_id).find(session_id)

    def session(self, session_id: str) -> Session:
        session = self.find(session_id)
        if session is None:
            raise no_such_session()
        return session

    @contextmanager
    def open(self, session_id: str, *, with_undone: bool = False) -> Iterator[MessageLog]:
        with self.of(session_id).open(session_id, with_undone=with_undone) as log:
            log.find_report = self._find_report
            yield log

    def revision_of(self, session_id: str) -> Revision:
        """Gives the revision of the session's source."""
        return self.of(session_id).revision()

    def revisions(self) -> tuple[dict[str, Revision], list[Refusal]]:
        """Gives those of the sources that can be read, and why the others cannot. Refuses if none can."""
        revisions, problems = {}, []
        for member in self._members:
            try:
                revisions[member.name] = member.revision()
            except Refusal as problem:
                problems.append(problem)
        if not revisions:
            raise problems[0]
        return revisions, problems

    def file_state(self) -> str:
        return " ".join(member.file_state() for member in self._members)

    def version(self, log: MessageLog, revision: Revision) -> str:
        """Gives a value that is equal only for an unchanged session. Take `revision` before opening the log."""
        if log.stored_version is None:
            return f"{self._launch}.w{revision.writes}"
        if revision.unannounced:
            return f"{self._launch}.{revision.unannounced}.{log.stored_version}"
        return log.stored_version

    def has_message(self, session_id: str, message_id: str) -> bool:
        with self.open(session_id) as log:
            return log.has_received(message_id)

    def content(self, session_id: str, attachment: Attachment) -> bytes:
        """Reads an attachment's bytes, from its message or from wherever its source keeps them."""
        try:
            content = attachment.inline_content()
        except ValueError:
            raise Refusal("not_found", "This attachment is damaged.") from None
        history = self.of(session_id)
        if content is None:
            content = history.attachment_content(attachment)
        if content is None:
            raise Refusal("not_found", f"{history.label} has not kept this attachment.")
        return content
