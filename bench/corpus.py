"""Large OpenCode databases. Their text is cut from this Python's standard library and its reference manual.

A long session is `ses_long_<size>`. Message n is `msg_long_<size>_<n>`, and its text begins with `mark<n>x`.
"""

import random
import sysconfig
from contextlib import closing
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

from tests.support.databases import Writer
from threadrail.demo import rows

END_MS = 1_798_000_000_000


class Shape(NamedTuple):
    sizes: tuple[int, ...] = (1500, 11_000, 100_000)
    short_sessions: int = 3000
    major: int = 2
    prose: float = 1  # how much there is of each, against the usual
    code: float = 1
    seed: int = 1


SHAPES = {
    "reference": Shape(),
    "1.x": Shape(major=1, seed=2),
    "prose": Shape((11_000,), 300, prose=6, code=0, seed=3),
    "code": Shape((11_000,), 300, prose=0.1, code=6, seed=4),
    "huge-rows": Shape((1500,), 0, prose=8, code=60, seed=5),
    "many-sessions": Shape((1500,), 30_000, prose=0.2, code=0.2, seed=6),
    "million": Shape((1500, 1_000_000), 0, seed=7),
}


def session_id(size):
    return f"ses_long_{size}"


def message_id(size, index):
    return f"msg_long_{size}_{index:07d}"


def mark(index):
    return f"mark{index}x"


class Author:
    """Lengths are log-normal, as in real sessions: most are short, and a few are very long."""

    def __init__(self, shape):
        self.shape, self.random = shape, random.Random(shape.seed)
        sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        self.sources = [
            (path.name, path.read_text("utf-8").split("\n")) for path in sources if path.stat().st_size > 9000
        ]
        self.words = [word for text in topics.values() for word in text.split() if word.strip(".,").isalpha()]

    def length(self, median):
        return max(1, min(round(median * self.random.lognormvariate(0, 1.1)), round(median * 80)))

    def excerpt(self, items, median):
        count = min(self.length(median), len(items))
        start = self.random.randint(0, len(items) - count)
        return items[start : start + count]

    def prose(self, words):
        return " ".join(self.excerpt(self.words, words * self.shape.prose))

    def code(self, lines):
        name, source = self.random.choice(self.sources)
        return name, "\n".join(self.excerpt(source, lines * self.shape.code))

    def answer(self):
        blocks = [
            lambda: f"```python\n{self.code(10)[1]}\n```",
            lambda: "\n".join(f"- **{self.prose(2)}**: {self.prose(10)}" for _ in range(4)),
            lambda: (
                "| File | Change |\n|---|---|"
                + "".join(f"\n| `{self.code(1)[0]}` | {self.prose(5)} |" for _ in range(3))
            ),
            lambda: f"## {self.prose(3)}\n\n{self.prose(40)}",
        ]
        return "\n\n".join(
            [self.prose(30), *(make() for make in self.random.choices(blocks, k=self.random.randrange(4)))]
        )

    def tool(self):
        kind = self.random.choices(("shell", "read", "edit", "grep"), (4, 3, 3, 1))[0]
        name, code = self.code(45 if kind == "read" else 12)
        if kind == "read":
            return rows.read(name, code)
        if kind == "edit":
            return rows.edit(name, code, code, f"{code}\n    # {self.prose(6)}")
        return (
            rows.shell(f"pytest -q tests/test_{name}", code)
            if kind == "shell"
            else rows.tool(kind, {"pattern": self.prose(1)}, code)
        )

    def session(self, size):
        """Turns of a prompt, up to ten steps with tools, and an answer."""
        steps = None
        for index in range(size):
            thinking = self.prose(70) if self.random.random() < 0.7 else ""
            if steps is None and index < size - 1:
                steps = self.random.randrange(11)
                yield rows.prompt(f"{mark(index)} {self.prose(25)}")
            elif steps and index < size - 1:
                steps -= 1
                tools = [self.tool() for _ in range(self.random.choice((1, 1, 1, 2, 3)) if self.shape.code else 0)]
                yield rows.step(f"{mark(index)} {self.prose(12)}", *tools, thinking=thinking)
            else:
                steps = None
                yield rows.step(f"{mark(index)} {self.answer()}", thinking=thinking)


def write_corpus(path, shape, directory):
    author, draft = Author(shape), path.with_suffix(".new")
    sizes = {f"ses_short_{number}": 2 + author.length(11) for number in range(shape.short_sessions)}
    sizes |= {session_id(size): size for size in shape.sizes}
    draft.unlink(missing_ok=True)
    with closing(Writer.empty(draft, shape.major)) as writer:
        database = writer.db
        database.pragma("journal_mode", "off")
        database.execute("delete from project where rowid != (select max(rowid) from project where worktree != '/')")
        database.execute("update project set id = ?, worktree = ?", (rows.PROJECT_ID, str(directory)))
        with database:
            for age, (key, size) in enumerate(reversed(sizes.items())):
                title = f"Long session of {size}" if "long" in key else author.prose(5)[:80]
                write = rows.write_session if shape.major == 2 else _write_classic
                write(database, key, title, author.session(size), END_MS - age * 60_000 - size * 1000, 1000)
        database.pragma("journal_mode", "wal")
    draft.replace(path)


def _write_classic(database, key, title, told, start, pace):
    for index, (role, data) in enumerate(told):
        now, message = start + index * pace, f"msg_{key[4:]}_{index:07d}"
        times = {"session_id": key, "time_created": now, "time_updated": now}
        info = {"role": role, "time": {"created": now, "completed": now}, "providerID": "demo", "modelID": "scripted"}
        rows.insert(
            database, "message", id=message, data=info | {k: data[k] for k in data.keys() & {"cost", "tokens"}}, **times
        )
        for number, part in enumerate(data.get("content") or [{"type": "text", "text": data["text"]}]):
            if state := part.get("state"):
                part = {
                    "type": "tool",
                    "tool": part["name"],
                    "state": state | {"output": state.pop("content")[0]["text"]},
                }
            rows.insert(database, "part", id=f"prt_{message}_{number:02}", message_id=message, data=part, **times)
    directory = database.execute("select worktree from project").get
    details = {"slug": key, "directory": directory, "title": title, "version": "1.19.5"}
    rows.insert(
        database, "session", id=key, project_id=rows.PROJECT_ID, time_created=start, time_updated=now, **details
    )
    rows.insert(database, "event_sequence", aggregate_id=key, seq=index)
