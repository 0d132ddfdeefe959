"""What a tool call's one line says."""

from typing import NamedTuple

import msgspec

from threadrail.domain.model import Amount, Tool
from threadrail.domain.paths import relative
from threadrail.render.formats import counted, plural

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


class ToolLine(NamedTuple):
    verb: str
    target: str
    result: str
    tone: str  # a status other than completed, or empty


def tool_target(tool: Tool, directory: str) -> str:
    if tool.todos:
        return counted(len(tool.todos), "task")
    if tool.questions:
        return " · ".join(asked.text for asked in tool.questions)
    if len(tool.changes) > 1 or any(change.old_path for change in tool.changes):
        names = ([relative(path, directory) for path in (each.old_path, each.path) if path] for each in tool.changes)
        return ", ".join(map(" → ".join, names))
    return relative(tool.target, directory)


def tool_line(tool: Tool, directory: str) -> ToolLine:
    result = ""
    if tool.todos:
        result = f"{sum(todo.status == 'completed' for todo in tool.todos)} done"
    elif tool.questions:
        result = " · ".join(asked.answer for asked in tool.questions if asked.answer is not None)
    elif tool.amount:
        result = _in_words(tool.amount)
    tone = "" if tool.status == "completed" else tool.status
    if tool.status in ("failed", "stopped"):
        result = tool.status
    elif tool.status == "rejected":
        result = f"rejected: {tool.error}" if tool.error else "rejected"
    elif tool.exit_code:
        result, tone = f"exit {tool.exit_code}", "failed"
    verbs = _VERBS.get(tool.own_name) or _VERBS.get(tool.kind)
    verb = verbs[tool.status == "completed"] if verbs else tool.name[:MAX_TARGET_CHARS]
    return ToolLine(verb, tool_target(tool, directory), result[:MAX_TARGET_CHARS], tone)


def _in_words(amount: Amount) -> str:
    words = counted(amount.number, amount.noun) if amount.number else f"no {plural(amount.noun)}"
    if amount.total and amount.total > amount.number:
        return f"{words}, of {amount.total:,}"
    return f"{words}, of more" if amount.has_more else words


def pretty_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode()
