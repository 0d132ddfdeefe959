"""Checks what the index proposes against the source, and says why it is a hit."""

from threadrail.domain.cancellation import stop_if_abandoned
from threadrail.domain.errors import Refusal
from threadrail.domain.model import Message, Part, Reasoning, ReportNotice, Tool
from threadrail.domain.paths import relative
from threadrail.domain.unreadable import or_else
from threadrail.domain.wire import Wire
from threadrail.history.histories import Histories
from threadrail.index.documents import TITLE_KEY, paths_of, title_stamp
from threadrail.render.sections import Section, report_sections
from threadrail.reports.store import ReportStore
from threadrail.search.candidates import Candidate
from threadrail.search.snippets import Passage, Sought, best_passage, passage_in, snippet_of


class Hit(Wire):
    """`messageID` is null for a title, and for a report that no transcript shows. `matches` count code points.

    `line` is the snippet up to the end of the matching line. With `verbatim`, the query stands there as typed.
    """

    session_id: str
    message_id: str | None
    snippet: str
    matches: list[tuple[int, int]]
    source: str
    created: int
    title: str
    directory: str
    part: int | None
    report_id: str | None
    file: str | None
    line: str
    verbatim: bool


class HitReader:
    def __init__(self, histories: Histories, reports: ReportStore) -> None:
        self._histories = histories
        self._reports = reports

    def read(self, candidate: Candidate, sought: Sought, chars: int) -> Hit | None:
        """Gives None for what has changed or gone since it was indexed."""
        stop_if_abandoned()
        try:
            with self._histories.open(candidate.session_id) as log:
                session, header = log.session, log.find(candidate.key) if candidate.is_message else None
                message = log.message(header) if header and header.stamp == candidate.stamp else None
        except Refusal as refusal:
            if refusal.reason != "session_missing":
                raise
            return None
        is_report = not candidate.is_message and candidate.key != TITLE_KEY
        report = self._reports.find(candidate.key) if is_report else None
        file = None
        if message:
            passage = or_else(lambda: passage_in(message, session.directory, sought), Passage)
            part = None if passage.part is None else message.parts[passage.part]
            source, file = _source(message, part), _file(passage, part, session.directory)
        elif candidate.key == TITLE_KEY and candidate.stamp == title_stamp(session):
            passage, source = best_passage([(None, [Section("title", session.title)])], sought), "title"
        elif report:
            passage, source = best_passage([(None, report_sections(report.content))], sought), "report"
        else:
            return None
        snippet = snippet_of(passage, sought.query, chars)
        return Hit(
            session_id=session.id,
            message_id=message.id if message else None,
            snippet=snippet.text,
            matches=snippet.matches,
            source=source,
            created=candidate.created,
            title=session.title,
            directory=session.directory,
            part=passage.part,
            report_id=report.id if report else None,
            file=file,
            line=snippet.line,
            verbatim=passage.spot.fit > 0,
        )


def _source(message: Message, part: Part | None) -> str:
    match part:
        case Tool(name=name):
            return name
        case Reasoning():
            return "reasoning"
        case ReportNotice():
            return "report"
    return message.role


def _file(passage: Passage, part: Part | None, directory: str) -> str | None:
    section = passage.sections[-1]
    if section.kind in ("diff", "source"):
        return section.label
    paths = paths_of(part) if part else []
    return relative(paths[0], directory) if paths else None
