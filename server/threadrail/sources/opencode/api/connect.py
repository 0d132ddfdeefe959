"""Tells which generation a server is."""

import asyncio

from threadrail.domain.errors import NoDriver, UpstreamError
from threadrail.sources.opencode.api.base import OpenCodeDriver
from threadrail.sources.opencode.api.client import DEFAULT_USERNAME, Client
from threadrail.sources.opencode.api.v1 import DriverV1
from threadrail.sources.opencode.api.v2 import DriverV2
from threadrail.sources.opencode.releases import require_driven

PROBE_SECONDS = 5


async def connect(url: str, password: str | None, username: str | None = None) -> OpenCodeDriver:
    if username:
        try:
            return await _connect_as(url, password, username)
        except UpstreamError as error:
            if error.status != 401:  # 2.x takes no other name than its own
                raise
    return await _connect_as(url, password, DEFAULT_USERNAME)


async def _connect_as(url: str, password: str | None, username: str) -> OpenCodeDriver:
    """Tries each generation's own path. The other answers it with its web page or a 404.

    1.x is asked for first, since an old one passes a path that it does not know on to the internet.
    """
    client = await asyncio.to_thread(Client, url, password, username)
    try:
        health = await _describe(client, "/global/health")
        if health:
            require_driven(str(health["version"]))
            return DriverV1(client, health)
        info = await _describe(client, "/api/info")
        if info:
            return DriverV2(client, info)
        raise NoDriver(f"The server at {url} is not an OpenCode that Threadrail knows, so sessions can only be read.")
    except BaseException:
        await client.close()
        raise


async def _describe(client: Client, path: str) -> dict[str, object] | None:
    try:
        answer = await client.call("GET", path, timeout=PROBE_SECONDS)
    except UpstreamError as error:
        if error.status != 404:
            raise
        return None
    return answer if isinstance(answer, dict) and "version" in answer else None
