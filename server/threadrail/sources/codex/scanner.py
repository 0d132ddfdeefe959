"""Sorts the lines of a thread's files into messages. One reply is one call of the model, with its tools' results."""

import re
from zlib import crc32

from threadrail.sources.codex.records import CALL_EVENTS, CALLS, HEAD, OUTPUTS, Head, Item, Payload, Tokens
from threadrail.sources.codex.tools import ITEM_KINDS, has_failed, tool_kind
from threadrail.sources.transcripts.lines import milliseconds, parse
from threadrail.sources.transcripts.scanning import Scanner
from threadrail.sources.transcripts.table import Row, RowKind

CALL_ID = re.compile(rb'"call_id": ?"([^"\\]+)"|"item": ?\{"type": ?"\w+", ?"id": ?"([^"\\]+)"')
MAX_REMEMBERED_CALLS = 500

_IS_COMPACTION = re.compile(rb'"type": ?"compacted"')
_IS_MESSAGE = re.compile(rb'"type": ?"(?:user_message|agent_message|item_completed|\w+_call(?:_output)?)"')
_SPOKEN_ITEMS = frozenset({"AgentMessage", "Reasoning", "Plan"})
_SPOKEN_EVENTS = frozenset({"agent_message", "agent_reasoning", "agent_reasoning_raw_content"})
_NOTE_ITEMS = frozenset({"EnteredReviewMode", "ExitedReviewMode", "HookPrompt", "SubAgentActivity"})


