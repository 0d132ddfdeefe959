"""Sorts the lines of a transcript into messages."""

import re

from msgspec import field

from threadrail.sources.claude.records import (
    HEAD,
    SYNTHETIC,
    Attached,
    Head,
    Said,
    Speech,
    speech_in,
    speech_of,
    spoken,
)
from threadrail.sources.claude.tools import tool_kind
from threadrail.sources.claude.turns import Turns
from threadrail.sources.common.decoding import ANY, decode, text_in
from threadrail.sources.transcripts.lines import milliseconds, parse
from threadrail.sources.transcripts.scanning import Scanner
from threadrail.sources.transcripts.table import RowKind

ANSWERED_CALL = re.compile(rb'"tool_use_id": ?"([^"\\]+)"')
NO_REPLY = "No response requested."

_IS_MESSAGE = re.compile(rb'"(?:role|type)": ?"(?:user|assistant)"|"parentUuid"')
_IS_COPY = re.compile(rb'"type": ?"(?:api-request|attachment|progress|file-history)')
_STARTS: dict[Speech, RowKind] = {
    "prompt": "prompt",
    "command": "command",
    "shell": "shell",
    "note": "note",
    "stop": "stop",
}
_GOES_ON: dict[Speech, RowKind] = {"command output": "command", "shell output": "shell", "summary": "compaction"}


class ClaudeScanner(Scanner):
    thread: str | None = None  # "" for the main one, or the first UUID of a subagent's in the same file; None for all
    in_thread: set[str] = set()
    turns: Turns = field(default_factory=Turns)
    replies: dict[str, int] = {}  # the index of each reply of the latest turn, by its ID
    calls: dict[str, int] = {}  # the index of the reply, for each call that has no result yet

    def take(self, offset: int, length: int, line: bytes) -> None:
        record = parse(HEAD, line)
        if record is None:
            self._take_unreadable("unknown", offset, length, line)
            return
        if (record.is_sidechain or self.thread) and not self._is_in_thread(record):
            return
        if record.uuid and not self.turns.add_line(record.uuid, record.parent_uuid):
            return
        kind = record.type
        if kind == "assistant" and record.message:
            self._take_reply(record, record.message, offset, length, line)
        elif kind == "user" and record.message:
            self._take_user(record, record.message, offset, length, line)
        elif record.attachment:
            if record.attachment.type == "queued_command":
                self._take_queued(record, record.attachment, offset, length, line)
        elif kind == "system":
            self._take_system(record, offset, length, line)
        elif kind == "last-prompt" and record.rewound is True:
            self.turns.rewind_to(record.leaf_uuid, offset)
            self.table.hidden = self.turns.rewound()
        elif record.uuid and record.message and record.message.content:
            self._begin("unknown", record, offset, length, line)

    def take_overlong(self, offset: int, length: int, opening: bytes) -> None:
        call = ANSWERED_CALL.search(opening)
        index = (
            self.calls.pop(call[1].decode(errors="replace"), None) if call and not _IS_COPY.search(opening) else None
        )
        if index is None:
            self._take_unreadable("oversized", offset, length, opening)
        else:
            row = self.table.edit(index)
            row.take(offset, length, opening)
            row.unanswered -= 1

    def _take_unreadable(self, kind: RowKind, offset: int, length: int, line: bytes) -> None:
        if not self.thread and _IS_MESSAGE.search(line) and not _IS_COPY.search(line):
            self.begin(kind, None, 0, offset, length, line)

    def _is_in_thread(self, record: Head) -> bool:
        if self.thread is None:
            return True
        if record.uuid and (record.uuid == self.thread or record.parent_uuid in self.in_thread):
            self.in_thread.add(record.uuid)
            return True
        return False

    def _begin(self, kind: RowKind, record: Head, offset: int, length: int, line: bytes) -> None:
        self.begin(kind, record.uuid, milliseconds(record.timestamp), offset, length, line)

    def _take_reply(self, record: Head, said: Said, offset: int, length: int, line: bytes) -> None:
        if record.is_api_error_message:
            self._begin("error", record, offset, length, line)
            return
        if said.model == SYNTHETIC and spoken(said.content) == NO_REPLY:
            return
        index = self.replies.get(said.id) if said.id else None
        if index is None:
            row = self.begin("reply", record.uuid, milliseconds(record.timestamp), offset, length, line)
            index = self.replies[said.id or ""] = self.table.last_index
        else:
            row = self.table.edit(index)
            row.take(offset, length, line)
        for block in said.content if isinstance(said.content, list) else ():
            if block.type == "tool_use" and block.id not in self.calls:
                row.add_call(block.name, tool_kind(block.name))
                self.calls[block.id] = index
            elif block.type == "thinking":
                row.reasoning += 1

    def _take_user(self, record: Head, said: Said, offset: int, length: int, line: bytes) -> None:
        blocks = said.content if isinstance(said.content, list) else []
        results = 0
        for block in blocks:
            if block.type == "tool_result":
                results += 1
                self._take_result(block.tool_use_id, bool(block.is_error), offset, length, line)
        if results and results == len(blocks):
            return
        speech = speech_in(record)
        if speech in ("prompt", "command", "shell"):
            if self.turns.add_prompt(record.uuid, offset):
                self.table.hidden = self.turns.rewound()
            self.replies = {}
        self._take_speech(speech, record, offset, length, line)

    def _take_result(self, call_id: str, has_failed: bool, offset: int, length: int, line: bytes) -> None:
        index = self.calls.pop(call_id, None)
        if index is not None:
            row = self.table.edit(index)
            if row.spans[-2] != offset:
                row.take(offset, length, line)
            row.unanswered -= 1
            row.has_failed_call |= has_failed

    def _take_speech(self, speech: Speech, record: Head, offset: int, length: int, line: bytes) -> None:
        if speech in _STARTS:
            self._begin(_STARTS[speech], record, offset, length, line)
        elif speech in _GOES_ON:
            row = self.table.last_of_kind(_GOES_ON[speech])
            if row:
                row.take(offset, length, line)
            else:
                self._begin(_GOES_ON[speech], record, offset, length, line)

    def _take_queued(self, record: Head, queued: Attached, offset: int, length: int, line: bytes) -> None:
        speech = speech_of(spoken(queued.content))
        is_users = speech in ("prompt", "nothing") and queued.command_mode in (None, "prompt")
        if not queued.is_meta and (speech != "nothing" or isinstance(queued.content, list)):
            message_id = queued.source_uuid or record.uuid
            self.begin(
                "steer" if is_users else "note", message_id, milliseconds(record.timestamp), offset, length, line
            )

    def _take_system(self, record: Head, offset: int, length: int, line: bytes) -> None:
        text = text_in(decode(ANY, record.content)) if record.content else ""
        if record.subtype == "compact_boundary":
            self._begin("compaction", record, offset, length, line)
        elif text and not record.is_meta:
            speech = speech_of(text)
            self._take_speech("note" if speech == "prompt" else speech, record, offset, length, line)
