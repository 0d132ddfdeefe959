"""Lets requests with the same key share one piece of work."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from threadrail.conversations.failures import PromptFailure, key_conflict

T = TypeVar("T")

MAX_ENTRIES = 500
CACHE_SECONDS = 300


@dataclass
class _Entry(Generic[T]):
    fingerprint: str
    task: asyncio.Task[T]
    completed_at: float | None = None


class Registry(Generic[T]):
    """Only a success is cached. After a failure the journal decides, by looking at what really happened."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._entries: dict[str, _Entry[T]] = {}

    async def run(self, key: str, fingerprint: str, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Does the work, or joins the same work in flight. The work goes on even if this call is cancelled."""
        self._forget_completed(before=self._clock() - CACHE_SECONDS)
        entry = self._entries.get(key)
        if entry is None:
            self._make_room()
            entry = self._entries[key] = _Entry(fingerprint, asyncio.create_task(work()))
            entry.task.add_done_callback(lambda task: self._complete(key, task))
        elif entry.fingerprint != fingerprint:
            raise key_conflict()
        return await asyncio.shield(entry.task)

    async def finished(self, key: str) -> None:
        """Waits until no work for the key is in flight."""
        if key in self._entries:
            await asyncio.wait([self._entries[key].task])

    def _complete(self, key: str, task: asyncio.Task[T]) -> None:
        if task.cancelled() or task.exception():
            del self._entries[key]
        else:
            self._entries[key].completed_at = self._clock()

    def _completed(self) -> dict[str, float]:
        return {key: entry.completed_at for key, entry in self._entries.items() if entry.completed_at is not None}

    def _forget_completed(self, before: float) -> None:
        for key, completed_at in self._completed().items():
            if completed_at <= before:
                del self._entries[key]

    def _make_room(self) -> None:
        if len(self._entries) >= MAX_ENTRIES:
            completed = self._completed()
            if not completed:
                raise PromptFailure("unavailable", "unavailable", "Too many requests are in flight. Try again shortly.")
            del self._entries[min(completed, key=completed.__getitem__)]
