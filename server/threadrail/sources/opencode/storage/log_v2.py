"""The `session_message` table: 2.x, and the second engine of 1.x."""

from collections import defaultdict
from functools import cached_property
from typing import Any

from threadrail.domain.model import MAX_MESSAGE_BYTES, Header, Message, Queued
from threadrail.sources.common.notices import oversized
from threadrail.sources.opencode.storage import rows_v1, rows_v2
from threadrail.sources.opencode.storage.decoding import native_object
from threadrail.sources.opencode.storage.log import MINUTE, Parameters, SqlLog, bounded, stamp_with_parts
from threadrail.sources.opencode.storage.outputs import PRUNED
from threadrail_shared.leaf import Mark, Position


class LogV2(SqlLog):
    start = -1
    _end = 1 << 62
    _is_prompt = "m.type = 'user'"
    _table = "session_message"
    _position = "m.seq"
    _order = ("seq",)
    _span = "m.seq > :after and m.seq <= :through"

    def entries(self, after: Position, through: Position) -> list[tuple[Any, ...]]:
        span = self._visible(after, through)
        parts: defaultdict[str, list[rows_v2.PartHead]] = defaultdict(list)
        if self._has_part_rows:
            sql = f"""
                select m.id, {bounded("p.data")} from session_message m join session_part p on p.message_id = m.id
                where m.session_id = :session and {self._span} order by m.seq, p.ordinal
            """
            for message_id, part in self._connection.rows(sql, span):
                parts[message_id].append(rows_v2.part_head(part))
        rows = self._select(f"m.id, m.seq, {MINUTE}, m.type, iif(m.type = 'user', null, {bounded('m.data')})", span)
        entries = [rows_v2.entry(key, seq, minute, kind, data, parts.get(key)) for key, seq, minute, kind, data in rows]
        for index, (mark, _, seq, kind, *_) in enumerate(entries):
            if mark == Mark.ERROR and kind == "idle" and self._ends_nothing(seq, succeeded=False):
                entries[index] = (Mark.IDLE, *entries[index][1:])
        return entries

    def read_message(self, header: Header) -> Message:
        if header.size > MAX_MESSAGE_BYTES:
            return Message(header=header, role="system", parts=[oversized(header.size)])
        kind, data, parts = self._row(header)
        was_pruned = "part" in self._connection.columns and PRUNED.encode() in b"".join([data, *parts])
        message = rows_v2.message(header, kind, data, parts, self._outputs_in_1x(header) if was_pruned else {})
        if kind == "idle" and self._ends_nothing(header.position, succeeded=b'"succeeded"' in data):
            message.parts.clear()
        return message

    def native(self, header: Header) -> dict[str, Any]:
        kind, data, parts = self._row(header)
        fields = native_object(data, id=header.id, type=kind)
        return fields | {"content": [native_object(part) for part in parts]} if parts else fields

    def has_received(self, message_id: str) -> bool:
        return self.position_of(message_id) is not None or any(each.id == message_id for each in self.queued())

    def queued(self) -> list[Queued]:
        if "session_inbox" not in self._connection.columns:
            return []
        sql = """
            select id, cast(substr(payload ->> 'text', 1, 500) as blob), type = 'synthetic', delivery = 'steer'
            from session_inbox where session_id = :session and type in ('user', 'synthetic')
                and payload ->> '$.metadata.source' is not 'shell'  -- a command's card already shows its output
            order by enqueued_seq
        """
        return [
            Queued(key, (text or b"").decode(errors="replace"), bool(synthetic), bool(steers))
            for key, text, synthetic, steers in self._connection.rows(sql, self._parameters())
        ]

    def _outputs_in_1x(self, header: Header) -> dict[str, str]:
        sql = f"select {bounded('data')} from part where message_id = :id"
        rows = self._connection.rows(sql, self._parameters() | {"id": header.id})
        return rows_v1.outputs(data for (data,) in rows)

    def _ends_nothing(self, idle_position: Position, *, succeeded: bool) -> bool:
        """Whether an `idle` row only repeats how the step before it ended, or follows no run, as after a redo."""
        sql = """
            select type, type in ('assistant', 'compaction') and json_valid(data) and data ->> 'error' is not null
            from session_message where session_id = :session and seq < :seq order by seq desc limit 1
        """
        kind, has_error = self._connection.value(sql, self._parameters() | {"seq": idle_position}) or ("", False)
        return bool(has_error) or (succeeded and kind in ("idle", "shell"))

    def _row(self, header: Header) -> tuple[str, bytes, list[bytes]]:
        key = (header.id,)
        kind, data = self._connection.value("select type, cast(data as blob) from session_message where id = ?", key)
        if kind != "assistant" or not self._has_part_rows:
            return kind, data, []
        sql = "select cast(data as blob) from session_part where message_id = ? order by ordinal"
        return kind, data, [part for (part,) in self._connection.rows(sql, key)]

    @cached_property
    def _has_part_rows(self) -> bool:
        """Where a message has rows in `session_part`, they replace its inline content."""
        sql = "select exists (select 1 from session_part where session_id = :session)"
        return "session_part" in self._connection.columns and bool(self._connection.value(sql, self._parameters()))

    def _stamp(self) -> str:
        if self._has_part_rows:
            return stamp_with_parts("session_part p where p.message_id = m.id")
        return "m.time_updated || '-' || octet_length(m.data)"

    def _bounds(self, after: Position, through: Position) -> Parameters:
        return {"after": after, "through": through}
