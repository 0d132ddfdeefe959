"""Gives each of Claude Code's tools its kind and its named fields."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from threadrail.domain.model import MAX_MESSAGE_BYTES, Amount, FileChange, Tool, ToolStatus
from threadrail.sources.claude import ID_PREFIX
from threadrail.sources.claude.records import texts_of, without_injected
from threadrail.sources.common.decoding import decode, objects_in, text_in
from threadrail.sources.common.tools import asked_question, file_change, make_patch, plan_title, todos_in
from threadrail_shared.leaf import ToolKind

OWN_PREFIX = "mcp__threadrail__"
SIDE_FOLDER = "tool-results"

_NAMES: dict[ToolKind, str] = {
    "shell": "Bash PowerShell",
    "read": "Read NotebookRead",
    "edit": "Edit MultiEdit NotebookEdit",
    "write": "Write",
    "grep": "Grep",
    "glob": "Glob LS",
    "todo": "TodoWrite TodoRead TaskCreate TaskUpdate TaskList TaskGet EnterPlanMode ExitPlanMode exit_plan_mode",
    "question": "AskUserQuestion",
    "subagent": f"Agent Task {OWN_PREFIX}spawn_session",
    "web": "WebFetch WebSearch web_search web_fetch",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_PATH_KEYS = ("file_path", "notebook_path", "path")
_TARGET_KEYS = ("command", "pattern", *_PATH_KEYS, "url", "query", "subject", "description", "skill", "title")

_EXIT_CODE = re.compile(r"Exit code (-?\d{1,10})(?:\n|\Z)")
_LINE_NUMBER = re.compile(r"^ *(\d{1,9})[\t→]", re.MULTILINE)
_SIDE_FILE = re.compile(rf"<persisted-output>\n.*[/\\]([^/\\]+)[/\\]{SIDE_FOLDER}[/\\]([^/\\\n]+)\n")
_FOUND = re.compile(r"Found (\d{1,9}) (file|total occurrence|match)")
_REFUSALS = ("The user doesn't want to proceed", "The user doesn't want to take this action")
_REASON = "the user said:\n"


class Surroundings(NamedTuple):
    project_folder: Path  # of transcripts
    children: Mapping[str, str]  # the key of each subagent, by its call's ID or by `prompt_key`


class Result(NamedTuple):
    block: dict[str, Any]
    details: Raw
    is_denied: bool
    time: int


class _Hunk(Struct, rename="camel"):
    old_start: int
    old_lines: int
    new_start: int
    new_lines: int
    lines: list[str]

    def __str__(self) -> str:
        heading = f"@@ -{self.old_start},{self.old_lines} +{self.new_start},{self.new_lines} @@"
        return "\n".join([heading, *self.lines])


class _File(Struct, rename="camel"):
    num_lines: int | None = None
    total_lines: int | None = None


class _Details(Struct, rename="camel"):
    """The fields of every tool's `toolUseResult`."""

    type: str = ""
    structured_patch: list[_Hunk] = []
    file: _File | None = None
    num_files: int | None = None
    truncated: bool = False
    answers: dict[str, Any] = {}
    agent_id: str = ""
    plan: str | None = None
    interrupted: bool = False


class _Report(Struct):
    content: Any = None


_DETAILS, _REPORT = msgspec.json.Decoder(_Details), msgspec.json.Decoder(_Report)


def tool_kind(name: str) -> ToolKind:
    return _KINDS.get(name, "tool")


def prompt_key(prompt: str) -> str:
    return str(crc32(prompt.encode()))


def read_tool(call: dict[str, Any], result: Result | None, around: Surroundings, may_go_on: bool) -> Tool:
    name, call_id, given = text_in(call.get("name")), text_in(call.get("id")), call.get("input")
    kind, fields = tool_kind(name), given if isinstance(given, dict) else {}
    details = (_details(result.details) if result else None) or _Details()
    status: ToolStatus = "running" if may_go_on else "stopped"
    output, error, exit_code = "", "", None
    if result:
        status, output, error, exit_code = _outcome(kind, result, _output(kind, result, around))
        status = "stopped" if details.interrupted else status
    keys = ("description", "title") if kind == "subagent" else _TARGET_KEYS
    target = next((fields[key] for key in keys if isinstance(fields.get(key), str)), "")
    task = text_in(fields.get("prompt")) if kind == "subagent" else ""
    plan = (details.plan or text_in(fields.get("plan"))) if kind == "todo" else ""
    child = details.agent_id or around.children.get(call_id) or (task and around.children.get(prompt_key(task)))
    is_done = status == "completed"
    asked = objects_in(fields.get("questions")) if kind == "question" else []
    return Tool(
        call_id=call_id,
        name=name,
        kind=kind,
        status=status,
        input=fields,
        target=target or plan_title(plan),
        output=output,
        amount=_amount(kind, output, details) if is_done else None,
        error=error,
        exit_code=exit_code,
        changes=tuple(_changes(kind, target, fields, details, output)) if is_done and kind in ("edit", "write") else (),
        child_id=ID_PREFIX + child if child and kind == "subagent" else None,
        own_name=name.removeprefix(OWN_PREFIX) if name.startswith(OWN_PREFIX) else "",
        description=text_in(fields.get("description")),
        paths=tuple(fields[key] for key in _PATH_KEYS if isinstance(fields.get(key), str)),
        task=task,
        plan=plan,
        todos=todos_in(fields.get("todos"), "content") if kind == "todo" else (),
        questions=tuple(asked_question(each, _answer(each, details)) for each in asked),
        ended=result.time if result else None,
    )


