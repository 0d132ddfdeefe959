"""One pass over one session, in steps that each hold OpenCode's file for only a moment."""

from collections.abc import Iterator

from threadrail.history.outline import Range, leaf_of, read_range
from threadrail.index import documents
from threadrail.index.writer import Writer
from threadrail.model import Header, Session
from threadrail.opencode.storage.store import Store
from threadrail.reports.store import ReportStore


class Passes:
    def __init__(self, store: Store, reports: ReportStore, writer: Writer) -> None:
        self._store = store
        self._reports = reports
        self._writer = writer

    def over(self, session: Session, mark: str, *, tail_only: bool) -> Iterator[None]:
        """Row headers say what has changed; only those messages are read."""
        writer, known = self._writer, self._writer.sessions.get(session.id)
        number = known.number if known else writer.add_session(session.id, session.identity)
        self._title_and_reports(session, number)
        after, counters = None, set()
        while True:
            unread: list[Header] = []
            with self._store.open(session.id) as log:
                if log.session.identity != session.identity:
                    return
                if after is None:
                    after = writer.tail_start(number, log.last) if tail_only else None
                    after = log.start if after is None else after
                    counters = {log.counter if after == log.start else None}
                counters.add(log.counter)
                last, found = log.last, None
                if after < last:  # type: ignore[operator]  # one session's positions are of one type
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
                writer.finish_session(session.id, last, mark, counters.pop() if len(counters) == 1 else None)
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
        """Until the batch is full."""
        with self._store.open(session.id) as log:
            while unread and not self._writer.is_full:
                if message := log.current(unread.pop()):
                    self._writer.add(number, documents.message_document(message, session, self._reports.find))

    def _title_and_reports(self, session: Session, number: int) -> None:
        stored = self._writer.stamps(number, None)
        if stored.pop((documents.TITLE_KEY, None, documents.title_stamp(session)), None) is None:
            self._writer.add(number, documents.title_document(session))
        for report_id, _, _ in self._reports.headings(session.id):
            if stored.pop((report_id, None, ""), None) is None and (report := self._reports.find(report_id)):
                self._writer.add(number, documents.report_document(report, session))
        for docid in stored.values():
            self._writer.drop(docid)
