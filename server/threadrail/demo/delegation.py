"""The demo's family of sessions, and the reports that passed between them."""

from collections.abc import Iterator

from threadrail.demo.routine import NOUNS, Module
from threadrail.demo.rows import Row, idle, prompt, read, step, tool
from threadrail.domain.report import Artifact, Report, Submission
from threadrail.reports.envelope import delivery_text, envelope_of, stamp_of
from threadrail.sources.opencode.storage.decoding import REPORT_KEY

LEAD, WORKER, REVIEWER, HELPER = (f"ses_demo_{role}" for role in ("lead", "worker", "reviewer", "helper"))

_TABLE = "\n".join(f"| `{Module(noun).path}` | {3 + len(noun) % 4} | `Money` |" for noun in NOUNS)
REPORTS = {
    HELPER: Report("rpt_demo_helper", HELPER, "system", Submission("The session failed", "failure", "The session failed: The provider is overloaded (status 529).\n\nIt had said nothing.")),
    WORKER: Report("rpt_demo_worker", WORKER, "agent", Submission(
        "Amounts are now Money", "success",
        f"## What changed\n\nEvery amount is a `Money` in minor units.\n\n| Module | Fields | Type |\n|---|--:|---|\n{_TABLE}",
        "All 24 modules use Money instead of float. The suite passes.", [Artifact("branch", "money-type")],
    )),
    REVIEWER: Report("rpt_demo_reviewer", REVIEWER, "agent", Submission("One gap in the export", "partial", "The change is sound, but the CSV export still prints `float(amount)`.")),
}  # fmt: skip


def _spawn(title: str, task: str, child: str) -> Row:
    return step("", tool("threadrail_spawn_session", {"title": title, "prompt": task}, f'{{"threadId":"{child}"}}'))


def _delivered(child: str) -> Row:
    envelope = envelope_of(REPORTS[child])
    return Row(
        "synthetic",
        {"text": delivery_text(envelope), "description": "Report", "metadata": {REPORT_KEY: stamp_of(envelope)}},
    )


def _post(child: str) -> Row:
    content = REPORTS[child].content
    return step("", tool("threadrail_post_report", {"title": content.title, "status": content.status}, "Reported."))


def family() -> Iterator[tuple[str, str, str | None, list[Row]]]:
    """Each session's ID, title, parent and rows."""
    convert, review, count = "Convert every amount to Money.", "Review your sibling's report.", "Count the callers."
    yield LEAD, "Replace floats with a Money type", None, [
        prompt("Have one agent replace floats with Money, and another review it."),
        _spawn("Convert the amounts", convert, WORKER), step("The worker is on it."), idle(),
        _delivered(WORKER), _spawn("Review the conversion", review, REVIEWER), step("Now for the review."), idle(),
        _delivered(REVIEWER), step("The conversion is done on `money-type`. One gap is left: the CSV export still prints floats."), idle(),
    ]  # fmt: skip
    yield WORKER, "Convert the amounts", LEAD, [
        prompt(convert), _spawn("Count the callers", count, HELPER), _delivered(HELPER),
        step("I'll count them myself.", read(Module("invoice").path, Module("invoice").source)), _post(WORKER), step("Reported."), idle(),
    ]  # fmt: skip
    yield HELPER, "Count the callers", WORKER, [prompt(count), idle("failed", error={"type": "provider", "message": "The provider is overloaded (status 529)."})]  # fmt: skip
    yield REVIEWER, "Review the conversion", LEAD, [
        prompt(review), step("", tool("threadrail_read_report", {"threadId": WORKER}, REPORTS[WORKER].content.summary)),
        _post(REVIEWER), step("Reported."), idle(),
    ]  # fmt: skip
