"""Reports and their pending deliveries, in state.db."""

import time
from typing import Any, NamedTuple

import msgspec

from threadrail.domain.report import Artifact, Report, Submission
from threadrail.reports.envelope import Envelope, envelope_of
from threadrail.state.database import StateDatabase

DELIVERY_KEY = "report:"  # with a report's ID, its key in the journal
_COLUMNS = "id, session_id, origin, title, status, summary, abstract, artifacts"


class Delivery(NamedTuple):
    report_id: str
    parent_id: str
    wakes: bool
    problem: str | None = None  # why the last attempt failed
    refused: bool = False  # for good, so that only the user tries again


class ReportStore:
    def __init__(self, state: StateDatabase) -> None:
        self._state = state

    def add(self, report: Report, delivery: Delivery | None) -> None:
        """Stores a report, its delivery and the end of the child's debt, in one transaction."""
        content = report.content
        fields = (
            content.title,
            content.status,
            content.summary,
            content.abstract,
            msgspec.json.encode(content.artifacts).decode(),
        )
        with self._state.transaction() as connection:
            connection.execute(
                f"insert into report ({_COLUMNS}, created_at) values (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (report.id, report.session_id, report.origin, *fields, time.time()),
            )
            self._keep_envelope(report)
            if delivery:
                connection.execute("insert into delivery values (?, ?, ?, ?, ?)", delivery)
            sql = "update spawn set owes_report = 0, at_work = at_work and ? where child_id = ?"
            connection.execute(sql, (report.origin == "agent", report.session_id))

    def find(self, report_id: str) -> Report | None:
        return next(map(_report, self._state.execute(f"select {_COLUMNS} from report where id = ?", report_id)), None)

    def of_session(self, session_id: str, limit: int) -> list[Report]:
        """Lists a session's reports, newest first."""
        sql = f"select {_COLUMNS} from report where session_id = ? order by number desc limit ?"
        return [_report(row) for row in self._state.execute(sql, session_id, limit)]

    def envelopes(self, session_id: str, limit: int) -> list[Envelope]:
        """Lists a session's envelopes, newest first, without reading a body."""
        sql = """
            select id, fields from report left join envelope on report_id = id
            where session_id = ? order by number desc limit ?
        """
        found = []
        for report_id, fields in self._state.execute(sql, session_id, limit):
            if fields:
                found.append(msgspec.json.decode(fields, type=Envelope))
            elif report := self.find(report_id):  # it was stored in format 1
                found.append(self._keep_envelope(report))
        return found

    def _keep_envelope(self, report: Report) -> Envelope:
        envelope = envelope_of(report)
        sql = "insert or replace into envelope values (?, ?)"
        self._state.execute(sql, report.id, msgspec.json.encode(envelope).decode())
        return envelope

    def headings(self, session_id: str) -> list[tuple[str, str, str]]:
        """The ID, title and status of each report, newest first."""
        return self._state.execute(
            "select id, title, status from report where session_id = ? order by number desc", session_id
        )

    def counts(self) -> dict[str, int]:
        return dict(self._state.execute("select session_id, count(*) from report group by 1"))

    def pending(self) -> list[Delivery]:
        """Lists the deliveries that are still due, oldest first."""
        return [
            Delivery(key, parent, bool(wakes), problem, bool(refused))
            for key, parent, wakes, problem, refused in self._state.execute("select * from delivery order by rowid")
        ]

    def note_problem(self, report_id: str, problem: str | None, *, refused: bool) -> None:
        sql = "update delivery set problem = ?, refused = ? where report_id = ?"
        self._state.execute(sql, problem, refused, report_id)

    def forget(self, session_id: str) -> None:
        """Deletes a session's reports. If one had not been delivered, its parent is owed word of that instead."""
        own = "select id from report where session_id = ?1"
        with self._state.transaction() as connection:
            undelivered = f"exists (select 1 from delivery where report_id in ({own}))"
            connection.execute(
                f"update spawn set owes_report = 1, at_work = 1 where child_id = ?1 and {undelivered}", (session_id,)
            )
            connection.execute(f"delete from delivery where parent_id = ?1 or report_id in ({own})", (session_id,))
            connection.execute(f"delete from envelope where report_id in ({own})", (session_id,))
            connection.execute("delete from report where session_id = ?1", (session_id,))

    def settle(self, report_id: str) -> None:
        self._state.execute("delete from delivery where report_id = ?", report_id)


def _report(row: Any) -> Report:
    key, session_id, origin, title, status, summary, abstract, artifacts = row
    return Report(
        key,
        session_id,
        origin,
        Submission(title, status, summary, abstract, msgspec.json.decode(artifacts, type=list[Artifact])),
    )
