"""The turns that happen only once in the long demo session."""

import base64
import struct
import zlib

from threadrail.demo.routine import Module
from threadrail.demo.rows import MODEL, Row, idle, prompt, read, shell, step, tool

AUDIT_SESSION = "ses_demo_audit"
AUDIT_TASK = "List every place where an amount of money is a float."
AUDIT_RESULT = "Three remain: `reports/export.py:31`, `webhooks/payload.py:58` and `admin/forms.py:12`."


def latency_chart() -> bytes:
    """A bar chart as a PNG."""
    bars, width, height = (34, 38, 31, 42, 36, 118, 131, 124, 40, 33), 420, 150

    def pixel(x: int, y: int) -> int:
        bar = bars[x // 42]
        return (2 if bar > 100 else 1) if 7 <= x % 42 < 35 and height - 8 - bar <= y < height - 8 else 0

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    lines = b"".join(bytes([0, *(pixel(x, y) for x in range(width))]) for y in range(height))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0))
    body = chunk(b"PLTE", bytes.fromhex("f7f7f9979dffe5646a")) + chunk(b"IDAT", zlib.compress(lines))
    return b"\x89PNG\r\n\x1a\n" + header + body + chunk(b"IEND", b"")


def highlight_turns() -> list[list[Row]]:
    chart = {"data": base64.b64encode(latency_chart()).decode(), "mime": "image/png", "name": "latency.png"}
    summary = "## Objective\n- Harden each part of the billing service.\n\n## Done\n- Exact totals, safe retries, aware times."
    overloaded = {"type": "provider.unavailable", "message": "The provider is overloaded (status 529)."}
    delegation = {"agent": "explore", "description": "Find floats that hold money", "prompt": AUDIT_TASK}
    return [
        [
            prompt(
                "This is last night's latency. What happened at 02:00?", files=[chart | {"source": {"type": "inline"}}]
            ),
            step("", shell("crontab -l | grep '^0 2'", "0 2 * * * ledgerline export --all")),
            step("The nightly export starts then, and holds a lock on `invoice` for as long as the three red bars."),
            idle(),
        ],
        [
            prompt("هل يمكنك التأكد من أن الفاتورة العربية تُعرض من اليمين إلى اليسار؟"),
            step("", read("templates/invoice.html", '<html lang="{{ locale }}" dir="{{ direction }}">')),
            step(
                "نعم، القالب يضبط الاتجاه في `invoice.html` حسب لغة العميل.\n\n- تبقى الأرقام من اليسار إلى اليمين\n"
                "- يأتي رمز العملة بعد المبلغ\n\n| البند | المبلغ |\n|---|---|\n| اشتراك سنوي | 1,200 د.إ |\n| ضريبة | 60 د.إ |"
            ),
            idle(),
        ],
        [
            prompt("Have a subagent check whether any floats are left."),
            step("", tool("subagent", delegation, AUDIT_RESULT, sessionID=AUDIT_SESSION)),
            step(f"{AUDIT_RESULT} None of them is on the path that charges a card."),
            idle(),
        ],
        [Row("compaction", {"status": "completed", "reason": "auto", "summary": summary, "model": MODEL}), idle()],
        [
            prompt("日本円の請求書に小数点が表示されています。直してもらえますか?"),
            step("", tool("webfetch", {"url": "https://example.com/iso-4217"}, "JPY  392  minor units: 0")),
            step(
                "日本円には補助単位がないため、通貨ごとの桁数を使うように変更しました。**消費税**は請求書ごとに一度だけ端数処理します。"
            ),
            idle(),
        ],
        [prompt("Run the whole suite against the staging database."), idle("failed", error=overloaded)],
        [
            Row("model-switched", {"model": MODEL}),
            prompt("Try again, and file a ticket if anything fails."),
            step(
                "",
                shell(
                    "pytest -q --db staging",
                    "\x1b[31mFAILED\x1b[0m tests/test_webhooks.py::test_signature\n1 failed, 611 passed",
                    1,
                ),
            ),
            step(
                "",
                tool(
                    "tracker_create_ticket",
                    {"title": "Staging has an old webhook secret", "labels": ["ops"]},
                    "BILL-214",
                ),
            ),
            step("One test fails, because staging still has the old webhook secret. I filed BILL-214."),
            idle(),
        ],
        [
            prompt("Rewrite the tax engine while you are there."),
            step(
                "I'll start by reading all of the",
                finish="error",
                error={"type": "aborted", "message": "Step interrupted"},
            ),
            idle("interrupted"),
        ],
    ]


def closing_turn() -> list[Row]:
    return [
        prompt("We release tomorrow. What changed, and is anything left?"),
        step(
            "",
            shell("pytest -q", Module("release").passed(64)),
            shell("git log --oneline main.. | wc -l", "29"),
            thinking="Check before I claim.",
        ),
        step(
            "All 29 commits are on `billing`, and the suite passes.\n\n| Area | Before | After |\n|---|---|---|\n"
            "| Totals | floats, rounded per line | exact, rounded once |\n| List endpoints | 401 queries | 2 queries |\n"
            "| Retries | could charge twice | idempotent |\n\nRun the migrations **before** you deploy:\n\n"
            '```bash\nledgerline migrate --database "$DATABASE_URL"  # about 40 s\n```\n\n'
            "One thing is left: staging still has the old webhook secret (BILL-214)."
        ),
        idle(),
    ]


def explanation() -> list[Row]:
    """A short session with maths, a diagram, a footnote and a terminal's colours."""
    output = (
        "collecting 10%\rcollecting 55%\r\x1b[Kcollected 12 items\n\n"
        "tests/test_proration.py \x1b[32m...........\x1b[31mF\x1b[0m\n"
        "\x1b[1;31mFAILED\x1b[0m test_leap_year - assert 3287 == 3279\n\x1b[31m1 failed\x1b[0m, \x1b[32m11 passed\x1b[0m"
    )
    answer = r"""A change on day $d$ of a period of $n$ days credits the old plan and charges the new one:

$$
\begin{aligned}
\text{credit} &= p_\text{old} \cdot \frac{n - d}{n} \\
\text{due} &= \left\lfloor p_\text{new} \cdot \frac{n - d}{n} \right\rceil - \text{credit}
\end{aligned}
$$

So going from $10 to $30 halfway through costs $10.[^rounding] The test fails because \(n\) is fixed at 365.

```mermaid
flowchart LR
  A[Plan changes] --> B{Costs more?}
  B -- Yes --> C[Charge now]
  B -- No --> D[Credit the next invoice]
```

[^rounding]: Amounts are rounded half to even, once for each line."""
    return [
        prompt("How does ledgerline/__init__.py prorate a change of plan? Check tests/**/*_proration.py too."),
        step("", shell("pytest --color=yes -k proration", output, 1)),
        step(answer),
    ]
