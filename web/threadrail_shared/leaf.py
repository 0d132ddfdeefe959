"""The packed form of an outline range. The server writes it; the browser reads and stores it.

A leaf is one mark byte per entry, a newline, and the other columns as JSON. Laying out the rail needs
the marks alone, so the columns are parsed only for what is on screen.
"""

import json
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, Literal, NamedTuple

MAX_ENTRIES = 512
MAX_KNOWN = 512
TAIL_ROWS = 32  # a running session changes in place only this near its end

Position = int | str  # ordered within one session, and never reused

# What a tool does, whichever program has it. A kind is also the name of an icon.
ToolKind = Literal["shell", "read", "edit", "write", "grep", "glob", "todo", "question", "subagent", "web", "tool"]


def precedes(position: Position, other: Position) -> bool:
    """Compares two positions of one session, which are of one type."""
    return position < other  # type: ignore[operator]


class Mark(IntEnum):
    """What a message looks like on the rail."""

    PROMPT = ord("p")
    ANSWER = ord("a")
    TOOL = ord("t")
    EDIT = ord("e")
    FAILED_TOOL = ord("f")
    ERROR = ord("x")
    IDLE = ord("i")
    COMPACTION = ord("c")
    REPORT = ord("r")
    NOTICE = ord("n")


class Entry(NamedTuple):
    mark: int
    id: str
    position: Position
    type: str
    tools: int = 0
    reasoning: int = 0
    tool_name: str = ""  # of its first call, as is the kind
    tool_kind: ToolKind = "tool"
    minute: int = 0  # when it was made, since 1970


def pack(entries: Sequence[tuple[Any, ...]]) -> bytes:
    if not entries:
        return b""
    marks, *others = zip(*entries, strict=True)
    return bytes(marks) + b"\n" + json.dumps(others, separators=(",", ":")).encode()


def marks_of(leaf: bytes) -> bytes:
    return leaf[: leaf.find(b"\n")]


def columns(leaf: bytes) -> list[list[Any]]:
    """The fields of `Entry` after its mark, each as a list."""
    return json.loads(leaf.partition(b"\n")[2]) if leaf else []


def minutes_of(leaf: bytes) -> list[bytes]:
    """Gives the last column without parsing the others."""
    return leaf[leaf.rfind(b"[") + 1 : -2].split(b",")


def unpack(leaf: bytes) -> list[Entry]:
    return list(map(Entry._make, zip(marks_of(leaf), *columns(leaf), strict=True)))