def _details(stored: Raw) -> _Details | None:
    """They are only a string where the call has failed."""
    return decode(_DETAILS, stored) if memoryview(stored)[0] == ord("{") else None


def _answer(asked: dict[str, Any], details: _Details) -> str | None:
    answer = details.answers.get(str(asked.get("question")))
    return ", ".join(map(str, answer)) if isinstance(answer, list) else answer and str(answer)


def _output(kind: ToolKind, result: Result, around: Surroundings) -> str:
    content = result.block.get("content")
    if kind == "subagent":  # the model gets the report inside a frame
        content = (decode(_REPORT, result.details) or _Report()).content or content
    links = (f"{each.get('title', '')} {each['url']}" for each in objects_in(content) if "url" in each)
    output = "\n".join([*texts_of(content), *links])
    if output.endswith(("</system-reminder>", "</system-reminder>\n")):
        output = without_injected(output)[0] or output
    side_file = _SIDE_FILE.match(output)
    if side_file:
        return _side_file(around.project_folder, *side_file.groups()) or output
    return _LINE_NUMBER.sub(r"\1: ", output) if kind == "read" else output


def _side_file(project_folder: Path, session: str, name: str) -> str | None:
    """Reads output that was too long for its line. Wherever the line says that it is, only this folder is read."""
    with suppress(OSError, ValueError, RuntimeError):
        path = (project_folder / session / SIDE_FOLDER / name).resolve()
        if path.is_relative_to(project_folder.resolve()) and path.is_file():
            with path.open("rb") as file:
                text = file.read(MAX_MESSAGE_BYTES).decode(errors="replace")
            more = path.stat().st_size - MAX_MESSAGE_BYTES
            return f"{text}\n… and {more:,} more bytes, in {path}" if more > 0 else text
    return None


def _outcome(kind: ToolKind, result: Result, text: str) -> tuple[ToolStatus, str, str, int | None]:
    """Gives a call's status, output, error and exit code."""
    if not result.block.get("is_error"):
        return "completed", text, "", None
    if text.startswith(_REFUSALS):
        return "rejected", "", text.partition(_REASON)[2], None
    if result.is_denied:
        return "rejected", "", text, None
    if text.startswith("[Request interrupted by user"):
        return "stopped", "", "", None
    exited = _EXIT_CODE.match(text) if kind == "shell" else None
    if exited:
        return "completed", text[exited.end() :], "", int(exited[1])
    return "failed", "", text.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>"), None


def _amount(kind: ToolKind, output: str, details: _Details) -> Amount | None:
    if kind == "read" and details.file and details.file.num_lines is not None:
        return Amount(details.file.num_lines, "line", details.file.total_lines)
    if kind == "glob" and details.num_files is not None:
        return Amount(details.num_files, "file", has_more=details.truncated)
    found = _FOUND.match(output) if kind == "grep" else None
    return Amount(int(found[1]), "file" if found[2] == "file" else "match") if found else None


def _changes(kind: ToolKind, path: str, fields: dict[str, Any], details: _Details, output: str) -> Iterator[FileChange]:
    if details.structured_patch:
        yield file_change(path, "\n".join(map(str, details.structured_patch)))
    elif kind == "write":
        is_new = details.type == "create" or output.startswith("File created")
        yield replace(file_change(path, make_patch("", text_in(fields.get("content")))), replaces=not is_new)
    else:  # a subagent's line may have no details
        patches = (
            make_patch(text_in(edit.get("old_string")), text_in(edit.get("new_string", edit.get("new_source"))))
            for edit in objects_in(fields.get("edits")) or [fields]
        )
        yield file_change(path, "\n".join(patches))
