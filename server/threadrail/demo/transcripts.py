"""The demo's session of Claude Code and that of Codex, in each program's own lines."""

import json
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from threadrail.sources import claude, codex

Json = dict[str, Any]

CLAUDE_SESSION = "0d3e0000-0000-4000-8000-00000000c1a0"
CODEX_SESSION = "0d3e0000-0000-7000-8000-00000000c0de"
PATH = "ledgerline/rounding.py"
OLD_LINE = "    return round(amount, 2)"
NEW_LINE = '    return amount.quantize(Decimal("0.01"), ROUND_HALF_UP)'
FAILURE = "FAILED tests/test_rounding.py::test_half_a_cent - assert Decimal('2.66') == Decimal('2.67')\n1 failed, 41 passed in 0.62s"


def write_transcripts(claude_folder: Path, codex_folder: Path, directory: Path) -> None:
    now = time.time()
    _write(
        claude_folder / claude.TRANSCRIPTS / "ledgerline" / f"{CLAUDE_SESSION}.jsonl", _claude(directory), now - 9000
    )
    _write(codex_folder / codex.TRANSCRIPTS / f"rollout-{CODEX_SESSION}.jsonl", _codex(directory), now - 8000)
    (codex_folder / "session_index.jsonl").write_text(
        json.dumps({"id": CODEX_SESSION, "thread_name": "Review the rounding fix"}) + "\n"
    )


def _write(path: Path, records: Iterator[Json], start: float) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (
        json.dumps({"timestamp": datetime.fromtimestamp(start + 4 * number, UTC).isoformat()} | record) + "\n"
        for number, record in enumerate(records)
    )
    path.write_text("".join(lines))


def _claude(directory: Path) -> Iterator[Json]:
    path = str(directory / PATH)

    def line(role: str, content: object, details: object = None, **message: object) -> Json:
        place = {"type": role, "uuid": str(uuid.uuid4()), "cwd": str(directory), "version": "2.1.358"}
        return place | {"message": {"role": role, "content": content} | message, "toolUseResult": details}

    def reply(text: str, *calls: Json) -> Json:
        usage = {"input_tokens": 900, "cache_read_input_tokens": 24_000, "output_tokens": 420}
        content = [{"type": "text", "text": text}, *calls]
        return line("assistant", content, id=f"msg_{uuid.uuid4().hex}", model="claude-sonnet-4-5", usage=usage)

    def step(text: str, name: str, given: Json, output: str, details: object = None) -> Iterator[Json]:
        key, is_error = f"toolu_{uuid.uuid4().hex}", output.startswith("Exit code")
        yield reply(text, {"type": "tool_use", "id": key, "name": name, "input": given})
        yield line(
            "user", [{"type": "tool_result", "tool_use_id": key, "content": output, "is_error": is_error}], details
        )

    test, start = {"command": "pytest -q tests/test_rounding.py"}, "def to_cents(amount: Decimal) -> Decimal:"
    hunk = {
        "oldStart": 4,
        "oldLines": 2,
        "newStart": 4,
        "newLines": 2,
        "lines": [f" {start}", f"-{OLD_LINE}", f"+{NEW_LINE}"],
    }
    yield line("user", "Some invoices are a cent short. Find out why, and fix it.")
    yield from step("I'll run the rounding tests first.", "Bash", test, f"Exit code 1\n{FAILURE}")
    yield from step("Half a cent is rounded down.", "Read", {"file_path": path}, f"4\t{start}\n5\t{OLD_LINE}")
    edit = {"file_path": path, "old_string": OLD_LINE, "new_string": NEW_LINE}
    yield from step(
        "`round` goes to the even digit.", "Edit", edit, "The file has been updated.", {"structuredPatch": [hunk]}
    )
    yield from step("", "Bash", test, "42 passed in 0.58s")
    yield reply(
        "Python's `round` takes a half to the **even** digit, so 2.665 became 2.66. Halves now round up, and all 42 tests pass."
    )
    yield {"type": "ai-title", "aiTitle": "Invoices are a cent short"}


def _codex(directory: Path) -> Iterator[Json]:
    def event(kind: str, **payload: object) -> Json:
        return {"type": "event_msg", "payload": {"type": kind} | payload}

    def item(kind: str, **fields: object) -> Json:
        return event("item_completed", item={"type": kind, "id": str(uuid.uuid4())} | fields)

    def usage() -> Json:
        counts = {
            "input_tokens": 19_000,
            "cached_input_tokens": 16_000,
            "output_tokens": 640,
            "reasoning_output_tokens": 380,
        }
        return {"type": "token_usage_record", "payload": {"response_id": f"resp_{uuid.uuid4().hex}", "usage": counts}}

    def command(script: str, output: str) -> Json:
        return item("CommandExecution", command=["bash", "-lc", script], aggregated_output=output, exit_code=0)

    meta = {"id": CODEX_SESSION, "cwd": str(directory), "cli_version": "0.173.0", "history_mode": "paginated"}
    yield {"type": "session_meta", "payload": meta}
    yield event("task_started", turn_id="review")
    yield {"type": "turn_context", "payload": {"model": "gpt-5-codex"}}
    yield item("UserMessage", content=[{"type": "text", "text": "Review the rounding fix. Does it hold for refunds?"}])
    yield item("Reasoning", summary_text=["Refunds are negative, and ROUND_HALF_UP rounds away from zero."])
    yield command("rg -n 'round\\(' ledgerline", "ledgerline/exports.py:31:    total = round(sum(lines), 2)\n")
    yield command("pytest -q -k refund", "17 passed in 0.41s\n")
    yield usage()
    answer = "The fix holds for refunds: −2.665 becomes −2.67, so a refund cancels its charge exactly.\n\nOne caller still uses `round`: `ledgerline/exports.py:31`. It should call `to_cents` too."
    yield item("AgentMessage", content=[{"type": "Text", "text": answer}])
    yield usage()
    yield event("task_complete")
