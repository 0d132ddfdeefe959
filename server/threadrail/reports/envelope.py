"""The short form in which a report travels."""

from threadrail.domain import units
from threadrail.domain.report import INLINE_UNITS, Artifact, Origin, Report, Status
from threadrail.domain.wire import Camel
from threadrail.render.markdown import closed, open_fence

FALLBACK_ABSTRACT_UNITS = 500


class Envelope(Camel):
    report_id: str
    thread_id: str
    title: str
    status: Status
    abstract: str
    summary_chars: int
    truncated: bool
    artifacts: list[Artifact]
    origin: Origin


def envelope_of(report: Report) -> Envelope:
    content = report.content
    size = units.length(content.summary)
    abstract = content.summary
    if size > INLINE_UNITS:
        abstract = content.abstract if content.abstract and content.abstract.strip() else opening_of(content.summary)
    return Envelope(
        report.id,
        report.session_id,
        content.title,
        content.status,
        abstract,
        size,
        size > INLINE_UNITS,
        content.artifacts,
        report.origin,
    )


def opening_of(summary: str) -> str:
    """The first words, which never end inside a character or a code block."""
    head = units.take(summary, 0, FALLBACK_ABSTRACT_UNITS).text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
    fence = open_fence(f"{head}…")
    if fence is None or fence.map is None:
        return f"{head}…"
    before = "\n".join(head.split("\n")[: fence.map[0]]).rstrip()
    return f"{before or closed(head)}\n\n…"


def stamp_of(envelope: Envelope) -> dict[str, str]:
    """Marks the delivered message, so that it shows as a report."""
    return {
        "reportId": envelope.report_id,
        "threadId": envelope.thread_id,
        "title": envelope.title,
        "status": envelope.status,
    }


def delivery_text(envelope: Envelope) -> str:
    """What the parent's model reads."""
    author = "Threadrail, on behalf of your child session" if envelope.origin == "system" else "your child session"
    lines = [
        f"[Report from {author}. These are not the user's words.]",
        f"Title: {_one_line(envelope.title)}",
        f"Status: {envelope.status}",
        f"reportId: {envelope.report_id}",
        f"threadId: {envelope.thread_id}",
        *(_one_line(f"Artifact ({each.kind}): {each.value} {each.label or ''}") for each in envelope.artifacts),
    ]
    if envelope.truncated:
        size = f"The whole report has {envelope.summary_chars} characters."
        lines.append(f"{size} Its abstract follows; call read_report with the reportId if you need the rest.")
    return "\n".join([*lines, "", envelope.abstract])


def _one_line(text: str) -> str:
    return " ".join(text.split())
