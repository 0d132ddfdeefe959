"""HTTP and server-sent events, with every failure turned into `UpstreamError`."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from typing import Any

import httpx2
import msgspec

from threadrail.domain.errors import UpstreamError
from threadrail.sources.common.decoding import OBJECT, decode
from threadrail.sources.opencode import LABEL

Json = dict[str, Any]

DEFAULT_USERNAME = "opencode"
CALL_SECONDS = 60
STALL_SECONDS = 35  # both generations send a heartbeat well within this
EARLY_FAILURE_SECONDS = 1

_ANY: msgspec.json.Decoder[Any] = msgspec.json.Decoder()


def given(**fields: Any) -> Json:
    """Leaves out the fields that are None, since OpenCode refuses null where a field is optional."""
    return {name: value for name, value in fields.items() if value is not None}


class Client:
    def __init__(self, url: str, password: str | None, username: str = DEFAULT_USERNAME) -> None:
        self._http = httpx2.AsyncClient(
            base_url=url,
            auth=(username, password) if password else None,
            timeout=CALL_SECONDS,
            # OpenCode drops idle connections, and a request sent into one that is closing would be ambiguous.
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=2),
            trust_env=False,
        )
        self._background: set[asyncio.Task[Any]] = set()

    async def call(self, method: str, path: str, body: Json | None = None, **options: Any) -> Any:
        """The decoded answer; None if it is not JSON, as for paths that a generation does not know."""
        headers = options.pop("headers", {}) | {"content-type": "application/json"}
        content = None if body is None else msgspec.json.encode(body)
        if self._http.is_closed:  # the connection was lost while the caller was on its way here
            raise UpstreamError(LABEL, None)
        try:
            response = await self._http.request(method, path, content=content, headers=headers, **options)
        except httpx2.HTTPError:
            raise UpstreamError(LABEL, None) from None
        if not response.is_success:
            raise UpstreamError(LABEL, response.status_code)
        return decode(_ANY, response.content) if "json" in response.headers.get("content-type", "") else None

    async def begin(self, call: Coroutine[Any, Any, Any]) -> None:
        """Starts a call that answers only when its work is done. Later failures show in the transcript."""
        task = asyncio.create_task(call)
        self._background.add(task)
        task.add_done_callback(self._forget)
        await asyncio.wait([task], timeout=EARLY_FAILURE_SECONDS)
        if task.done():
            task.result()

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._background.discard(task)
        if not task.cancelled():
            task.exception()  # or asyncio would log it

    async def events(self, path: str) -> AsyncIterator[Json]:
        try:
            async with self._http.sse(path, timeout=STALL_SECONDS, max_event_size=None) as source:
                source.response.raise_for_status()
                async for event in source:
                    fields = decode(OBJECT, event.data.encode())
                    if fields:
                        yield fields
        except httpx2.HTTPError:
            pass
        raise UpstreamError(LABEL, None)

    async def close(self) -> None:
        for task in self._background:
            task.cancel()
        await self._http.aclose()
