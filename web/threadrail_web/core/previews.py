"""Fetches and keeps the rail's previews. Nothing here runs on a timer."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from threadrail_shared.limits import BATCH_IDS
from threadrail_shared.replies import Previews
from threadrail_web.core.sessions import Json, RequestFailed, SessionHead

MAX_CACHED = 512
FRESH_SECONDS = 30


class _Kept(NamedTuple):
    html: str
    fetched_at: float


class PreviewCache:
    def __init__(
        self, fetch: Callable[[Json], Awaitable[Previews]], clock: Callable[[], float], loaded: Callable[[], None]
    ) -> None:
        self._fetch = fetch
        self._clock = clock
        self._loaded = loaded
        self._kept: dict[tuple[str, str], _Kept] = {}  # least recently used first
        self._wanted: list[str] = []
        self._in_flight: set[tuple[str, str]] = set()
        self._task: asyncio.Task[None] | None = None

    def get(self, session_id: str, message_id: str) -> str:
        """Gives a preview, or nothing if there is none yet. An old one serves while it is read again."""
        kept = self._kept.pop((session_id, message_id), None)
        if kept:
            self._kept[session_id, message_id] = kept
        return kept.html if kept else ""

    def want(self, session: SessionHead, message_ids: Sequence[str]) -> None:
        """Asks for previews, the most urgent first.

        A request under way goes on only if it brings the most urgent one.
        """
        self._wanted = list(message_ids)
        missing = self._missing(session)
        if missing and (session.id, missing[0]) in self._in_flight:
            return
        self.cancel()
        if missing:
            self._task = asyncio.create_task(self._load(session))

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()
        self._task, self._in_flight = None, set()

    def _missing(self, session: SessionHead) -> list[str]:
        stale_before = self._clock() - FRESH_SECONDS
        kept = ((key, self._kept.get((session.id, key))) for key in self._wanted)
        return [key for key, preview in kept if preview is None or preview.fetched_at < stale_before]

    async def _load(self, session: SessionHead) -> None:
        while batch := self._missing(session)[:BATCH_IDS]:
            self._in_flight = {(session.id, key) for key in batch}
            try:
                answer = await self._fetch(session.address | {"messageIDs": batch})
            except RequestFailed:
                break  # the next hover asks again
            found = {entry["id"]: entry["html"] for entry in answer["entries"]}
            for key in batch:
                self._kept.pop((session.id, key), None)
                self._kept[session.id, key] = _Kept(found.get(key, ""), self._clock())
            while len(self._kept) > MAX_CACHED:
                del self._kept[next(iter(self._kept))]
            self._loaded()
        self._in_flight = set()


def popup_corner(
    marker: tuple[float, float, float], size: tuple[float, float], viewport: tuple[float, float], margin: float = 8
) -> tuple[float, float]:
    """Places a popup beside a marker, given as its left, right and middle: on the roomier side, inside the viewport."""
    left, right, middle = marker
    x = left - size[0] - margin if left > viewport[0] - right else right + margin
    y = middle - size[1] / 2
    return max(margin, min(x, viewport[0] - size[0] - margin)), max(margin, min(y, viewport[1] - size[1] - margin))
