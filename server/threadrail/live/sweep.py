"""Finds out whether a session has changed anywhere but in its tail, from row headers alone."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadrail.domain.errors import Refusal
from threadrail.domain.log import MessageLog
from threadrail.domain.model import Header
from threadrail.history.histories import Histories
from threadrail_shared.leaf import TAIL_ROWS, Position, precedes

SPAN_ROWS = 8192  # one transaction's worth


class Baseline:
    """Digests of a session's settled rows, and the headers of its tail."""

    def __init__(self, histories: Histories, session_id: str) -> None:
        self._histories = histories
        self._session_id = session_id
        self._spans: list[tuple[Position, Position, str]] = []
        self._tail: set[Header] = set()
        self._identity = histories.session(session_id).identity
        while True:
            with self._open() as log:
                after = self._spans[-1][1] if self._spans else log.start
                settled, self._tail = _split(log, after)
                run = log.digest(after, settled, SPAN_ROWS)
            through = settled if run.size < SPAN_ROWS or run.last is None else run.last
            self._spans.append((after, through, run.digest))
            if through == settled:
                return

    def advance(self) -> bool:
        """Moves on with the session. False if more than its tail has changed; the baseline is then of no use."""
        for span in self._spans[:-1]:
            with self._open() as log:
                if not _intact(log, *span):
                    return False
        with self._open() as log:
            after, through, _ = self._spans[-1]
            settled, tail = _split(log, through)
            # Rows that have left the tail since must be as they were when they were last seen in it.
            leaving = set(log.headers(through, settled, limit=TAIL_ROWS + 1))
            expected = {header for header in self._tail if not precedes(settled, header.position)}
            if leaving != expected or not _intact(log, *self._spans[-1]):
                return False
            grown = log.digest(after, settled, -1)
            self._spans[-1], self._tail = (after, settled, grown.digest), tail
            if grown.size >= SPAN_ROWS:
                self._spans.append((settled, settled, log.digest(settled, settled, -1).digest))
        return True

    @contextmanager
    def _open(self) -> Iterator[MessageLog]:
        """Refuses a session that has moved to another layout, where the positions kept here mean nothing."""
        with self._histories.open(self._session_id) as log:
            if log.session.identity != self._identity:
                raise Refusal("conflict", "The session has been migrated or made again.")
            yield log


def _split(log: MessageLog, after: Position) -> tuple[Position, set[Header]]:
    """The last settled position, which is never before `after`, and the rows that follow it."""
    last = log.headers(after, limit=TAIL_ROWS + 1, newest=True)
    return (last[0].position if len(last) > TAIL_ROWS else after), set(last[-TAIL_ROWS:])


def _intact(log: MessageLog, after: Position, through: Position, digest: str) -> bool:
    return log.digest(after, through, -1).digest == digest
