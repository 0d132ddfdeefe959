"""Decides what to index next: the open session, then the newest changes, then audits of what should be unchanged."""

import time
from collections.abc import Iterator
from functools import cache

from threadrail.errors import Refusal
from threadrail.index.passes import Passes
from threadrail.index.writer import Writer
from threadrail.model import Session
from threadrail.opencode.storage.database import Revision
from threadrail.opencode.storage.store import Store
from threadrail.reports.store import ReportStore

STEP_SECONDS = 0.4
AUDIT_PAUSE_FACTOR = 5  # audits take at most about a sixth of the time

Work = dict[str, Iterator[None]]


class Indexer:
    """A session's mark says that it has changed. An audit finds what else has, from its row headers."""

    def __init__(self, store: Store, reports: ReportStore, writer: Writer) -> None:
        self.open_session: str | None = None
        self.ready = False
        self._store = store
        self._reports = reports
        self._writer = writer
        self._passes = Passes(store, reports, writer)
        self._sessions: dict[str, tuple[Session, str]] = {}  # with its mark, the newest first
        self._updates: Work = {}
        self._audits: Work = {}
        self._unaudited: set[str] = set()
        self._seen: tuple[Revision, dict[str, int]] | None = None
        self._files = ""
        self._audit_due = 0.0
        self._total = cache(lambda: store.count_messages() + len(self._sessions))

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
        files, before = self._store.file_state(), self._seen
        self._seen = revision, reports = self._store.revision(), self._reports.counts()
        if changed := self._seen != before:
            marks = sorted(self._store.marks(), key=lambda pair: -pair[0].updated)
            self._sessions = {s.id: (s, f"{mark}.{reports.get(s.id, 0)}") for s, mark in marks}
            self._files = files
            self._total.cache_clear()
            for key, known in list(self._writer.sessions.items()):
                if key not in self._sessions or self._sessions[key][0].identity != known.identity:
                    self._writer.remove_session(key)
                    self._updates.pop(key, None)
                    self._audits.pop(key, None)
            if revision.unannounced != before[0].unannounced if before else files != self._writer.files:
                self._unaudited |= self._writer.sessions.keys()
        # A session can change while it is read, so marks are compared again after all work.
        if changed or self._files != self._writer.files:
            self._updates = dict(self._outdated())
        return changed

    def _outdated(self) -> Iterator[tuple[str, Iterator[None]]]:
        for key, (session, mark) in self._sessions.items():
            known = self._writer.sessions.get(key)
            if key in self._updates:
                yield key, self._updates[key]
            elif known is None or known.mark != mark:
                if tail_only := bool(known and known.mark):
                    self._unaudited.add(key)
                yield key, self._passes.over(session, mark, tail_only=tail_only)
