"""The everyday turns of the long demo session: eight kinds of work on each part of a billing service."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from threadrail.demo.rows import Row, edit, idle, prompt, read, shell, step, tool, write

NOUNS = (
    "invoice", "refund", "payout", "credit_note", "subscription", "coupon", "tax_rate", "receipt", "dispute",
    "transfer", "quote", "statement", "deposit", "fee", "mandate", "rebate", "chargeback", "settlement", "voucher",
    "surcharge", "instalment", "prepayment", "reminder", "allowance",
)  # fmt: skip


@dataclass(frozen=True)
class Module:
    noun: str

    @property
    def words(self) -> str:
        return self.noun.replace("_", " ")

    @property
    def one(self) -> str:
        return f"{'an' if self.noun[0] in 'aeiou' else 'a'} {self.words}"

    @property
    def cls(self) -> str:
        return self.noun.title().replace("_", "")

    @property
    def path(self) -> str:
        return f"ledgerline/{self.noun}s.py"

    @property
    def tests(self) -> str:
        return f"tests/test_{self.noun}s.py"

    @property
    def source(self) -> str:
        return f'''"""Load and total {self.words}s."""

from dataclasses import dataclass
from datetime import datetime


@dataclass
class {self.cls}:
    id: str
    currency: str
    lines: list[Line]
    issued_at: datetime

    def total(self) -> float:
        return round(sum(line.amount for line in self.lines), 2)


def list_{self.noun}s(db, customer_id):
    rows = db.query("select * from {self.noun} where customer_id = ?", customer_id)
    return [{self.cls}(**row, lines=load_lines(db, row["id"])) for row in rows]


def issue_{self.noun}(db, draft):
    draft.issued_at = datetime.now()
    return db.insert("{self.noun}", draft)
'''

    def passed(self, count: int) -> str:
        return f"{'.' * count}\n{count} passed in 0.{count + len(self.noun):02d}s"


def fix_rounding(m: Module) -> Iterator[Row]:
    old, new = "return round(sum(line.amount for line in self.lines), 2)", "return Money.sum(self.lines, self.currency)"
    yield prompt(f"A customer's {m.words} total is one cent off. Find out why and fix it.")
    thinking = (
        "One cent off usually means binary floats, or rounding each line instead of the sum. Read the total first."
    )
    yield step("", read(m.path, m.source), thinking=thinking)
    failure = f"F\n{m.tests}:41: AssertionError\nE   assert 20.07 == Decimal('20.08')\n1 failed in 0.09s"
    yield step(
        "`total()` adds floats. I'll reproduce it before I change it.",
        shell(f"pytest -q {m.tests} -k cent", failure, 1),
    )
    yield step("", edit(m.path, m.source, old, new))
    yield step("", shell(f"pytest -q {m.tests}", m.passed(14)))
    yield step(
        f"Fixed. `{m.cls}.total()` summed floats, so 20.075 was stored as 20.07499… and rounded down.\n\n"
        f"```python\ndef total(self) -> Money:\n    {new}\n```\n\n"
        "`Money` counts in minor units and rounds once, half to even. All 14 tests pass."
    )


def speed_up(m: Module) -> Iterator[Row]:
    slow = 310 + 17 * len(m.noun)
    yield prompt(f"`GET /{m.noun}s` takes {slow} ms for our largest customer. Can you profile it?")
    profile = (
        f"ncalls  cumtime  function\n   401    0.{slow - 22}  db.py:88(query)\n   400    0.{slow - 30}  load_lines"
    )
    yield step("", shell(f"python -m bench.profile {m.noun}s --top 2", profile))
    uses = f'{m.path}:20: lines=load_lines(db, row["id"])\nledgerline/lines.py:12: def load_lines(db, owner_id):'
    thinking = "401 queries for 400 rows: one for the list and one for each row's lines. A single IN query will do."
    yield step("", tool("grep", {"pattern": "load_lines", "path": "ledgerline"}, uses), thinking=thinking)
    yield step(
        "It runs one query per row. I'll load all lines at once.",
        edit(m.path, m.source, 'load_lines(db, row["id"])', 'lines[row["id"]]'),
    )
    yield step(
        "",
        shell(f"python -m bench.http /{m.noun}s", "p50 18 ms  p95 24 ms"),
        shell(f"pytest -q {m.tests}", m.passed(14)),
    )
    yield step(
        f"The list of {m.words}s made a query for each row. It now makes two in all.\n\n"
        f"| | Before | After |\n|---|--:|--:|\n| Queries | 401 | 2 |\n| Median | {slow} ms | 18 ms |\n| p95 | {slow + 95} ms | 24 ms |"
    )


def add_tests(m: Module) -> Iterator[Row]:
    test = (
        f"@given(amounts())\ndef test_{m.noun}_total_ignores_line_order(lines):\n"
        f"    assert make_{m.noun}(lines).total() == make_{m.noun}(lines[::-1]).total()\n"
    )
    yield prompt(f"Add property tests for {m.words} totals.")
    yield step("", tool("glob", {"pattern": f"tests/**/*{m.noun}*"}, f"{m.tests}\ntests/factories/{m.noun}.py"))
    yield step("", write(f"tests/test_{m.noun}_properties.py", test))
    yield step("", shell(f"pytest -q tests/test_{m.noun}_properties.py", m.passed(3)))
    yield step(
        f"I added three properties of {m.one}'s total:\n\n1. It does not depend on the order of the lines.\n"
        "2. Splitting a line in two leaves it unchanged.\n3. It is never negative when no line is."
    )


def fix_time_zone(m: Module) -> Iterator[Row]:
    yield prompt(f"Why does {m.one} issued in Tokyo just after midnight show the previous day?")
    yield step("", tool("grep", {"pattern": "datetime.now\\(\\)"}, f"{m.path}:24: draft.issued_at = datetime.now()"))
    thinking = (
        "A naive timestamp takes the server's zone, which is UTC in production. Store it aware and convert on display."
    )
    yield step("", edit(m.path, m.source, "datetime.now()", "datetime.now(UTC)"), thinking=thinking)
    yield step("", shell(f"TZ=Asia/Tokyo pytest -q {m.tests}", m.passed(17)))
    yield step(
        f"`issue_{m.noun}` stored a **naive** time, which the template printed as if it were local. It is now stored in "
        "UTC and shown in the customer's zone.\n\n> Existing rows need no migration: production has always run in UTC."
    )


def plan_retries(m: Module) -> Iterator[Row]:
    tasks = [f"Add an idempotency key to {m.words}s", "Return the stored result on a retry", "Test concurrent retries"]
    todos = [
        {"content": task, "status": s} for task, s in zip(tasks, ("completed", "in_progress", "pending"), strict=True)
    ]
    migration = f"alter table {m.noun} add column idempotency_key text;\ncreate unique index {m.noun}_key on {m.noun} (idempotency_key);\n"
    yield prompt(f"When a client retries, we create the {m.words} twice. Make it safe to retry.")
    yield step("This takes three steps.", tool("todowrite", {"todos": todos}, "3 todos"))
    yield step("", write(f"migrations/add_{m.noun}_key.sql", migration))
    yield step(
        "", edit(m.path, m.source, f'db.insert("{m.noun}", draft)', f'db.insert_once("{m.noun}", draft, key=draft.key)')
    )
    yield step("", shell(f"pytest -q {m.tests} -k retry --count 50", m.passed(50)))
    yield step(
        f"Retries are safe now.\n\n- [x] A unique index on `{m.noun}.idempotency_key`\n- [x] A retry returns the first result\n"
        "- [ ] The key is still optional, until the mobile app sends it"
    )


def ask_about_deletion(m: Module) -> Iterator[Row]:
    options = [{"label": "Void", "description": "Keep the row"}, {"label": "Delete", "description": "Remove the row"}]
    question = {
        "question": f"Should a cancelled {m.words} be voided or deleted?",
        "header": "Cancel",
        "options": options,
    }
    yield prompt(f"Let support staff cancel {m.one}.")
    yield step("", tool("read", {"path": f"docs/{m.noun}s.md"}, error=f"File not found: docs/{m.noun}s.md"))
    yield step("", tool("question", {"questions": [question]}, "The user chose: Void", answers=[["Void"]]))
    yield step(
        "",
        edit(
            m.path,
            m.source,
            "    issued_at: datetime",
            "    issued_at: datetime\n    voided_at: datetime | None = None",
        ),
    )
    yield step(
        f"`POST /{m.noun}s/{{id}}/void` now sets `voided_at`. The row stays, so the numbering has no gap for an auditor to ask about."
    )


def add_types(m: Module) -> Iterator[Row]:
    old = f"def list_{m.noun}s(db, customer_id):"
    complaint = f"{m.path}:18: error: Function is missing a type annotation  [no-untyped-def]\nFound 1 error in 1 file"
    yield prompt(f"Get {m.path} through mypy --strict.")
    yield step("", shell(f"mypy --strict {m.path}", complaint, 1))
    yield step("", edit(m.path, m.source, old, f"def list_{m.noun}s(db: Database, customer_id: str) -> list[{m.cls}]:"))
    yield step("", shell(f"mypy --strict {m.path}", "Success: no issues found in 1 source file"))
    yield step("It passes, with no `type: ignore`.")


def review_and_commit(m: Module) -> Iterator[Row]:
    yield prompt(f"Looks good. Sum up the {m.words} work and commit it.")
    stat = (
        f" {m.path} | 19 +++++++-----\n {m.tests} | 42 ++++++++++++\n 2 files changed, 54 insertions(+), 7 deletions(-)"
    )
    yield step("", shell("git diff --stat", stat))
    yield step("", shell(f"git commit -am 'Harden {m.words}s'", f"[billing] Harden {m.words}s"))
    yield step(
        f"## {m.words.capitalize()}s\n\n- **Correctness:** exact totals, and times that know their zone\n"
        f"- **Speed:** the list makes two queries, however long it is\n- **Safety:** a retry cannot issue a second {m.words}\n\n"
        "It is committed on `billing`; nothing is pushed."
    )


_WORK: tuple[Callable[[Module], Iterator[Row]], ...] = (
    fix_rounding, add_tests, speed_up, fix_time_zone, ask_about_deletion, add_types, plan_retries, review_and_commit,
)  # fmt: skip


def routine_turns() -> Iterator[list[Row]]:
    for noun in (*NOUNS, *(f"recurring_{noun}" for noun in NOUNS)):
        for work in _WORK:
            yield [*work(Module(noun)), idle()]
