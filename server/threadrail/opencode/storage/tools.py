"""Reads tool calls of both generations into one shape."""

import difflib
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from threadrail.model import FileChange, Tool, ToolKind
from threadrail.opencode.storage.decoding import OBJECT, decode
from threadrail_web.core.leaf import Mark
from threadrail_web.core.tool_kinds import tool_kind

MAX_DIFFED_CHARS = 20_000  # difflib is quadratic at worst

_TARGET_KEYS = ("command", "pattern", "filePath", "path", "url", "query", "description", "name", "title")
_SPAWN_TOOL = "threadrail_spawn_session"


class _Patch(Struct):
    file: str = ""
    path: str = msgspec.field(name="filePath", default="")
    patch: str = ""
    diff: str = ""


class ToolMetadata(Struct):
    """Tools fill this as they like, so every field is checked where it is used."""

    exit: Any = None
    files: Any = None
    diff: Any = None
    answers: Any = None
    output: Any = None
    child_v2: Any = msgspec.field(name="sessionID", default=None)
    child_v1: Any = msgspec.field(name="sessionId", default=None)


def read_tool(
    call_id: str, name: str, status: str, arguments: object, output: str, error: str, metadata: ToolMetadata | None
) -> Tool:
    metadata = metadata or ToolMetadata()
    fields = {key: value for key, value in arguments.items() if key != "_caller"} if isinstance(arguments, dict) else {}
    kind: ToolKind = tool_kind(name)
    if name == "invalid":  # how 1.x records a call to a tool that does not exist
        status, error = "error", output
    target = next((fields[key] for key in _TARGET_KEYS if isinstance(fields.get(key), str)), "")
    changes = tuple(_changes(kind, target, fields, metadata)) if status == "completed" else ()
    child = metadata.child_v2 or metadata.child_v1
    if name == _SPAWN_TOOL and (spawned := decode(OBJECT, output.encode())):
        child, target, output = spawned.get("threadId"), target or str(spawned.get("title", "")), ""
    answers = metadata.answers if isinstance(metadata.answers, list) else []
    return Tool(
        call_id=call_id,
        name=name,
        kind=kind,
        status="failed" if status == "error" else "completed" if status == "completed" else "running",
        input=fields,
        target=target or ", ".join(change.path for change in changes),
        output=output or (metadata.output if isinstance(metadata.output, str) else ""),
        error=error,
        exit_code=metadata.exit if isinstance(metadata.exit, int) else None,
        changes=changes,
        child_id=child if kind == "subagent" and isinstance(child, str) else None,
        answers=tuple(", ".join(map(str, answer)) for answer in answers if isinstance(answer, list)),
    )


def _changes(kind: ToolKind, path: str, fields: dict[str, Any], metadata: ToolMetadata) -> Iterator[FileChange]:
    if kind not in ("edit", "write"):
        return
    if listed := file_changes(metadata.files):
        yield from listed
    elif isinstance(metadata.diff, str):
        yield _change(path, metadata.diff)
    elif isinstance(after := fields.get("newString", fields.get("content")), str):
        yield _change(path, make_patch(str(fields.get("oldString", "")), after))


def file_changes(files: object) -> list[FileChange]:
    """From a list of files with their patches, as tools and permissions give it."""
    try:
        patches = msgspec.convert(files, list[_Patch])
    except msgspec.ValidationError:
        return []
    return [_change(each.file or each.path, each.patch or each.diff) for each in patches]


def make_patch(before: str, after: str) -> str:
    old, new = before.splitlines(), after.splitlines()
    if old and len(before) + len(after) <= MAX_DIFFED_CHARS:
        return "\n".join(list(difflib.unified_diff(old, new, lineterm=""))[2:])
    hunk = f"@@ -{min(1, len(old))},{len(old)} +1,{len(new)} @@"
    return "\n".join([hunk, *(f"-{line}" for line in old), *(f"+{line}" for line in new)])


def _change(path: str, patch: str) -> FileChange:
    """Keeps the hunks alone, so that a line's first character always says what it is."""
    hunks = patch if patch.startswith("@@") else patch[patch.find("\n@@") + 1 :] if "\n@@" in patch else ""
    return FileChange(path, hunks, hunks.count("\n+"), hunks.count("\n-"))


def step_mark(tool_names: list[str], tool_failed: bool, failed: bool) -> Mark:
    """The rail's mark for one step of the model."""
    if failed:
        return Mark.ERROR
    if not tool_names:
        return Mark.ANSWER
    if any(tool_kind(name) in ("edit", "write") for name in tool_names):
        return Mark.EDIT
    return Mark.FAILED_TOOL if tool_failed else Mark.TOOL
