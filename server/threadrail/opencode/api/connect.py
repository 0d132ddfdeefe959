"""Tells which generation a server is."""

from threadrail.opencode.api.agent import Agent, UpstreamError
from threadrail.opencode.api.client import Client
from threadrail.opencode.api.v1 import AgentV1
from threadrail.opencode.api.v2 import AgentV2

PROBE_SECONDS = 5


async def connect(url: str, password: str | None) -> Agent:
    """Each generation answers the other's paths with its web page or a 404."""
    client = Client(url, password)
    try:
        if info := await _describe(client, "/api/info"):
            return AgentV2(client, info)
        if health := await _describe(client, "/global/health"):
            return AgentV1(client, health)
        raise UpstreamError(404)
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
