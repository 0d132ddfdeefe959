"""What a tool call's one line says, and what its body needs."""

import re
from typing import NamedTuple

import msgspec

from threadrail.domain.model import Tool
from threadrail.domain.paths import relative
from threadrail.render.formats import counted

MAX_TARGET_CHARS = 200

_VERBS = {  # by the name of one of our tools, or by kind: while it runs or waits for permission, and afterwards
    "shell": ("Run", "Ran"),
    "read": ("Read", "Read"),
    "edit": ("Edit", "Edited"),
    "write": ("Write", "Wrote"),
    "grep": ("Search", "Searched"),
    "glob": ("List", "Listed"),
    "todo": ("Plan", "Planned"),
    "question": ("Ask", "Asked"),
    "subagent": ("Delegate", "Delegated"),
    "web": ("Fetch", "Fetched"),
    "post_report": ("Report", "Reported"),
    "read_report": ("Read a report", "Read a report"),
    "search_history": ("Recall", "Recalled"),
}
_NUMBERED_LINE = re.compile(r"^(\d{1,9}): ?(.*)$", re.MULTILINE)


class ToolLine(NamedTuple):
    verb: str
    target: str
    result: str
    tone: str  # a status other than completed, or empty


def tool_line(tool: Tool, directory: str) -> ToolLine:
    target, result = relative(tool.target, directory), ""
    moves = [change for change in tool.changes if change.old_path]
    if moves:
        names = (f"{relative(each.old_path, directory)} → {relative(each.path, directory)}" for each in moves)
        others = (relative(each.path, directory) for each in tool.changes if not each.old_path)
        target = ", ".join([*names, *others])
    elif tool.kind == "todo":
        target = counted(len(tool.todos), "task")
        result = f"{sum(todo.status == 'completed' for todo in tool.todos)} done"
    elif tool.kind == "question":
        target = " · ".join(asked.text for asked in tool.questions)
        result = " · ".join(asked.answer for asked in tool.questions if asked.answer is not None)[:MAX_TARGET_CHARS]
    elif tool.kind in ("read", "grep", "glob") and tool.output:
        lines = tool.output.rstrip().count("\n") + 1
        has_heading = tool.kind == "read" and not tool.output[0].isdigit()
        result = counted(lines - 1 if has_heading else lines, "line")
    tone = "" if tool.status == "completed" else tool.status
    if tool.status in ("failed", "stopped"):
        result = tool.status
    elif tool.status == "rejected":
        result = f"rejected: {tool.error}"[:MAX_TARGET_CHARS] if tool.error else "rejected"
    elif tool.exit_code:
        result, tone = f"exit {tool.exit_code}", "failed"
    verbs = _VERBS.get(tool.own_name) or _VERBS.get(tool.kind)
    verb = verbs[tool.status == "completed"] if verbs else tool.name[:MAX_TARGET_CHARS]
    return ToolLine(verb, target[:MAX_TARGET_CHARS], result, tone)


def numbered_source(output: str) -> tuple[str, str] | None:
    """The line numbers and the code of a file that was read."""
    lines = _NUMBERED_LINE.findall(output)
    if not lines:
        return None
    numbers, code = zip(*lines, strict=True)
    return "\n".join(numbers), "\n".join(code)


def pretty_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode()
