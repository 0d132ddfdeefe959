"""The `message` and `part` tables of 1.x, which order messages by time and ID."""

from itertools import groupby
from typing import Any

from threadrail.domain.log import foreign_position
from threadrail.domain.model import MAX_MESSAGE_BYTES, Header, Message
from threadrail.sources.common.notices import oversized
from threadrail.sources.opencode.storage import rows_v1
from threadrail.sources.opencode.storage.decoding import native_object
from threadrail.sources.opencode.storage.log import MINUTE, Parameters, SqlLog, bounded, stamp_with_parts
from threadrail_shared.leaf import Position

# An undo may begin in the middle of a message.
_NOT_UNDONE = "not (p.message_id = :undo_message and p.id >= :undo_part)"


class LogV1(SqlLog):
    start = ""
    _end = f"{'9' * 15}:"
    # Reports, compactions and the user's commands are stored as the user's messages too, but say nothing of theirs.
    _is_prompt = """
        iif(json_valid(m.data), m.data ->> 'role', null) = 'user' and exists (
            select 1 from part p where p.message_id = m.id and iif(
                json_valid(p.data),
                p.data ->> 'type' in ('text', 'file', 'subtask') and p.data ->> 'synthetic' is not 1,
                0
            )
        )
    """
    _table = "message"
    _position = "printf('%015d:%s', m.time_created, m.id)"
    _order = ("time_created", "id")
    _span = """
        (m.time_created, m.id) > (:after_time, :after_id) and (m.time_created, m.id) <= (:through_time, :through_id)
    """

    def entries(self, after: Position, through: Position) -> list[tuple[Any, ...]]:
        span = self._visible(after, through)
        sql = f"""
            select m.id, {bounded("p.data")} from message m join part p on p.message_id = m.id and {_NOT_UNDONE}
            where m.session_id = :session and {self._span} order by m.time_created, m.id, p.id
        """
        parts = {
            key: [rows_v1.part_head(data) for _, data in rows]
            for key, rows in groupby(self._connection.rows(sql, span), lambda row: row[0])
        }
        rows = self._select(f"m.id, {self._position}, {MINUTE}, {bounded('m.data')}", span)
        return [rows_v1.entry(key, position, minute, data, parts.get(key, [])) for key, position, minute, data in rows]

    def read_message(self, header: Header) -> Message:
        key = self._parameters() | {"id": header.id}
        created, data = self._connection.value(
            f"select time_created, {bounded('data')} from message where id = :id", key
        )
        if header.size <= MAX_MESSAGE_BYTES:
            return rows_v1.message(header, created, data, self._parts(header))
        # It is nearly always a prompt's own row that is huge, with the diffs of its turn. Its words are still shown.
        own_size = self._connection.value("select octet_length(data) from message where id = :id", key)
        parts = self._parts(header) if header.size - own_size <= MAX_MESSAGE_BYTES else []
        message = rows_v1.message(header, created, data, parts)
        message.parts.append(oversized(header.size))
        return message

    def native(self, header: Header) -> dict[str, Any]:
        data = self._connection.value("select cast(data as blob) from message where id = ?", (header.id,))
        owner = {"sessionID": self.session.stored_id}
        return {
            "info": native_object(data, id=header.id, **owner),
            "parts": [native_object(part, id=key, messageID=header.id, **owner) for key, part in self._parts(header)],
        }

    def has_received(self, message_id: str) -> bool:
        # A message's row is written before its parts, and is nothing without them.
        return bool(self._connection.value("select exists (select 1 from part where message_id = ?)", (message_id,)))

    def _parts(self, header: Header) -> list[tuple[str, bytes]]:
        sql = f"select id, cast(data as blob) from part p where message_id = :id and {_NOT_UNDONE} order by id"
        return list(self._connection.rows(sql, self._parameters() | {"id": header.id}))

    def _stamp(self) -> str:
        return stamp_with_parts(f"part p where p.message_id = m.id and {_NOT_UNDONE}")

    def _parameters(self) -> Parameters:
        part = self.session.undo_part_id
        undo = {"undo_message": self.session.undo_message_id if part else "", "undo_part": part or ""}
        return super()._parameters() | undo

    def _bounds(self, after: Position, through: Position) -> Parameters:
        (after_time, after_id), (through_time, through_id) = _split(after), _split(through)
        return {"after_time": after_time, "after_id": after_id, "through_time": through_time, "through_id": through_id}


def _split(position: Position) -> tuple[int, str]:
    if position == LogV1.start:
        return -1, ""
    time, _, message_id = str(position).partition(":")
    if len(time) != 15 or not time.isdecimal():
        raise foreign_position()
    return int(time), message_id
