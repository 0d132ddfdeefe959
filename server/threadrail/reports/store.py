"""Reports and their pending deliveries, in state.db."""

import time
from typing import Any, NamedTuple

import msgspec

from threadrail.reports.report import Artifact, Report, Submission
from threadrail.state.database import StateDatabase

DELIVERY_KEY = "report:"  # with a report's ID, its key in the journal
_COLUMNS = "id, session_id, origin, title, status, summary, abstract, artifacts"


class Delivery(NamedTuple):
    report_id: str
    parent_id: str
    wakes: bool


class ReportStore:
    def __init__(self, state: StateDatabase) -> None:
        self._state = state

    def add(self, report: Report, delivery: Delivery | None) -> None:
        """The report, its delivery and the end of the child's debt commit together."""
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
            if delivery:
                connection.execute("insert into delivery values (?, ?, ?)", delivery)
            connection.execute("update spawn set owes_report = 0 where child_id = ?", (report.session_id,))

    def find(self, report_id: str) -> Report | None:
        return next(map(_report, self._state.execute(f"select {_COLUMNS} from report where id = ?", report_id)), None)

    def of_session(self, session_id: str, limit: int) -> list[Report]:
        """Newest first."""
        sql = f"select {_COLUMNS} from report where session_id = ? order by number desc limit ?"
        return [_report(row) for row in self._state.execute(sql, session_id, limit)]

    def headings(self, session_id: str) -> list[tuple[str, str, str]]:
        """The ID, title and status of each report, newest first."""
        return self._state.execute(
            "select id, title, status from report where session_id = ? order by number desc", session_id
        )

    def counts(self) -> dict[str, int]:
        return dict(self._state.execute("select session_id, count(*) from report group by 1"))

    def pending(self) -> list[Delivery]:
        """Oldest first."""
        return [
            Delivery(key, parent, bool(wakes))
            for key, parent, wakes in self._state.execute("select * from delivery order by rowid")
        ]

    def settle(self, delivery: Delivery) -> None:
        self._state.execute("delete from delivery where report_id = ?", delivery.report_id)


def _report(row: Any) -> Report:
    key, session_id, origin, title, status, summary, abstract, artifacts = row
    return Report(
        key,
        session_id,
        origin,
        Submission(title, status, summary, abstract, msgspec.json.decode(artifacts, type=list[Artifact])),
    )