class CodexScanner(Scanner):
    is_paginated: bool = False
    model: str = ""
    first_thread: str = ""  # of a fork's replayed lines
    turn: str = ""
    is_in_turn: bool = False  # a prompt has started it, so that another one steers it
    reply: int | None = None  # the index of the one that is being written
    reply_has_usage: bool = False
    reply_has_output: bool = False
    calls: dict[str, int] = {}  # the index of each recent call's reply
    unanswered: set[str] = set()
    response: str = ""  # the latest one that has a record of its usage
    total: Tokens = Tokens()
    pictures: tuple[int, int, int] | None = None  # the span and checksum of the input that has a prompt's pictures
    prompts: list[int] = []  # the positions of those that start a turn

    def take(self, offset: int, length: int, line: bytes) -> None:
        record = parse(HEAD, line)
        if record is None:
            self._take_unreadable("unknown", offset, length, line)
        elif record.payload is None:
            return
        elif record.type == "response_item":
            self._take_input(record, record.payload, offset, length, line)
        elif record.type == "event_msg":
            self._take_event(record, record.payload, offset, length, line)
        elif record.type == "token_usage_record":
            if record.payload.usage and record.payload.response_id != self.response:
                self.response = record.payload.response_id or ""
                self._take_usage(record, self.response, offset, length, line)
        elif record.type == "turn_context":
            self.model = record.payload.model or self.model
        elif record.type == "session_meta":
            self._take_meta(record.payload, offset)
        elif record.type == "compacted":
            self._take_compaction(record, offset, length, line)

    def take_overlong(self, offset: int, length: int, opening: bytes) -> None:
        call = CALL_ID.search(opening)
        call_id = (call[1] or call[2]).decode(errors="replace") if call else ""
        if _IS_COMPACTION.search(opening, 0, 200):
            self._take_compaction(Head(), offset, length, opening)
        elif call_id in self.calls:
            self._take_result(call_id, False, offset, length, opening)
        else:
            self._take_unreadable("oversized", offset, length, opening)

    def _take_unreadable(self, kind: RowKind, offset: int, length: int, line: bytes) -> None:
        if _IS_MESSAGE.search(line, 0, 300):
            self._begin(kind, Head(), None, offset, length, line)

    def _begin(self, kind: RowKind, record: Head, key: str | None, offset: int, length: int, line: bytes) -> Row:
        self.reply = None
        return self.begin(kind, key, milliseconds(record.timestamp), offset, length, line)

    def _take_meta(self, meta: Payload, offset: int) -> None:
        self.first_thread = meta.id or ""
        if offset != self.scanned[-1].base:  # a fork replays its parent's
            return
        self.is_paginated, self.reply, self.is_in_turn = meta.history_mode == "paginated", None, False
        bases = {each.name: each.base for each in self.scanned}
        base = meta.history_base
        kept = bases[base.thread_id] + base.end_byte_offset if base and base.thread_id in bases else 0
        if kept < offset:
            self.table.hide(kept, offset)
        elif base and base.thread_id not in bases:
            self.table.add(f"line-{offset}", offset, "note", 0)

    def _take_input(self, record: Head, payload: Payload, offset: int, length: int, line: bytes) -> None:
        kind = payload.type
        if kind in CALLS:
            row, name = self._add_to_reply(record, payload.call_id, offset, length, line), payload.name or kind
            self._remember_call(payload.call_id or "")
            row.add_call(name, tool_kind(name, payload.arguments))
        elif kind in OUTPUTS:
            self.reply_has_output = True
            self._take_result(payload.call_id or "", has_failed(payload.output), offset, length, line)
        elif kind == "message" and payload.role == "user":
            self.pictures = (offset, length, crc32(line)) if self.is_paginated and b'"input_image"' in line else None
        elif self.is_paginated:
            return
        elif kind == "web_search_call":
            row = self._add_to_reply(record, payload.id, offset, length, line)
            row.add_call("web_search", "web")
            row.unanswered -= 1
        elif kind == "reasoning" or payload.role == "assistant":
            self._add_to_reply(record, payload.id, offset, length, line).reasoning += kind == "reasoning"

    def _take_event(self, record: Head, payload: Payload, offset: int, length: int, line: bytes) -> None:
        kind = payload.type
        if kind == "item_completed" and payload.item:
            if self.is_paginated or payload.item.type == "Plan":
                self._take_item(record, payload.item, offset, length, line)
        elif kind == "token_count":
            self._take_count(record, payload, offset, length, line)
        elif kind == "task_started":
            self.turn, self.is_in_turn, self.reply = payload.turn_id or "", False, None
        elif kind == "turn_aborted":
            self._begin("stop", record, None, offset, length, line)
        elif kind == "error" or (kind == "task_complete" and payload.error):
            if not self.table.last_of_kind("error"):
                self._begin("error", record, None, offset, length, line)
        elif kind == "thread_rolled_back" and payload.num_turns > 0 and self.prompts:
            self.table.hide(self.prompts[-payload.num_turns :][0], offset)
            del self.prompts[-payload.num_turns :]
        elif kind in CALL_EVENTS:
            self._take_result(payload.call_id or "", False, offset, length, line)
        elif self.is_paginated:
            return
        elif kind == "user_message" and payload.kind in (None, "plain"):
            self._take_prompt(record, payload.client_id, offset, length, line)
        elif kind in _SPOKEN_EVENTS:
            self._add_to_reply(record, None, offset, length, line)

    def _take_item(self, record: Head, item: Item, offset: int, length: int, line: bytes) -> None:
        if item.type in _SPOKEN_ITEMS:
            self._add_to_reply(record, item.id, offset, length, line).reasoning += item.type == "Reasoning"
        elif item.id in self.calls:
            self._take_result(item.id or "", item.status == "failed", offset, length, line)
        elif item.type == "UserMessage":
            self._take_prompt(record, item.client_id or item.id, offset, length, line)
        elif item.source in ("user_shell", "userShell"):
            self._begin("shell", record, item.id, offset, length, line)
        elif item.type in ITEM_KINDS:  # the model's own script has made this call, or its provider
            row = self._add_to_reply(record, item.id, offset, length, line, is_new_step=False)
            row.add_call(item.type, ITEM_KINDS[item.type])
            row.unanswered -= 1
            row.has_failed_call |= item.status == "failed"
        elif item.type != "ContextCompaction":
            self._begin("note" if item.type in _NOTE_ITEMS else "unknown", record, item.id, offset, length, line)

    def _take_prompt(self, record: Head, key: str | None, offset: int, length: int, line: bytes) -> None:
        row = self._begin("steer" if self.is_in_turn else "prompt", record, key, offset, length, line)
        self.is_in_turn = bool(self.turn)
        self.prompts.append(offset)
        if self.pictures:
            row.spans += self.pictures[:2]
            row.size, row.checksum = row.size + self.pictures[1], row.checksum + self.pictures[2]
            self.pictures = None

    def _add_to_reply(
        self, record: Head, key: str | None, offset: int, length: int, line: bytes, *, is_new_step: bool = True
    ) -> Row:
        is_over = self.reply_has_usage and (self.reply_has_output or self.is_paginated)
        if self.reply is not None and not (is_new_step and is_over):
            row = self.table.edit(self.reply)
            row.take(offset, length, line)
            return row
        row = self._begin("reply", record, key, offset, length, line)
        row.model = self.model
        self.reply, self.reply_has_usage, self.reply_has_output = self.table.last_index, False, False
        return row

    def _remember_call(self, call_id: str) -> None:
        self.calls[call_id] = self.table.last_index
        self.unanswered.add(call_id)
        if len(self.calls) > 2 * MAX_REMEMBERED_CALLS:
            self.calls = dict(list(self.calls.items())[-MAX_REMEMBERED_CALLS:])
            self.unanswered &= self.calls.keys()

    def _take_result(self, call_id: str, is_failure: bool, offset: int, length: int, line: bytes) -> None:
        if call_id in self.calls:
            row = self.table.edit(self.calls[call_id])
            row.take(offset, length, line)
            row.has_failed_call |= is_failure
            row.unanswered -= call_id in self.unanswered
            self.unanswered.discard(call_id)

    def _take_count(self, record: Head, payload: Payload, offset: int, length: int, line: bytes) -> None:
        """Before usage had records of its own, a count was repeated at will. Only a new total means a new call."""
        counts = payload.info
        if self.response or counts is None or counts.total_token_usage == self.total:
            return
        self.total = total = counts.total_token_usage
        if counts.last_token_usage != Tokens():
            origin = f"{self.turn or self.first_thread} {total.input_tokens} {total.output_tokens}"
            self._take_usage(record, origin, offset, length, line)

    def _take_usage(self, record: Head, origin: str, offset: int, length: int, line: bytes) -> None:
        if self.reply_has_usage:
            self.reply = None
        self._add_to_reply(record, None, offset, length, line).origin = origin
        self.reply_has_usage = True

    def _take_compaction(self, record: Head, offset: int, length: int, line: bytes) -> None:
        row = self.table.last_of_kind("reply")
        if row and row.origin and len(row.spans) == 2:  # all it has is the usage of writing the summary
            row.kind, self.reply = "compaction", None
            row.take(offset, length, line)
        else:
            self._begin("compaction", record, None, offset, length, line)
