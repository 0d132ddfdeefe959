"""What a tool call's one line says, and what its body needs."""

import re
from typing import Any, NamedTuple

import msgspec

from threadrail.model import Tool, ToolKind
from threadrail.render.formats import counted, relative

MAX_TARGET_CHARS = 200

_VERBS: dict[ToolKind, str] = {
    "shell": "Ran",
    "read": "Read",
    "edit": "Edited",
    "write": "Wrote",
    "grep": "Searched",
    "glob": "Listed",
    "todo": "Planned",
    "question": "Asked",
    "subagent": "Delegated",
    "web": "Fetched",
}
_NUMBERED_LINE = re.compile(r"^(\d{1,9}): ?(.*)$", re.MULTILINE)


class ToolLine(NamedTuple):
    verb: str
    target: str
    result: str
    tone: str  # running, failed, or empty


def tool_line(tool: Tool, directory: str) -> ToolLine:
    target, result = relative(tool.target, directory), ""
    if tool.kind == "todo":
        todos = records(tool.input.get("todos"))
        target = counted(len(todos), "task")
        result = f"{sum(todo.get('status') == 'completed' for todo in todos)} done"
    elif tool.kind == "question":
        target = " · ".join(str(asked.get("question", "")) for asked in records(tool.input.get("questions")))
        result = " · ".join(tool.answers)[:MAX_TARGET_CHARS]
    elif tool.kind in ("read", "grep", "glob") and tool.output:
        result = counted(tool.output.rstrip().count("\n") + (tool.kind != "read" or tool.output[0].isdigit()), "line")
    tone = "" if tool.status == "completed" else tool.status
    if tool.status == "failed":
        result = "failed"
    elif tool.exit_code:
        result, tone = f"exit {tool.exit_code}", "failed"
    return ToolLine(_VERBS.get(tool.kind, tool.name[:MAX_TARGET_CHARS]), target[:MAX_TARGET_CHARS], result, tone)


def records(value: object) -> list[dict[str, Any]]:
    """A model may have passed anything where a list of objects belongs."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def numbered_source(output: str) -> tuple[str, str] | None:
    """The line numbers and the code of a file that was read."""
    lines = _NUMBERED_LINE.findall(output)
    return ("\n".join(line[0] for line in lines), "\n".join(line[1] for line in lines)) if lines else None


def pretty_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode()
