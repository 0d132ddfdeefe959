"""The official MCP client, calling as OpenCode 2.x does."""

import asyncio
import json

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


def with_client(server, use, **headers):
    async def run():
        given = server.agent_headers | headers
        async with (
            httpx2.AsyncClient(headers=given, timeout=90) as http,
            Client(streamable_http_client(f"{server.url}/mcp", http_client=http)) as client,
        ):
            return await use(client)

    return asyncio.run(run())


def attempt(server, caller, tool, **arguments):
    meta = {"ai.opencode/sessionID": caller} if caller else None
    return with_client(server, lambda client: client.call_tool(tool, arguments, meta=meta))


def call(server, caller, tool, **arguments):
    result = attempt(server, caller, tool, **arguments)
    assert not result.is_error, result.content[0].text
    return json.loads(result.content[0].text)


def refusal(server, caller, tool, **arguments):
    result = attempt(server, caller, tool, **arguments)
    assert result.is_error, result.content[0].text
    return result.content[0].text
