"""Keeps completed outlines across reloads. They hold no message text, and losing them costs only time."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from threadrail_web.core.outline import Outline, Range
from threadrail_web.core.sessions import Json, SessionHead
from threadrail_web.core.stores import ByteStore, StorageUnavailable

MAX_INDEXES = 16
MAX_ENTRIES = 200_000
MAX_BYTES = 16 << 20
SAVE_DELAY_SECONDS = 0.5
MANIFEST_KEY = "outline-index-v3"


class Restoration:
    def __init__(self, store: ByteStore, *, enabled: bool, delay: float = SAVE_DELAY_SECONDS) -> None:
        self._store = store
        self._enabled = enabled
        self._delay = delay
        self._unsaved: dict[str, tuple[SessionHead, Outline]] = {}
        self._writing = asyncio.Lock()
        self._saver: asyncio.Task[None] | None = None

    async def load(self, session: SessionHead) -> Outline | None:
        with suppress(StorageUnavailable):
            for index in await self._indexes() if self._enabled else ():
                if index["identity"] == session.identity:
                    return await self._assemble(index)
        return None

    def save_soon(self, session: SessionHead, outline: Outline) -> None:
        if self._enabled:
            self._unsaved[session.id] = session, outline
            if self._saver is None or self._saver.done():
                self._saver = asyncio.create_task(self._save_unsaved())

    async def set_enabled(self, enabled: bool) -> None:
        self._enabled = enabled
        if not enabled:
            self._unsaved.clear()
            async with self._writing:
                with suppress(StorageUnavailable):
                    await self._store.write({}, await self._store.keys())

    async def _indexes(self) -> list[Json]:
        """Lists the stored outlines, the most recently saved first."""
        (stored,) = await self._store.read([MANIFEST_KEY])
        try:
            return [_index(each["identity"], each["ranges"]) for each in json.loads(stored or b"[]")]
        except (ValueError, TypeError, KeyError):
            return []

    async def _assemble(self, index: Json) -> Outline | None:
        leaves = await self._store.read([address for *_, address in index["ranges"]])
        ranges, damaged = [], []
        for (after, through, digest, _, _, address), content in zip(index["ranges"], leaves, strict=True):
            ranges.append(Range(after, through, digest, content or b""))
            if ranges[-1].address != address:
                damaged.append(address)
        if not damaged:
            return Outline(ranges)
        async with self._writing:
            await self._store.write({}, damaged)
            await self._commit([other for other in await self._indexes() if other != index], {})
        return None

    async def _save_unsaved(self) -> None:
        while self._unsaved:
            await asyncio.sleep(self._delay)
            async with self._writing:
                while self._unsaved:
                    with suppress(StorageUnavailable):
                        await self._save(*self._unsaved.pop(next(iter(self._unsaved))))

    async def _save(self, session: SessionHead, outline: Outline) -> None:
        candidates = [other for other in await self._indexes() if other["identity"][:1] != [session.id]]
        leaves = {}
        if len(outline) <= MAX_ENTRIES:
            ranges = [[r.after, r.through, r.digest, len(r.marks), len(r.leaf), r.address] for r in outline.ranges]
            candidates.insert(0, _index(session.identity, ranges))
            leaves = {each.address: each.leaf for each in outline.ranges}
        kept: list[Json] = []
        entries = size = 0
        for index in candidates:
            if entries + index["entries"] <= MAX_ENTRIES and size + index["bytes"] <= MAX_BYTES:
                kept.append(index)
                entries, size = entries + index["entries"], size + index["bytes"]
        await self._commit(kept[:MAX_INDEXES], leaves)

    async def _commit(self, indexes: list[Json], leaves: Mapping[str, bytes]) -> None:
        needed = {address for index in indexes for *_, address in index["ranges"]}
        present = set(await self._store.keys()) - {MANIFEST_KEY}
        put = {address: leaves[address] for address in (needed - present) & leaves.keys()}
        await self._store.write(put | {MANIFEST_KEY: json.dumps(indexes).encode()}, sorted(present - needed))


def _index(identity: list[str | None], ranges: Sequence[Sequence[object]]) -> Json:
    """Describes a stored outline. A range is [after, through, digest, entries, bytes, address]."""
    sizes = [(int(str(entries)), int(str(size))) for _, _, _, entries, size, _ in ranges]
    totals = {"entries": sum(entries for entries, _ in sizes), "bytes": sum(size for _, size in sizes)}
    return {"identity": list(identity), "ranges": ranges} | totals
