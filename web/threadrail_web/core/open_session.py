"""The one owner of which session the page shows, and of the message that the reader is at."""

from collections.abc import Callable

from threadrail_web.core.sessions import SessionHead
from threadrail_web.core.windows import Row

Listener = Callable[[], object]


class OpenSession:
    def __init__(self) -> None:
        self.head: SessionHead | None = None  # None on the start page
        self.active: Row | None = None
        self.on_switch: list[Listener] = []  # another session is open, or none
        self.on_change: list[Listener] = []  # after a switch, and when the head of the same session has changed
        self.on_move: list[Listener] = []  # `active` has been set
        self.on_leave: list[Listener] = []  # the reader has asked for another place, or is in another session
        self._has_started = False

    @property
    def id(self) -> str | None:
        return self.head.id if self.head else None

    def set(self, head: SessionHead | None) -> None:
        """Opens a session, or updates its head. The first call always counts as a switch."""
        if self._has_started and head == self.head:
            return
        earlier_id, self.head = self.id, head
        if not self._has_started or self.id != earlier_id:
            self._has_started, self.active = True, None
            self.leave()
            _tell(self.on_switch)
        _tell(self.on_change)

    def set_active(self, row: Row | None) -> None:
        self.active = row
        _tell(self.on_move)

    def leave(self) -> None:
        _tell(self.on_leave)


def _tell(listeners: list[Listener]) -> None:
    for listener in listeners:
        listener()
