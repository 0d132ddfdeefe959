"""Serves the agents' tools over MCP."""

import asyncio
import inspect
from collections.abc import Sequence
from typing import Any, get_type_hints

import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from threadrail.delegation.tools import AgentTool
from threadrail.domain.cancellation import in_thread
from threadrail.domain.driver import TOOL_SERVER_NAME
from threadrail.domain.errors import Refusal
from threadrail.history.catalog import Catalog
from threadrail.live.connections import Connections
from threadrail.reports.routes import MAX_REPORT_BODY_BYTES

UNIDENTIFIED = "The calling session could not be identified. Ask the user to run `threadrail doctor`."


def session_manager(
    tools: Sequence[AgentTool], catalog: Catalog, connections: Connections
) -> StreamableHTTPSessionManager:
    by_name = {tool.__name__: tool for tool in tools}
    arguments_of = {name: get_type_hints(tool)["request"] for name, tool in by_name.items()}
    listed = [
        types.Tool(
            name=name, description=" ".join((tool.__doc__ or "").split()), input_schema=_schema(arguments_of[name])
        )
        for name, tool in by_name.items()
    ]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def run(context: Any, call: types.CallToolRequestParams) -> object:
        arguments = {name: value for name, value in (call.arguments or {}).items() if value is not None}
        caller_id = connections.take_caller(context.meta or {}, context.request.headers, arguments)
        caller = (await asyncio.to_thread(catalog.listing)).by_id.get(caller_id or "")
        if caller is None:
            raise Refusal("forbidden", UNIDENTIFIED)
        if call.name not in by_name:
            raise Refusal("not_found", "There is no such tool.")
        tool, request = by_name[call.name], msgspec.convert(arguments, arguments_of[call.name])
        if inspect.iscoroutinefunction(tool):
            return await tool(caller, request)
        return await in_thread(lambda: tool(caller, request))

    async def call_tool(context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await run(context, call)
        except (Refusal, msgspec.ValidationError, UnicodeError) as error:
            problem = str(error)
        else:
            text = types.TextContent(type="text", text=msgspec.json.encode(result).decode())
            return types.CallToolResult(content=[text], structured_content=msgspec.to_builtins(result))
        return types.CallToolResult(content=[types.TextContent(type="text", text=problem)], is_error=True)

    server: Server[Any] = Server(TOOL_SERVER_NAME, on_list_tools=list_tools, on_call_tool=call_tool)
    # Stateless, so that a connection made before a restart of ours still works after it.
    return StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=MAX_REPORT_BODY_BYTES
    )


def _schema(arguments: type) -> dict[str, Any]:
    """Writes a tool's JSON schema without references and unions, which some providers refuse."""
    root = msgspec.json.schema(arguments)

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            target = root["$defs"][node["$ref"].rpartition("/")[2]]
            return plain({key: value for key, value in target.items() if key != "title"})
        if "anyOf" in node:
            return plain(next(each for each in node["anyOf"] if each != {"type": "null"}))
        if "properties" in node:
            return node | {"properties": {name: plain(each) for name, each in node["properties"].items()}}
        if "items" in node:
            return node | {"items": plain(node["items"])}
        if "enum" in node:
            return node | {"type": "string"}
        return node

    return plain(root)
