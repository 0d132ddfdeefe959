"""What a part of a message says, in order.

Cards, exports, the index and find all read it from here, so that whatever can be found can be shown.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from threadrail.domain.model import Attachment, Message, Notice, Part, ReportNotice, Text, Tool
from threadrail.domain.paths import relative
from threadrail.domain.report import Submission
from threadrail.render import terminal
from threadrail.render.cards import tool_target

MAX_SHOWN_CHARS = 200_000  # of a section, until the reader asks for the rest
MAX_SHOWN_DIFF_LINES = 3000
MAX_NOTE_CHARS = 200
MAX_LABEL_CHARS = 100

Kind = Literal[
    "title",  # stands in the card's one line
    "prose",  # Markdown
    "typed",
    "command",
    "source",  # numbered lines of a file
    "diff",
    "value",  # of an argument
    "todo",
    "note",  # a short remark
    "output",
    "error",
]

_NUMBERED_LINES = re.compile(r"^(?:\d{1,9}:(?: .*+)?(?:\n|\Z))++", re.MULTILINE)
LINE_NUMBER = re.compile(r"^(\d{1,9}): ?", re.MULTILINE)
_DIFF_SIGN = re.compile(r"^(?:[@\\].*|.)", re.MULTILINE)
_MARKUP = re.compile(
    r"^ *+(?P<fence>```++|~~~++)(?: *+[\w+#-]*+ *+$)?(?P<block>(?s:.*?))(?:^ *+(?P=fence)[`~]*+ *+$|\Z)"
    r"|`(?P<code>[^`\n]{1,1000}+)`"
    r"|!?\[(?P<label>[^\]\n]{0,200}+)\]\([^)\n]{0,2000}+\)"
    r"|\*\*(?<!\s\*\*)|\*\*(?=\S)|\*(?P<emphasis>\w[^*\n]{0,200}+)(?<=\S)\*"
    r"|\\(?P<escaped>[*_#|`])"
    r"|^(?: *+(?:#{1,6}|>|[-*+](?: \[[ xX]\])?|\d{1,9}\.|\[\^\S{1,50}\]:) )++|^[ |:-]++$",
    re.MULTILINE,
)


class Section(NamedTuple):
    kind: Kind
    text: str
    label: str = ""  # an argument's name, a task's status, or the path of a file

    @property
    def readable(self) -> str:
        """The text as someone would copy it from a terminal or from the source's own program."""
        if self.kind in ("output", "error") or "\x1b" in self.text:
            return terminal.as_plain(self.text)
        return self.text

    @property
    def shown(self) -> str:
        """The text as the page shows it, with the same lines as `readable`.

        Rendering Markdown takes too long for a whole session, so for prose this is a close guess.
        """
        if self.kind == "source":
            return LINE_NUMBER.sub("", self.text)
        if self.kind == "diff":
            return _DIFF_SIGN.sub("", self.text)
        if self.kind == "prose":
            return _MARKUP.sub(_without_markup, self.readable)
        return self.readable

    def shortened(self) -> "Section":
        text = self.text[:MAX_SHOWN_CHARS]
        if self.kind == "diff":
            text = "\n".join(text.split("\n")[:MAX_SHOWN_DIFF_LINES])
        return self._replace(text=text)


def _without_markup(found: re.Match[str]) -> str:
    kept = found[found.lastgroup] if found.lastgroup else ""
    return kept.replace("`", "") if found["label"] else kept


def sections_of(part: Part, message: Message, directory: str) -> list[Section]:
    match part:
        case Tool():
            found = list(_tool(part, directory))
        case Attachment():
            found = [Section("title", part.name)]
        case ReportNotice() if part.whole:
            found = report_sections(part.whole)
        case ReportNotice():
            found = [Section("title", part.title), Section("prose", part.text)]
        case Notice(kind="done"):
            found = []
        case Notice():
            kinds: dict[str, Kind] = {"compaction": "prose", "error": "error", "unknown": "output", "command": "output"}
            found = [Section("title", part.title), Section(kinds.get(part.kind, "typed"), part.text)]
        case Text() if message.role == "user":
            found = [Section("typed", part.text)]
        case _:
            found = [Section("prose", part.text)]
    return [section for section in found if section.text]


def report_sections(content: Submission) -> list[Section]:
    sections = [Section("title", content.title), Section("prose", content.summary)]
    if content.abstract and content.abstract not in content.summary:
        sections.append(Section("value", content.abstract, "Abstract"))
    for artifact in content.artifacts:
        sections.append(
            Section("value", f"{artifact.value} {artifact.label or ''}".strip(), artifact.kind.capitalize())
        )
    return sections


def has_title(tool: Tool) -> bool:
    """Tells whether a card's body leaves out what its line says."""
    return tool.kind in ("read", "edit", "write", "subagent")


def _tool(tool: Tool, directory: str) -> Iterator[Section]:
    if has_title(tool):
        yield Section("title", tool_target(tool, directory))
    yield from _input(tool, directory)
    if tool.kind == "subagent":
        yield Section("prose", tool.output, "Result")
    elif tool.output != tool.error and not tool.todos:  # a list of tasks is only repeated
        yield from _output(tool, directory)
    yield Section("error", tool.error, "Your reason" if tool.status == "rejected" else "")


def _input(tool: Tool, directory: str) -> Iterator[Section]:
    if tool.changes:
        for change in tool.changes:
            yield Section("diff", change.patch, relative(change.path, directory))
    elif tool.plan:
        yield Section("prose", tool.plan, "Plan")
    elif tool.todos:
        for todo in tool.todos:
            yield Section("todo", todo.text, todo.status)
    elif tool.questions:
        for asked in tool.questions:
            yield Section("value", asked.text, "Question")
            yield Section("value", ", ".join(asked.options), "Offered")
            yield Section("value", asked.answer or "", "Answer")
    else:
        elsewhere = [tool.task]
        if tool.kind == "shell" or has_title(tool):
            elsewhere.append(tool.target)
        if tool.kind == "shell":
            yield Section("command", tool.target)
        yield from (Section("value", value, name) for name, value in _values(tool.input) if value not in elsewhere)
        yield Section("prose", tool.task, "Task")


def _output(tool: Tool, directory: str) -> Iterator[Section]:
    lines = tool.kind == "read" and "\x1b" not in tool.output and _NUMBERED_LINES.search(tool.output)
    if lines:
        yield _remark(tool.output[: lines.start()])
        yield Section("source", lines[0].removesuffix("\n"), relative(tool.target, directory))
        yield _remark(tool.output[lines.end() :])
    elif tool.changes or tool.questions:
        yield _remark(tool.output)
    else:
        yield Section("output", tool.output.strip("\n"))


def _remark(text: str) -> Section:
    text = text.strip("\n")
    return Section("note" if len(text) <= MAX_NOTE_CHARS and text.isprintable() else "output", text)


def _values(arguments: dict[str, object]) -> Iterator[tuple[str, str]]:
    """Lists nested arguments by their paths, as text without JSON's escapes."""
    pending = list(reversed(arguments.items()))
    while pending:
        name, value = pending.pop()
        name = name[-MAX_LABEL_CHARS:]
        if isinstance(value, dict):
            pending += [(f"{name}.{key}", inner) for key, inner in reversed(value.items())]
        elif isinstance(value, list):
            pending += reversed([(f"{name}[{index}]", inner) for index, inner in enumerate(value)])
        elif value is not None:
            yield name, str(value).lower() if isinstance(value, bool) else str(value)
