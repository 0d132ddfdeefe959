"""One pass over one session, in steps that each hold its source's file for only a moment."""

from collections.abc import Iterator

from threadrail.domain.model import Header, Session
from threadrail.history.histories import Histories
from threadrail.history.outline import Range, leaf_of, read_range
from threadrail.index import documents
from threadrail.index.writer import Writer
from threadrail.reports.store import ReportStore
from threadrail_shared.leaf import precedes


class Passes:
    def __init__(self, histories: Histories, reports: ReportStore, writer: Writer) -> None:
        self._histories = histories
        self._reports = reports
        self._writer = writer

    def over(self, session: Session, stamp: str, *, tail_only: bool) -> Iterator[None]:
        """Indexes one session, in steps. Only the messages whose headers have changed are read."""
        writer, known = self._writer, self._writer.sessions.get(session.id)
        number = known.number if known else writer.add_session(session.id, session.identity)
        self._outside_ranges(session, number)
        after, versions = None, set()
        while True:
            unread: list[Header] = []
            with self._histories.open(session.id) as log:
                if log.session.identity != session.identity:
                    return
                if after is None:
                    after = writer.tail_start(number, log.last) if tail_only else None
                    after = log.start if after is None else after
                    versions = {log.stored_version if after == log.start else None}
                versions.add(log.stored_version)
                last, found = log.last, None
                if precedes(after, last):
                    found = read_range(log, after, last, "", None)
                    if writer.digest(number, after) != (found.through, found.digest):
                        found = found._replace(leaf=leaf_of(log, found))
                        unread = self._compare(number, found, log.headers(after, found.through, limit=-1))
            while unread:
                self._read(session, number, unread)
                if unread:
                    yield
            if found and found.leaf is not None:
                writer.set_range(number, found)
            if found is None or found.through == last:
                writer.finish_session(session.id, last, stamp, versions.pop() if len(versions) == 1 else None)
                return
            after = found.through
            yield

    def _compare(self, number: int, found: Range, headers: list[Header]) -> list[Header]:
        """Drops the documents that are out of date, and gives the messages that have none, last first."""
        stored = self._writer.stamps(number, found)
        unread = [header for header in reversed(headers) if stored.pop(header, None) is None]
        for docid in stored.values():
            self._writer.drop(docid)
        return unread

    def _read(self, session: Session, number: int, unread: list[Header]) -> None:
        """Adds unread messages until the batch is full."""
        with self._histories.open(session.id) as log:
            while unread and not self._writer.is_full:
                message = log.current(unread.pop())
                if message:
                    self._writer.add(number, documents.message_document(message, session))

    def _outside_ranges(self, session: Session, number: int) -> None:
        """Indexes the title, the reports, and the cost of what was rewound."""
        stored = self._writer.stamps(number, None)
        with self._histories.open(session.id) as log:
            for header in log.rewound():
                if stored.pop((header.id, None, header.stamp), None) is None:
                    self._writer.add(number, documents.rewound_document(log.message(header), session))
        if stored.pop((documents.TITLE_KEY, None, documents.title_stamp(session)), None) is None:
            self._writer.add(number, documents.title_document(session))
        for report_id, _, _ in self._reports.headings(session.id):
            is_new = stored.pop((report_id, None, ""), None) is None
            report = self._reports.find(report_id) if is_new else None
            if report:
                self._writer.add(number, documents.report_document(report, session))
        for docid in stored.values():
            self._writer.drop(docid)
