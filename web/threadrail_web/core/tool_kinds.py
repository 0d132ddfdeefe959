"""Groups agents' tools by what they do. A kind is also the name of an icon."""

from typing import Literal

ToolKind = Literal["shell", "read", "edit", "write", "grep", "glob", "todo", "question", "subagent", "web", "tool"]

_KINDS: dict[str, ToolKind] = {
    "shell": "shell",
    "bash": "shell",
    "read": "read",
    "edit": "edit",
    "multiedit": "edit",
    "patch": "edit",
    "apply_patch": "edit",
    "write": "write",
    "grep": "grep",
    "glob": "glob",
    "list": "glob",
    "todowrite": "todo",
    "todoread": "todo",
    "question": "question",
    "subagent": "subagent",
    "task": "subagent",
    "threadrail_spawn_session": "subagent",
    "webfetch": "web",
    "websearch": "web",
}


def tool_kind(name: str) -> ToolKind:
    return _KINDS.get(name, "tool")
