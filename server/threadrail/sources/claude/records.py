"""The lines of a transcript, and which of their words are the user's. Every field may be missing."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from threadrail.sources.common.decoding import ANY, decode, objects_in, text_in

SYNTHETIC = "<synthetic>"  # the model of a reply that Claude Code wrote itself

_INJECTED = r"system-reminder|ide_opened_file|ide_selection|ide_diagnostics|local-command-caveat"
_LEADING = re.compile(rf"\s*<({_INJECTED})>(.*?)</\1>\s*", re.DOTALL)
_TRAILING_REMINDER = "\n<system-reminder>"
_OPENING_TAG = re.compile(r"\s*<([a-z-]+)[ >]")

Speech = Literal["prompt", "command", "command output", "shell", "shell output", "note", "stop", "summary", "nothing"]

_SPEECH_OF_TAG: dict[str, Speech] = {
    "command-name": "command",
    "command-message": "command",
    "local-command-stdout": "command output",
    "local-command-stderr": "command output",
    "bash-input": "shell",
    "bash-stdout": "shell output",
    "bash-stderr": "shell output",
    "task-notification": "note",
    "bash-notification": "note",
    "teammate-message": "note",
    "user-prompt-submit-hook": "note",
    "user-memory-input": "note",
}


class Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    tool_use_id: str = ""
    is_error: bool | None = None


class Said(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    content: str | list[Block] | None = None


class Attached(Struct, gc=False, rename="camel"):
    type: str = ""
    command_mode: str | None = None
    is_meta: bool | None = None
    prompt: Raw = Raw(b"null")
    source_uuid: str | None = msgspec.field(name="source_uuid", default=None)

    @property
    def content(self) -> Any:
        return decode(ANY, self.prompt)


class Head(Struct, gc=False, rename="camel"):
    """What sorting a line into its message needs. The decoder steps over the rest without building it."""

    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    timestamp: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    message: Said | None = None
    attachment: Attached | None = None
    leaf_uuid: str | None = None
    rewound: Any = None
    content: Raw = Raw()


HEAD = msgspec.json.Decoder(Head)


def texts_of(content: object) -> list[str]:
    """Lists the texts of content that is a string, or blocks in typed or in plain form."""
    if isinstance(content, str):
        return [content]
    if not isinstance(content, list):
        return []
    typed = [block.text for block in content if isinstance(block, Block) and block.type == "text"]
    return typed or [text_in(block.get("text")) for block in objects_in(content) if block.get("type") == "text"]


def without_injected(text: str) -> tuple[str, list[str]]:
    """Parts a text into what the user typed and what their editor added. Reminders for the model are left out."""
    from_editor, start = [], 0
    while found := _LEADING.match(text, start):
        start = found.end()
        if found[1].startswith("ide_"):
            from_editor.append(found[2].strip())
    text = text[start:]
    while text.rstrip().endswith("</system-reminder>") and _TRAILING_REMINDER in text:
        text = text.rpartition(_TRAILING_REMINDER)[0].rstrip("\n")
    return text, from_editor


def spoken(content: object) -> str:
    return "\n\n".join(filter(None, (without_injected(text)[0] for text in texts_of(content))))


def speech_of(text: str) -> Speech:
    """Tells what the `spoken` text of a line in the user's name is."""
    if not text:
        return "nothing"
    if text.startswith("[Request interrupted by user") and text.rstrip().endswith("]"):
        return "stop"
    tag = _OPENING_TAG.match(text)
    return _SPEECH_OF_TAG.get(tag[1], "prompt") if tag and f"</{tag[1]}>" in text else "prompt"


def speech_in(record: Head) -> Speech:
    content = record.message and record.message.content
    if record.is_compact_summary:
        return "summary"
    if record.is_meta or not content:
        return "nothing"
    speech = speech_of(spoken(content))
    has_file = not isinstance(content, str) and any(block.type not in ("text", "tool_result") for block in content)
    return "prompt" if speech == "nothing" and has_file else speech


def tagged(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]


def command_in(text: str) -> str:
    name = tagged(text, "command-name").strip() or tagged(text, "command-message").strip()
    return f"/{name.removeprefix('/')} {tagged(text, 'command-args')}".strip()
