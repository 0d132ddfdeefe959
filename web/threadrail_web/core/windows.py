"""The run of messages that the page holds, and the cursors to its neighbours."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from threadrail_shared.leaf import Position, precedes
from threadrail_shared.limits import MAX_RESIDENT
from threadrail_shared.places import Place
from threadrail_shared.replies import RenderedWindow
from threadrail_web.core.sessions import Json, SessionHead

KEPT_WHILE_FOLLOWING = 300

Direction = Literal["older", "newer"]


class Row(NamedTuple):
    id: str
    position: Position
    stamp: str
    html: str  # the server leaves it empty for a row that the page already has


@dataclass(frozen=True)
class Window:
    session: SessionHead
    rows: tuple[Row, ...]
    has_older: bool
    has_newer: bool
    version: str

    @classmethod
    def decode(cls, answer: RenderedWindow) -> "Window":
        rows = tuple(map(Row._make, answer["rows"]))
        return cls(SessionHead(**answer["session"]), rows, answer["hasOlder"], answer["hasNewer"], answer["version"])

    @cached_property
    def indexes(self) -> dict[str, int]:
        return {row.id: index for index, row in enumerate(self.rows)}

    def row_at(self, place: Place) -> Row | None:
        """Gives the row on which a jump to a place lands, unless there are no rows."""
        if not self.rows:
            return None
        if place.message_id:
            return self.rows[self.indexes[place.message_id]]
        return self.rows[-1 if place.end == "latest" else 0]

    def cursor(self, direction: Direction) -> Json | None:
        if direction == "older":
            return {"kind": "before", "messageID": self.rows[0].id} if self.has_older else None
        return {"kind": "after", "messageID": self.rows[-1].id} if self.has_newer else None

    def joined(self, neighbour: "Window", direction: Direction) -> "Window":
        """Joins a neighbour that overlaps it. What is over the bound goes from the far end."""
        current = replace(self, session=neighbour.session)  # the session may have moved since this window was read
        if direction == "older":
            rows = neighbour.rows + tuple(
                row for row in self.rows if precedes(neighbour.rows[-1].position, row.position)
            )
            has_newer = len(rows) > MAX_RESIDENT or self._goes_on_after(rows[-1], neighbour)
            return replace(current, rows=rows[:MAX_RESIDENT], has_older=neighbour.has_older, has_newer=has_newer)
        rows = tuple(row for row in self.rows if precedes(row.position, neighbour.rows[0].position)) + neighbour.rows
        has_older = len(rows) > MAX_RESIDENT or (neighbour if rows[0] is neighbour.rows[0] else self).has_older
        return replace(current, rows=rows[-MAX_RESIDENT:], has_older=has_older, has_newer=neighbour.has_newer)

    def span(self, *, following: bool) -> Json:
        """Asks for the same messages again. Only a window at the session's end takes in new ones."""
        rows = self.rows[-KEPT_WHILE_FOLLOWING:] if following else self.rows
        return {
            "first": rows[0].position if self.has_older or len(rows) < len(self.rows) else None,
            "last": rows[-1].position if self.has_newer else None,
            "stamps": {row.id: row.stamp for row in rows},
        }

    def refreshed(self, answer: "Window") -> "Window":
        return replace(answer, rows=tuple(row if row.html else self.rows[self.indexes[row.id]] for row in answer.rows))

    def _goes_on_after(self, last: Row, neighbour: "Window") -> bool:
        # A neighbour that reaches the old end may know of arrivals; the next refresh brings them in.
        return self.has_newer and (last is not neighbour.rows[-1] or neighbour.has_newer)
