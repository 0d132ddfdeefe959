"""Parts for testing the frontend's core without a browser."""

import asyncio
import json
from itertools import count

from threadrail_shared import leaf
from threadrail_web.core.outline import Outline, Range
from threadrail_web.core.sessions import SessionHead
from threadrail_web.core.stores import StorageUnavailable


def head(session_id="ses_a", directory="/project", undo=""):
    return SessionHead(session_id, "Title", "opencode", {"directory": directory, "projectID": "p"}, undo)


def outline_of(blocks, name="msg", version=""):
    ranges, after, positions = [], -1, count(0, 2)
    for block in blocks:
        entries = [leaf.Entry(mark, f"{name}_{(at := next(positions))}", at, "assistant") for mark in block]
        through = entries[-1].position if entries else next(positions)
        ranges.append(Range(after, through, f"digest{through}", leaf.pack(entries)))
        after = through
    return Outline(ranges, version)


def page_of(ranges, version="v1", cursor=None):
    checkpoints = [{"after": r.after, "through": r.through, "digest": r.digest, "changed": True} for r in ranges]
    head = {
        "checkpoints": checkpoints,
        "leafBytes": [len(r.leaf) for r in ranges],
        "cursor": cursor,
        "version": version,
    }
    return b"".join([json.dumps(head).encode(), b"\n", *(each.leaf for each in ranges)])


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


class Network:
    """Holds each request until the test answers it, in any order."""

    def __init__(self):
        self.requests, self.pending = [], []

    async def __call__(self, request):
        self.requests.append(request)
        self.pending.append(asyncio.get_running_loop().create_future())
        return await self.pending[-1]

    async def lines(self, request):
        """An answer that is a list comes in stages."""
        answer = await self(request)
        for stage in answer if isinstance(answer, list) else [answer]:
            yield await stage if isinstance(stage, asyncio.Future) else stage

    async def answer(self, outcome, index=-1):
        await settle()
        future = self.pending[index]
        if not future.cancelled():
            (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)
        await settle()


class MemoryByteStore:
    def __init__(self):
        self.items, self.broken = {}, False

    async def keys(self):
        return list(self.items)

    async def read(self, keys):
        if self.broken:
            raise StorageUnavailable
        return [self.items.get(key) for key in keys]

    async def write(self, put, delete):
        self.items = {key: value for key, value in self.items.items() if key not in delete} | put


class MemoryValueStore(dict):
    """Values go through JSON, as they do in the browser."""

    def load(self, name, default):
        return json.loads(self[name]) if name in self else default

    def save(self, name, value):
        self[name] = json.dumps(value)

    def forget(self, name):
        self.pop(name, None)
