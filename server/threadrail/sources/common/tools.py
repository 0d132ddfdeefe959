"""The pieces of a tool call that the programs spell alike."""

import difflib
from collections.abc import Collection
from typing import Any

from threadrail.domain.model import AskedQuestion, FileChange, Todo
from threadrail.sources.common.decoding import objects_in, text_in
from threadrail_shared.leaf import Mark, ToolKind

MAX_DIFFED_CHARS = 20_000  # difflib is quadratic at worst


def todos_in(listed: object, text_field: str) -> tuple[Todo, ...]:
    return tuple(Todo(str(each.get(text_field, "")), str(each.get("status", ""))) for each in objects_in(listed))


def plan_title(plan: str) -> str:
    return plan.lstrip().partition("\n")[0].lstrip("# ")


def asked_question(asked: dict[str, Any], answer: str | None) -> AskedQuestion:
    return AskedQuestion(str(asked.get("question", "")), tuple(map(_option, objects_in(asked.get("options")))), answer)


def _option(option: dict[str, Any]) -> str:
    label, description = str(option.get("label", "")), text_in(option.get("description"))
    return f"{label} ({description})" if description else label


def make_patch(before: str, after: str) -> str:
    old, new = _lines(before), _lines(after)
    if old and len(before) + len(after) <= MAX_DIFFED_CHARS:
        return "\n".join(list(difflib.unified_diff(old, new, lineterm=""))[2:])
    hunk = f"@@ -{min(1, len(old))},{len(old)} +1,{len(new)} @@"
    return "\n".join([hunk, *(f"-{line}" for line in old), *(f"+{line}" for line in new)])


def _lines(text: str) -> list[str]:
    """Splits at line feeds alone, as git does."""
    return text.removesuffix("\n").split("\n") if text else []


def file_change(path: str, patch: str) -> FileChange:
    """Keeps the hunks alone, so that a line's first character always says what it is."""
    start = f"\n{patch}".find("\n@@")
    hunks = patch[start:] if start >= 0 else ""
    return FileChange(path, hunks, hunks.count("\n+"), hunks.count("\n-"))


def step_mark(kinds: Collection[ToolKind], tool_failed: bool, failed: bool) -> Mark:
    """The rail's mark for one step of the model."""
    if failed:
        return Mark.ERROR
    if not kinds:
        return Mark.ANSWER
    if "edit" in kinds or "write" in kinds:
        return Mark.EDIT
    return Mark.FAILED_TOOL if tool_failed else Mark.TOOL
