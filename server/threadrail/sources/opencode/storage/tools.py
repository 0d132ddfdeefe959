"""Reads tool calls of both generations into one shape."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from threadrail.domain.model import AskedQuestion, FileChange, Tool, ToolStatus
from threadrail.sources.common.decoding import OBJECT, decode, objects_in, text_in
from threadrail.sources.common.tools import asked_question, file_change, make_patch, todos_in
from threadrail.sources.opencode.storage.outputs import amount_of, unwrapped
from threadrail_shared.leaf import ToolKind

_TARGET_KEYS = ("command", "pattern", "filePath", "path", "url", "query", "description", "name", "title")
_PATH_KEYS = ("path", "filePath")
_OWN_PREFIX = "threadrail_"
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
    truncated: Any = None
    child_v2: Any = msgspec.field(name="sessionID", default=None)
    child_v1: Any = msgspec.field(name="sessionId", default=None)


def tool_kind(name: str) -> ToolKind:
    return _KINDS.get(name, "tool")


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
    keys = ("description", "title") if kind == "subagent" else _TARGET_KEYS
    target = next((fields[key] for key in keys if isinstance(fields.get(key), str)), "")
    changes = tuple(_changes(kind, target, fields, metadata, output)) if status == "completed" else ()
    own_name = name.removeprefix(_OWN_PREFIX) if name.startswith(_OWN_PREFIX) else ""
    child = metadata.child_v2 or metadata.child_v1
    spawned = decode(OBJECT, output.encode()) if own_name == "spawn_session" else None
    if spawned:
        child, target, output = spawned.get("threadId"), target or str(spawned.get("title", "")), ""
    output = unwrapped(kind, output)
    return Tool(
        call_id=call_id,
        name=name,
        kind=kind,
        status=status,
        input=fields,
        target=target or ", ".join(change.path for change in changes),
        output=output or text_in(metadata.output),
        amount=amount_of(kind, output, is_cut=metadata.truncated is True) if status == "completed" else None,
        error=error,
        exit_code=metadata.exit if isinstance(metadata.exit, int) else None,
        changes=changes,
        child_id=child if kind == "subagent" and isinstance(child, str) else None,
        own_name=own_name,
        description=text_in(fields.get("description")),
        paths=tuple(fields[key] for key in _PATH_KEYS if isinstance(fields.get(key), str)),
        task=str(fields.get("prompt", "")) if kind == "subagent" else "",
        todos=todos_in(fields.get("todos"), "content") if kind == "todo" else (),
        questions=_questions(fields, metadata) if kind == "question" else (),
        ended=None if ended is None else int(ended),
        by_user=by_user,
    )


def _questions(fields: dict[str, Any], metadata: ToolMetadata) -> tuple[AskedQuestion, ...]:
    stored = metadata.answers if isinstance(metadata.answers, list) else []
    answers = (", ".join(map(str, answer)) for answer in stored if isinstance(answer, list))
    questions = []
    for asked in objects_in(fields.get("questions")):
        questions.append(asked_question(asked, next(answers, None)))
    return tuple(questions)


def _changes(
    kind: ToolKind, path: str, fields: dict[str, Any], metadata: ToolMetadata, output: str
) -> Iterator[FileChange]:
    if kind not in ("edit", "write"):
        return
    listed, after = file_changes(metadata.files), fields.get("newString", fields.get("content"))
    if listed:
        # 2.x lists a moved file under its new name alone.
        old_paths = {new: old for old, new in _MOVE.findall(str(fields.get("patchText", "")))}
        for change in listed:
            old_path = next((old for new, old in old_paths.items() if f"/{new}".endswith(f"/{change.path}")), "")
            yield replace(change, old_path=change.old_path or old_path)
    elif isinstance(metadata.diff, str):
        yield file_change(path, metadata.diff)
    elif isinstance(after, str):
        existed = output.startswith("Wrote file successfully: ") if metadata.exists is None else metadata.exists
        change = file_change(path, make_patch(str(fields.get("oldString", "")), after))
        yield replace(change, replaces=kind == "write" and bool(existed))


def file_changes(files: object) -> list[FileChange]:
    """Reads a list of files with their patches, as tools and permissions give it."""
    try:
        patches = msgspec.convert(files, list[_Patch])
    except msgspec.ValidationError:
        return []
    changes = []
    for each in patches:
        change = file_change(each.file or each.path, each.patch or each.diff)
        changes.append(replace(change, path=each.moved_to, old_path=change.path) if each.moved_to else change)
    return changes
