"""Reads tool calls of both generations into one shape."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from threadrail.model import FileChange, Tool, ToolKind, ToolStatus
from threadrail.opencode.storage.decoding import OBJECT, decode
from threadrail_web.core.leaf import Mark
from threadrail_web.core.tool_kinds import tool_kind

MAX_DIFFED_CHARS = 20_000  # difflib is quadratic at worst

_TARGET_KEYS = ("command", "pattern", "filePath", "path", "url", "query", "description", "name", "title")
_SPAWN_TOOL = "threadrail_spawn_session"
_MOVE = re.compile(r"^\*\*\* Update File: *(.+?)\s*\n\*\*\* Move to: *(.+?)\s*$", re.MULTILINE)


class _Patch(Struct):
    file: str = ""
    path: str = msgspec.field(name="filePath", default="")
    moved_to: str | None = msgspec.field(name="movePath", default=None)
    patch: str = ""
    diff: str = ""


class ToolMetadata(Struct):
    """Tools fill this as they like, so every field is checked where it is used."""

    exit: Any = None
    files: Any = None
    diff: Any = None
    answers: Any = None
    output: Any = None
    exists: Any = None
    child_v2: Any = msgspec.field(name="sessionID", default=None)
    child_v1: Any = msgspec.field(name="sessionId", default=None)


def tool_status(stored: str) -> ToolStatus:
    if stored == "error":
        return "failed"
    return "completed" if stored == "completed" else "running"


def read_tool(
    call_id: str,
    name: str,
    status: ToolStatus,
    arguments: object,
    output: str,
    error: str,
    metadata: ToolMetadata | None,
    *,
    ended: float | None = None,
    by_user: bool = False,
) -> Tool:
    metadata = metadata or ToolMetadata()
    fields = {key: value for key, value in arguments.items() if key != "_caller"} if isinstance(arguments, dict) else {}
    kind: ToolKind = tool_kind(name)
    if name == "invalid":  # how 1.x records a call to a tool that does not exist
        status, error = "failed", output
    target = next((fields[key] for key in _TARGET_KEYS if isinstance(fields.get(key), str)), "")
    changes = tuple(_changes(kind, target, fields, metadata, output)) if status == "completed" else ()
    child = metadata.child_v2 or metadata.child_v1
    if name == _SPAWN_TOOL and (spawned := decode(OBJECT, output.encode())):
        child, target, output = spawned.get("threadId"), target or str(spawned.get("title", "")), ""
    answers = metadata.answers if isinstance(metadata.answers, list) else []
    return Tool(
        call_id=call_id,
        name=name,
        kind=kind,
        status=status,
        input=fields,
        target=target or ", ".join(change.path for change in changes),
        output=output or (metadata.output if isinstance(metadata.output, str) else ""),
        error=error,
        exit_code=metadata.exit if isinstance(metadata.exit, int) else None,
        changes=changes,
        child_id=child if kind == "subagent" and isinstance(child, str) else None,
        answers=tuple(", ".join(map(str, answer)) for answer in answers if isinstance(answer, list)),
        ended=None if ended is None else int(ended),
        by_user=by_user,
    )


def _changes(
    kind: ToolKind, path: str, fields: dict[str, Any], metadata: ToolMetadata, output: str
) -> Iterator[FileChange]:
    if kind not in ("edit", "write"):
        return
    if listed := file_changes(metadata.files):
        # 2.x lists a moved file under its new name alone.
        old_paths = {new: old for old, new in _MOVE.findall(str(fields.get("patchText", "")))}
        for change in listed:
            old_path = next((old for new, old in old_paths.items() if f"/{new}".endswith(f"/{change.path}")), "")
            yield replace(change, old_path=change.old_path or old_path)
    elif isinstance(metadata.diff, str):
        yield _change(path, metadata.diff)
    elif isinstance(after := fields.get("newString", fields.get("content")), str):
        existed = output.startswith("Wrote file successfully: ") if metadata.exists is None else metadata.exists
        change = _change(path, make_patch(str(fields.get("oldString", "")), after))
        yield replace(change, replaces=kind == "write" and bool(existed))


def file_changes(files: object) -> list[FileChange]:
    """From a list of files with their patches, as tools and permissions give it."""
    try:
        patches = msgspec.convert(files, list[_Patch])
    except msgspec.ValidationError:
        return []
    changes = []
    for each in patches:
        change = _change(each.file or each.path, each.patch or each.diff)
        changes.append(replace(change, path=each.moved_to, old_path=change.path) if each.moved_to else change)
    return changes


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
