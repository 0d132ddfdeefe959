"""Fans messages out to the open tabs."""

import asyncio
from collections.abc import AsyncIterator, Callable, Hashable
from typing import Any

Json = dict[str, Any]
Letter = Json | Callable[[], Json | None]

HEARTBEAT_SECONDS = 10


class Tab:
    """Holds one letter per topic, so a slow tab gets the latest state instead of a growing queue."""

    def __init__(self) -> None:
        self.session_id: str | None = None
        self._letters: dict[Hashable, Letter] = {}
        self._posted = asyncio.Event()

    def post(self, topic: Hashable, letter: Letter) -> None:
        """A function is called when its turn comes, and may then have nothing to say."""
        self._letters[topic] = letter
        self._posted.set()

    async def outgoing(self) -> AsyncIterator[Json]:
        while True:
            try:
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    await self._posted.wait()
            except TimeoutError:
                self.post("heartbeat", {"type": "heartbeat"})
            self._posted.clear()
            for topic in list(self._letters):
                letter = self._letters.pop(topic)
                if message := letter() if callable(letter) else letter:
                    yield message


class Hub:
    def __init__(self) -> None:
        self.tabs: set[Tab] = set()
        self.on_watch: list[Callable[[Tab], None]] = []
        self._states: dict[str, Json] = {}

    def join(self) -> Tab:
        tab = Tab()
        self.tabs.add(tab)
        for topic, state in self._states.items():
            tab.post(topic, state)
        return tab

    def watch(self, tab: Tab, session_id: str | None) -> None:
        tab.session_id = session_id
        for listener in self.on_watch:
            listener(tab)

    def watching(self, session_id: str) -> list[Tab]:
        return [tab for tab in self.tabs if tab.session_id == session_id]

    def broadcast(self, topic: str, **fields: Any) -> None:
        for tab in self.tabs:
            tab.post(topic, {"type": topic, **fields})

    def set_state(self, topic: str, **fields: Any) -> None:
        """Tabs hear of it when it changes, and when they join."""
        if self._states.get(topic) != (state := {"type": topic, **fields}):
            self._states[topic] = state
            self.broadcast(topic, **fields)
