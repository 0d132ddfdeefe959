"""Decides what to index next: the open session, then the newest changes, then audits of what should be unchanged."""

import time
from collections.abc import Iterator
from functools import cache

from threadrail.domain.errors import Refusal
from threadrail.domain.history import Revision
from threadrail.domain.model import Session
from threadrail.history.histories import Histories
from threadrail.index.passes import Passes
from threadrail.index.writer import Writer
from threadrail.reports.store import ReportStore

STEP_SECONDS = 0.4
AUDIT_PAUSE_FACTOR = 5  # audits take at most about a sixth of the time

Work = dict[str, Iterator[None]]


class Indexer:
    """A session's stamp says that it has changed. An audit finds what else has, from its row headers."""

    def __init__(self, histories: Histories, reports: ReportStore, writer: Writer) -> None:
        self.open_session: str | None = None
        self.ready = False
        self._histories = histories
        self._reports = reports
        self._writer = writer
        self._passes = Passes(histories, reports, writer)
        self._sessions: dict[str, tuple[Session, str]] = {}  # with its stamp, the newest first
        self._updates: Work = {}
        self._audits: Work = {}
        self._unaudited: set[str] = set()
        self._revisions: dict[str, Revision] = {}  # by source, as is the next
        self._stamped: dict[str, list[tuple[Session, str]]] = {}
        self._report_counts: dict[str, int] = {}
        self._files = ""
        self._audit_due = 0.0
        self._total = cache(lambda: sum(each.count_messages() for each in histories) + len(self._sessions))

    def step(self) -> bool:
        """Does one batch. False if there was nothing to do."""
        looked = self._look()
        if not self._updates and not self._audits and (not self.ready or time.monotonic() > self._audit_due):
            self._audits = {
                key: self._passes.over(*pair, tail_only=False)
                for key, pair in self._sessions.items()
                if key in self._unaudited
            }
            self._unaudited = set()
        work = self._updates or self._audits
        if not work and not looked:
            return False
        started = time.monotonic()
        self._advance(work, started + STEP_SECONDS)
        if work is self._audits:
            self._audit_due = max(self._audit_due, started) + (time.monotonic() - started) * AUDIT_PAUSE_FACTOR
        settled = not (self._updates or self._audits or self._unaudited)
        self.ready = not self._updates and (self.ready or not (self._audits or self._unaudited))
        self._writer.commit(ready=self.ready, total=self._total, files=self._files if settled else "")
        return True

    def _advance(self, work: Work, deadline: float) -> None:
        while work and not self._writer.is_full and time.monotonic() < deadline:
            key = self.open_session if self.open_session in work else next(iter(work))
            try:
                next(work[key])
            except StopIteration:
                del work[key]
            except Refusal as refusal:
                if refusal.reason != "session_missing":
                    raise
                del work[key]

    def _look(self) -> bool:
        """Plans the updates. False if nothing has been written since the last look."""
        files, report_counts = self._histories.file_state(), self._reports.counts()
        revisions = self._revisions | self._histories.revisions()[0]
        changed = (revisions, report_counts) != (self._revisions, self._report_counts)
        if changed:
            self._read_sessions(revisions, report_counts)
            self._remove_those_gone()
            self._unaudited |= self._changed_unannounced(revisions, files)
            self._revisions, self._report_counts, self._files = revisions, report_counts, files
            self._total.cache_clear()
        # A session can change while it is read, so stamps are compared again after all work.
        if changed or self._files != self._writer.files:
            self._updates = dict(self._outdated())
        return changed

    def _read_sessions(self, revisions: dict[str, Revision], report_counts: dict[str, int]) -> None:
        for history in self._histories:
            if revisions.get(history.name) != self._revisions.get(history.name):
                self._stamped[history.name] = history.stamped_sessions()
        stamped = [pair for pairs in self._stamped.values() for pair in pairs]
        stamped.sort(key=lambda pair: -pair[0].updated)
        self._sessions = {
            session.id: (session, f"{stamp}.{report_counts.get(session.id, 0)}") for session, stamp in stamped
        }

    def _remove_those_gone(self) -> None:
        for key, known in list(self._writer.sessions.items()):
            if self._histories.of(key).name not in self._stamped:  # its source cannot be read for now
                continue
            if key not in self._sessions or self._sessions[key][0].identity != known.identity:
                self._writer.remove_session(key)
                self._updates.pop(key, None)
                self._audits.pop(key, None)

    def _changed_unannounced(self, revisions: dict[str, Revision], files: str) -> set[str]:
        """Lists the indexed sessions that may have changed without their stamps showing it."""
        if not self._revisions:  # anything may have happened while no indexer ran
            return set(self._writer.sessions) if files != self._writer.files else set()
        suspect = {
            name for name, each in revisions.items() if each.unannounced != self._revisions.get(name, each).unannounced
        }
        if not suspect:
            return set()
        return {key for key in self._writer.sessions if self._histories.of(key).name in suspect}

    def _outdated(self) -> Iterator[tuple[str, Iterator[None]]]:
        for key, (session, stamp) in self._sessions.items():
            known = self._writer.sessions.get(key)
            if key in self._updates:
                yield key, self._updates[key]
            elif known is None or known.stamp != stamp:
                tail_only = bool(known and known.stamp)
                if tail_only:
                    self._unaudited.add(key)
                yield key, self._passes.over(session, stamp, tail_only=tail_only)
