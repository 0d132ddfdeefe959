"""Puts the demo together: its files, and its sessions in OpenCode's own tables."""

import time
from contextlib import closing, suppress
from pathlib import Path

from threadrail.checkouts import worktrees
from threadrail.demo import delegation, highlights, routine
from threadrail.demo.routine import NOUNS, Module
from threadrail.demo.rows import Row, create_database, idle, prompt, shell, step, tool, write_session
from threadrail.domain.errors import Refusal
from threadrail.reports.store import ReportStore
from threadrail.state.database import StateDatabase

LONG_SESSION = "ses_demo_long"
LONG_SESSION_MESSAGES = 1500
TURNS_BETWEEN_HIGHLIGHTS = 26
MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS


def long_session() -> list[Row]:
    rows: list[Row] = []
    once, ending = highlights.highlight_turns(), highlights.closing_turn()
    room = LONG_SESSION_MESSAGES - len(ending)
    for number, turn in enumerate(routine.routine_turns(), 1):
        if len(rows) + len(turn) > room:
            break
        rows += turn
        if once and number % TURNS_BETWEEN_HIGHLIGHTS == 0:
            rows += once.pop(0)
    checks = [step("", shell(f"ruff check {Module(noun).path}", "All checks passed!")) for noun in NOUNS]
    return [*rows, ending[0], *checks[: room - len(rows)], *ending[1:]]


def write_demo(path: Path, directory: Path, state: Path) -> None:
    for noun in NOUNS:
        source = directory / Module(noun).path
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(Module(noun).source)
    (directory / "README.md").write_text("# Ledgerline\n\nA made-up billing service, for Threadrail's demo.\n")
    with suppress(Refusal):  # without git, the demo lacks only worktrees and the undoing of files
        worktrees.start_repository(directory)

    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".new")  # an interrupted run must not leave half a demo
    draft.unlink(missing_ok=True)
    now = int(time.time() * 1000)
    audit = [
        prompt(highlights.AUDIT_TASK),
        step(
            "",
            tool(
                "grep", {"pattern": "amount: float"}, "reports/export.py:31\nwebhooks/payload.py:58\nadmin/forms.py:12"
            ),
        ),
        step(highlights.AUDIT_RESULT),
        idle(),
    ]
    short = {
        "Gift cards are charged twice on retry": routine.plan_retries(Module("gift_card")),
        "Why is the order list slow?": routine.speed_up(Module("order")),
        "Wrong date on shipments from Tokyo": routine.fix_time_zone(Module("shipment")),
        "Strict types for budgets": routine.add_types(Module("budget")),
        "How is a change of plan prorated?": highlights.explanation(),
    }
    with closing(create_database(draft, directory)) as database, database:
        pace = 4 * MINUTE_MS
        start = now - LONG_SESSION_MESSAGES * pace
        write_session(database, LONG_SESSION, "Harden the billing service for release", long_session(), start, pace)
        audited = now - 65 * HOUR_MS
        write_session(
            database,
            highlights.AUDIT_SESSION,
            "Find floats that hold money",
            audit,
            audited,
            5000,
            parent_id=LONG_SESSION,
        )
        for age, (session_id, title, parent_id, told) in enumerate(delegation.family()):
            write_session(
                database, session_id, title, told, now - HOUR_MS - age * MINUTE_MS, 20_000, parent_id=parent_id
            )
        for number, (title, rows) in enumerate(short.items(), 1):
            write_session(database, f"ses_demo_{number}", title, [*rows, idle()], now - number**3 * 3 * HOUR_MS, 20_000)
    with closing(StateDatabase(state)) as kept:
        reports = ReportStore(kept)
        for report in delegation.REPORTS.values():
            if reports.find(report.id) is None:
                reports.add(report, None)
    draft.chmod(0o600)
    draft.replace(path)
