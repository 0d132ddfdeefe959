"""What a tool call's one line says, and what its body needs."""

import re
from typing import Any, NamedTuple

import msgspec

from threadrail.model import Tool
from threadrail.render.formats import counted, relative

MAX_TARGET_CHARS = 200

_VERBS = {  # by a tool's name or kind: while it runs or waits for permission, and afterwards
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
    "threadrail_post_report": ("Report", "Reported"),
    "threadrail_read_report": ("Read a report", "Read a report"),
    "threadrail_search_history": ("Recall", "Recalled"),
}
_NUMBERED_LINE = re.compile(r"^(\d{1,9}): ?(.*)$", re.MULTILINE)


class ToolLine(NamedTuple):
    verb: str
    target: str
    result: str
    tone: str  # a status other than completed, or empty


def tool_line(tool: Tool, directory: str) -> ToolLine:
    target, result = relative(tool.target, directory), ""
    if moves := [change for change in tool.changes if change.old_path]:
        names = (f"{relative(each.old_path, directory)} → {relative(each.path, directory)}" for each in moves)
        others = (relative(each.path, directory) for each in tool.changes if not each.old_path)
        target = ", ".join([*names, *others])
    elif tool.kind == "todo":
        todos = records(tool.input.get("todos"))
        target = counted(len(todos), "task")
        result = f"{sum(todo.get('status') == 'completed' for todo in todos)} done"
    elif tool.kind == "question":
        target = " · ".join(str(asked.get("question", "")) for asked in records(tool.input.get("questions")))
        result = " · ".join(tool.answers)[:MAX_TARGET_CHARS]
    elif tool.kind in ("read", "grep", "glob") and tool.output:
        result = counted(tool.output.rstrip().count("\n") + (tool.kind != "read" or tool.output[0].isdigit()), "line")
    tone = "" if tool.status == "completed" else tool.status
    if tool.status in ("failed", "stopped"):
        result = tool.status
    elif tool.status == "rejected":
        result = f"rejected: {tool.error}"[:MAX_TARGET_CHARS] if tool.error else "rejected"
    elif tool.exit_code:
        result, tone = f"exit {tool.exit_code}", "failed"
    verbs = _VERBS.get(tool.name) or _VERBS.get(tool.kind)
    verb = verbs[tool.status == "completed"] if verbs else tool.name[:MAX_TARGET_CHARS]
    return ToolLine(verb, target[:MAX_TARGET_CHARS], result, tone)


def records(value: object) -> list[dict[str, Any]]:
    """A model may have passed anything where a list of objects belongs."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def numbered_source(output: str) -> tuple[str, str] | None:
    """The line numbers and the code of a file that was read."""
    lines = _NUMBERED_LINE.findall(output)
    return ("\n".join(line[0] for line in lines), "\n".join(line[1] for line in lines)) if lines else None


def pretty_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode()
