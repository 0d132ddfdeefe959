"""Posting and reading reports, and who may read which."""

import secrets
from collections.abc import Callable
from typing import Annotated

from msgspec import Meta

from threadrail.domain import units
from threadrail.domain.errors import Refusal, no_such_session
from threadrail.domain.model import Session
from threadrail.domain.report import Artifact, Origin, Report, Status, Submission
from threadrail.domain.wire import Camel
from threadrail.history.catalog import Catalog, Listing
from threadrail.reports.envelope import Envelope, envelope_of
from threadrail.reports.store import Delivery, ReportStore

MAX_PAGE_UNITS = 16_384
MAX_LISTED = 200

Key = Annotated[str, Meta(min_length=1, max_length=256)]
Offset = Annotated[
    int, Meta(ge=0, le=1 << 31, description="Where to start, in UTF-16 code units: 0, then each nextOffset.")
]
PageSize = Annotated[int, Meta(ge=1, le=MAX_PAGE_UNITS, description="The size of the page, in UTF-16 code units.")]


class ReadRequest(Camel):
    report_id: Key | None = None
    thread_id: Key | None = None
    offset: Offset = 0
    max_chars: PageSize = MAX_PAGE_UNITS


class ReportPage(Camel):
    report_id: str
    thread_id: str
    title: str
    status: Status
    body: str
    offset: int
    next_offset: int
    total_chars: int
    has_more: bool
    artifacts: list[Artifact]


def report_denied() -> Refusal:
    """The one answer for every report that cannot be read, so that none can be told from another."""
    return Refusal(
        "not_found", "That report is not accessible. You may read your own, your children's and your siblings'."
    )


def own_child(listing: Listing, caller_id: str, thread_id: str) -> Session:
    child = listing.by_id.get(thread_id)
    if child is None or child.archived or child.parent_id != caller_id:
        raise Refusal("not_found", "That session is not accessible. You may reach only your own children.")
    return child


def may_read(listing: Listing, reader_id: str, thread_id: str) -> bool:
    reader, thread = listing.by_id.get(reader_id), listing.by_id.get(thread_id)
    if reader is None or thread is None or thread.archived:
        return False
    siblings = thread.parent_id is not None and thread.parent_id == reader.parent_id
    return reader_id in (thread.id, thread.parent_id) or siblings


class Reports:
    def __init__(self, catalog: Catalog, reports: ReportStore) -> None:
        self.on_post: Callable[[], object] = lambda: None  # called from any thread
        self._catalog = catalog
        self._reports = reports

    def post(self, session_id: str, content: Submission) -> Envelope:
        return self.file(session_id, self._session(session_id).parent_id, content, "agent", wakes=True)

    def file(
        self, session_id: str, parent_id: str | None, content: Submission, origin: Origin, *, wakes: bool
    ) -> Envelope:
        report = Report(f"rpt_{secrets.token_hex(16)}", session_id, origin, content)
        self._reports.add(report, Delivery(report.id, parent_id, wakes) if parent_id else None)
        self.on_post()
        return envelope_of(report)

    def envelopes(self, session_id: str, limit: int = MAX_LISTED) -> list[Envelope]:
        return self._reports.envelopes(self._session(session_id).id, limit)

    def latest_id(self, session_id: str) -> str | None:
        return next((key for key, _, _ in self._reports.headings(session_id)), None)

    def read(self, request: ReadRequest, reader_id: str | None) -> ReportPage:
        """Reads a page of a report with a session's rights, or with the user's where no reader is named."""
        report = self._authorised(request, reader_id)
        content = report.content
        page = units.take(content.summary, request.offset, request.max_chars)
        return ReportPage(
            report.id,
            report.session_id,
            content.title,
            content.status,
            page.text,
            page.start,
            page.end,
            page.total,
            page.end < page.total,
            content.artifacts,
        )

    def _authorised(self, request: ReadRequest, reader_id: str | None) -> Report:
        listing = self._catalog.listing()

        def allowed(thread_id: str) -> bool:
            return reader_id is None or may_read(listing, reader_id, thread_id)

        if request.thread_id is not None and not allowed(request.thread_id):
            raise report_denied()
        if request.report_id is not None:
            # A foreign report costs more time than an unknown one. IDs are random, so that cannot be probed.
            report = self._reports.find(request.report_id)
        elif request.thread_id is not None:
            report = next(iter(self._reports.of_session(request.thread_id, 1)), None)
        else:
            raise Refusal("invalid", "Pass reportId or threadId.")
        if report is None or request.thread_id not in (None, report.session_id) or not allowed(report.session_id):
            raise report_denied()
        return report

    def _session(self, session_id: str) -> Session:
        session = self._catalog.listing().by_id.get(session_id)
        if session is None:
            raise no_such_session()
        return session
