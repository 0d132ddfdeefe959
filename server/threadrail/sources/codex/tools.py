"""Gives each of Codex's tools its kind and its named fields, from what a call's several lines say."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from threadrail.domain.model import AskedQuestion, FileChange, Tool, ToolStatus
from threadrail.sources.codex import ID_PREFIX
from threadrail.sources.codex.records import texts_in
from threadrail.sources.common.decoding import OBJECT, decode, objects_in, text_in
from threadrail.sources.common.tools import asked_question, file_change, make_patch, todos_in
from threadrail_shared.leaf import ToolKind

OWN_NAMESPACE = "mcp__threadrail"

ITEM_KINDS: dict[str, ToolKind] = {
    "CommandExecution": "shell",
    "FileChange": "edit",
    "WebSearch": "web",
    "ImageView": "read",
    "CollabAgentToolCall": "subagent",
    "McpToolCall": "tool",
    "DynamicToolCall": "tool",
    "ImageGeneration": "tool",
    "Sleep": "tool",
}
_NAMES: dict[ToolKind, str] = {
    "shell": "shell shell_command exec_command write_stdin local_shell_call container.exec",
    "edit": "apply_patch",
    "read": "view_image read_file",
    "grep": "grep_files",
    "glob": "list_dir",
    "todo": "update_plan",
    "question": "request_user_input",
    "subagent": "spawn_agent spawn_session",
    "web": "web_search",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()} | ITEM_KINDS
_PATH_KEYS = ("path", "file_path", "dir_path")
_TARGET_KEYS = ("pattern", *_PATH_KEYS, "query", "url", "task_name", "title", "explanation", "tool")

_APPLIES_PATCH = re.compile(rb"apply_?patch.{0,60}\*\*\* Begin Patch")
_NONZERO_EXIT = re.compile(rb'(?:exited with code|Exit code:|exit_code\\":) ?-?[1-9]')
_PREAMBLE = re.compile(r"(?:(?:Chunk ID:|Wall time|Process |Exit code:|Original token|Total output).*\n)+Output:\n?")
_EXIT_CODE = re.compile(r"(?:exited with code|Exit code:) (-?\d{1,10})")
_REFUSED = re.compile(r"(?:.{0,80}rejected by user|.{0,40}Rejected\()")
_FAILED = re.compile(r"unsupported (?:custom tool )?call|failed to parse|\w+ (?:verification )?failed:|err: ")
_PATCHED_FILE = re.compile(
    r"^\*\*\* (Add|Update|Delete) File: *(.+?)\s*\n(?:\*\*\* Move to: *(.+?)\s*\n)?", re.MULTILINE
)


@dataclass
class Call:
    id: str
    name: str
    namespace: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    output: Any = None  # as the model got it
    seen: dict[str, Any] = field(default_factory=dict)  # the item or event that says what the user was shown
    ended: int | None = None


def tool_kind(name: str, arguments: Raw) -> ToolKind:
    kind = _KINDS.get(name, "tool")
    return "edit" if kind == "shell" and _APPLIES_PATCH.search(memoryview(arguments), 0, 400) else kind


def has_failed(output: Raw) -> bool:
    return _NONZERO_EXIT.search(memoryview(output), 0, 200) is not None


def arguments_of(given: object) -> dict[str, Any]:
    """A function's arguments are JSON in a string, and a custom tool's are any text."""
    if isinstance(given, str):
        return (given.startswith("{") and decode(OBJECT, given.encode())) or ({} if given == "{}" else {"input": given})
    return given if isinstance(given, dict) else {}


def read_tool(call: Call, may_go_on: bool, *, by_user: bool = False) -> Tool:
    fields, seen, kind = call.arguments, call.seen, _KINDS.get(call.name, "tool")
    command = _command(fields.get("cmd") or fields.get("command") or fields.get("chars")) if kind == "shell" else ""
    patch = _patch(kind, fields, command)
    kind = "edit" if patch else kind
    output, exit_code = _output(call)
    status = _status(call, kind, output, exit_code, may_go_on)
    error = ""
    if status != "completed":
        output, error = "", (output or _error(seen)) if status == "failed" else ""
    changes = tuple(_recorded_changes(seen.get("changes")) or _told_changes(patch)) if kind == "edit" else ()
    task = text_in(fields.get("message") or fields.get("prompt")) if kind == "subagent" else ""
    named = next((fields[key] for key in _TARGET_KEYS if text_in(fields.get(key))), "")
    return Tool(
        call_id=call.id,
        name=call.name,
        kind=kind,
        status=status,
        input=fields | {"command": command} if command and "command" in fields else fields,
        target=", ".join(change.path for change in changes) or command or named or task.partition("\n")[0][:100],
        output=output,
        error=error,
        exit_code=exit_code,
        changes=changes if status == "completed" else (),
        child_id=_child(seen, output) if kind == "subagent" else None,
        own_name=call.name if call.namespace.startswith(OWN_NAMESPACE) else "",
        description=text_in(fields.get("justification")),
        paths=tuple(fields[key] for key in _PATH_KEYS if text_in(fields.get(key))),
        task=task,
        todos=todos_in(fields.get("plan"), "step") if kind == "todo" else (),
        questions=tuple(_questions(fields, output)) if kind == "question" else (),
        ended=call.ended,
        by_user=by_user,
    )


def _command(given: object) -> str:
    """Gives a command as it would be typed, without the shell that runs it."""
    match given:
        case [_, "-lc" | "-c" | "-Command", str(script)]:
            return script
        case [*words]:
            return shlex.join(map(str, words))
    return text_in(given)


def _patch(kind: ToolKind, fields: dict[str, Any], command: str) -> str:
    match fields:
        case {"input": str(patch)} if kind == "edit":
            return patch
        case {"command": ["apply_patch" | "applypatch", str(patch)]}:
            return patch
    return command if _APPLIES_PATCH.search(command[:400].replace("\n", " ").encode()) else ""


def _output(call: Call) -> tuple[str, int | None]:
    output, exit_code = texts_in(call.output), None
    preamble = _PREAMBLE.match(output)
    if preamble:
        exited = _EXIT_CODE.search(preamble[0])
        output, exit_code = output[preamble.end() :], int(exited[1]) if exited else None
    elif output.startswith('{"output"'):
        match decode(OBJECT, output.encode()):
            case {"output": str(inner), "metadata": {"exit_code": int(code)}}:
                output, exit_code = inner, code
    match call.seen:  # the model's copy may have been cut
        case {"aggregated_output": str(whole)} if whole:
            output = whole
        case {"result": {"content": content}} if not output:
            output = texts_in(content)
    seen_code = call.seen.get("exit_code")
    return output, seen_code if isinstance(seen_code, int) else exit_code


def _status(call: Call, kind: ToolKind, output: str, exit_code: int | None, may_go_on: bool) -> ToolStatus:
    if call.output is None and not call.seen:
        return "running" if may_go_on else "stopped"
    status = call.seen.get("status")
    if status == "declined" or (exit_code is None and _REFUSED.match(output)):
        return "rejected"
    if exit_code is not None:
        return "failed" if exit_code and kind == "edit" else "completed"
    if output.startswith("aborted") or "\naborted by user" in output[:100]:
        return "stopped"
    return "failed" if status == "failed" or call.seen.get("success") is False or _FAILED.match(output) else "completed"


def _error(seen: dict[str, Any]) -> str:
    error = seen.get("error")
    return text_in(error.get("message") if isinstance(error, dict) else error or seen.get("stderr"))


def _child(seen: dict[str, Any], output: str) -> str | None:
    match seen | (decode(OBJECT, output.encode()) or {}):
        case {"receiver_thread_ids": [str(thread), *_]} | {"new_thread_id": str(thread)} | {"agent_id": str(thread)}:
            return ID_PREFIX + thread
    return None


def _questions(fields: dict[str, Any], output: str) -> Iterator[AskedQuestion]:
    answers = (decode(OBJECT, output.encode()) or {}).get("answers")
    for asked in objects_in(fields.get("questions")):
        match answers.get(str(asked.get("id"))) if isinstance(answers, dict) else None:
            case {"answers": [*chosen]}:
                yield asked_question(asked, ", ".join(map(str, chosen)))
            case _:
                yield asked_question(asked, None)


def _recorded_changes(recorded: object) -> list[FileChange]:
    changes = []
    for path, change in sorted(recorded.items()) if isinstance(recorded, dict) else ():
        match change:
            case {"type": "add", "content": str(content)}:
                changes.append(file_change(path, make_patch("", content)))
            case {"type": "delete", "content": str(content)}:
                changes.append(file_change(path, make_patch(content, "")))
            case {"unified_diff": str(diff)}:
                changes.append(_moved(file_change(path, diff.removesuffix("\n")), text_in(change.get("move_path"))))
    return changes


def _told_changes(patch: str) -> Iterator[FileChange]:
    """Reads Codex's own form of patch, which has no line numbers."""
    _, *pieces = _PATCHED_FILE.split(patch.partition("*** End Patch")[0])
    for action, path, moved_to, body in zip(*[iter(pieces)] * 4, strict=True):
        hunks = body.replace("*** End of File\n", "").removesuffix("\n")
        if hunks and not hunks.startswith("@@"):
            added = hunks.count("\n") + 1
            hunks = f"@@ -0,0 +1,{added} @@\n{hunks}" if action == "Add" else f"@@\n{hunks}"
        yield _moved(file_change(path, hunks), moved_to)


def _moved(change: FileChange, new_path: str | None) -> FileChange:
    return replace(change, path=new_path, old_path=change.path) if new_path else change
