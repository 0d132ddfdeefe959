"""The public API for reports."""

import msgspec

from threadrail.domain.report import Submission
from threadrail.domain.wire import Camel, Identifier, SessionAddress, Wire
from threadrail.http.endpoints import Endpoints
from threadrail.reports.envelope import Envelope
from threadrail.reports.service import MAX_PAGE_UNITS, Key, Offset, PageSize, ReadRequest, ReportPage, Reports

MAX_REPORT_BODY_BYTES = 8 << 20  # the longest summary, with every character escaped


class PostedReport(Submission, kw_only=True):
    session_id: Identifier = msgspec.field(name="sessionID")


class ReportList(Wire):
    reports: list[Envelope]


class PageQuery(Camel):
    report_id: Key
    offset: Offset = 0
    max_chars: PageSize = MAX_PAGE_UNITS
    reader: Key | None = msgspec.field(name="as", default=None)


def report_endpoints(reports: Reports) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.post("/api/sessions/{sessionID}/reports", status=201, max_bytes=MAX_REPORT_BODY_BYTES)
    def post_report(report: PostedReport) -> Envelope:
        """Stores a session's report, and delivers it to the session's parent."""
        return reports.post(report.session_id, report)

    @endpoints.get("/api/sessions/{sessionID}/reports")
    def list_reports(address: SessionAddress) -> ReportList:
        """The envelopes of a session's reports, newest first."""
        return ReportList(reports.envelopes(address.session_id))

    @endpoints.get("/api/reports/{reportId}")
    def read_report(query: PageQuery) -> ReportPage:
        """One page of a report. `as` applies the rights of that session."""
        return reports.read(ReadRequest(query.report_id, None, query.offset, query.max_chars), query.reader)

    return endpoints
