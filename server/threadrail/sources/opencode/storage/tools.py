"""Reads tool calls of both generations into one shape."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from threadrail.domain.model import AskedQuestion, FileChange, Todo, Tool, ToolStatus
from threadrail.sources.opencode.storage.decoding import OBJECT, decode
from threadrail.sources.opencode.storage.outputs import amount_of, unwrapped
from threadrail_shared.leaf import Mark, ToolKind

MAX_DIFFED_CHARS = 20_000  # difflib is quadratic at worst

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
        output=output or _text(metadata.output),
        amount=amount_of(kind, output, is_cut=metadata.truncated is True) if status == "completed" else None,
        error=error,
        exit_code=metadata.exit if isinstance(metadata.exit, int) else None,
        changes=changes,
        child_id=child if kind == "subagent" and isinstance(child, str) else None,
        own_name=own_name,
        description=_text(fields.get("description")),
        paths=tuple(fields[key] for key in _PATH_KEYS if isinstance(fields.get(key), str)),
        task=str(fields.get("prompt", "")) if kind == "subagent" else "",
        todos=_todos(fields) if kind == "todo" else (),
        questions=_questions(fields, metadata) if kind == "question" else (),
        ended=None if ended is None else int(ended),
        by_user=by_user,
    )


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _records(value: object) -> list[dict[str, Any]]:
    """Keeps the objects of a list. A model may have passed anything where one belongs."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def _todos(fields: dict[str, Any]) -> tuple[Todo, ...]:
    listed = _records(fields.get("todos"))
    return tuple(Todo(str(each.get("content", "")), str(each.get("status", ""))) for each in listed)


def _questions(fields: dict[str, Any], metadata: ToolMetadata) -> tuple[AskedQuestion, ...]:
    stored = metadata.answers if isinstance(metadata.answers, list) else []
    answers = (", ".join(map(str, answer)) for answer in stored if isinstance(answer, list))
    questions = []
    for asked in _records(fields.get("questions")):
        options = tuple(map(_option, _records(asked.get("options"))))
        questions.append(AskedQuestion(str(asked.get("question", "")), options, next(answers, None)))
    return tuple(questions)


def _option(option: dict[str, Any]) -> str:
    label, description = str(option.get("label", "")), _text(option.get("description"))
    return f"{label} ({description})" if description else label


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
        yield _change(path, metadata.diff)
    elif isinstance(after, str):
        existed = output.startswith("Wrote file successfully: ") if metadata.exists is None else metadata.exists
        change = _change(path, make_patch(str(fields.get("oldString", "")), after))
        yield replace(change, replaces=kind == "write" and bool(existed))


def file_changes(files: object) -> list[FileChange]:
    """Reads a list of files with their patches, as tools and permissions give it."""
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
    old, new = _lines(before), _lines(after)
    if old and len(before) + len(after) <= MAX_DIFFED_CHARS:
        return "\n".join(list(difflib.unified_diff(old, new, lineterm=""))[2:])
    hunk = f"@@ -{min(1, len(old))},{len(old)} +1,{len(new)} @@"
    return "\n".join([hunk, *(f"-{line}" for line in old), *(f"+{line}" for line in new)])


def _lines(text: str) -> list[str]:
    """Splits at line feeds alone, as git does."""
    return text.removesuffix("\n").split("\n") if text else []


def _change(path: str, patch: str) -> FileChange:
    """Keeps the hunks alone, so that a line's first character always says what it is."""
    start = f"\n{patch}".find("\n@@")
    hunks = patch[start:] if start >= 0 else ""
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
