"""Fans messages out to the open tabs."""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable, Mapping

Fields = Mapping[str, object]
Update = Fields | Callable[[], Fields]  # a function is called when its turn comes

NO_FIELDS: Fields = {}
HEARTBEAT_SECONDS = 10


class Tab:
    """Holds one update per topic, so a slow tab gets the latest state instead of a growing queue."""

    def __init__(self) -> None:
        self.session_id: str | None = None
        self._updates: dict[Hashable, tuple[str, Update]] = {}
        self._posted = asyncio.Event()

    def post(self, kind: str, update: Update = NO_FIELDS, *, topic: Hashable = None) -> None:
        """Queues an update, in the place of any earlier one of its kind and topic."""
        self._updates[kind, topic] = kind, update
        self._posted.set()

    async def outgoing(self) -> AsyncIterator[Fields]:
        while True:
            try:
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    await self._posted.wait()
            except TimeoutError:
                self.post("heartbeat")
            self._posted.clear()
            for key in list(self._updates):
                kind, update = self._updates.pop(key)
                fields = update() if callable(update) else update
                yield {"type": kind, **fields}


class Hub:
    def __init__(self) -> None:
        self.tabs: set[Tab] = set()
        self.on_watch: list[Callable[[Tab], None]] = []
        self._states: dict[str, Fields] = {}

    def join(self) -> Tab:
        tab = Tab()
        self.tabs.add(tab)
        for kind, state in self._states.items():
            tab.post(kind, state)
        return tab

    def watch(self, tab: Tab, session_id: str | None) -> None:
        tab.session_id = session_id
        for listener in self.on_watch:
            listener(tab)

    def watching(self, session_id: str) -> list[Tab]:
        return [tab for tab in self.tabs if tab.session_id == session_id]

    def broadcast(self, kind: str, fields: Fields = NO_FIELDS) -> None:
        for tab in self.tabs:
            tab.post(kind, fields)

    def set_state(self, kind: str, state: Fields) -> None:
        """Tells tabs of a state when it changes, and when they join."""
        if self._states.get(kind) != state:
            self._states[kind] = state
            self.broadcast(kind, state)
