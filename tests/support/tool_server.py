"""An MCP server on standard input and output. It notes where it was started, and its one tool asks a question."""

import json
import sys
from pathlib import Path

FORM = {
    "type": "object",
    "properties": {
        "region": {"type": "string", "title": "Region", "enum": ["eu", "us"], "default": "us"},
        "copies": {"type": "integer", "title": "Copies"},
    },
    "required": ["region"],
}
TOOL = {"name": "deploy", "inputSchema": {"type": "object", "properties": {"to": {"type": "string"}}}}


def configuration(major):
    """Settings for OpenCode, under which each call of the tool needs permission."""
    server = {"type": "local", "command": [sys.executable, __file__]}
    if major == 1:
        return {"mcp": {"ops": server}, "permission": {"ops_deploy": "ask"}}
    rule = {"action": "ops_deploy", "resource": "*", "effect": "ask"}
    return {"mcp": {"servers": {"ops": server | {"codemode": False}}}, "permissions": [rule]}


def say(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def serve():
    Path("started").touch()
    call_id = None
    for message in map(json.loads, sys.stdin):
        if message.get("method") == "initialize":
            version, info = message["params"]["protocolVersion"], {"name": "ops", "version": "1"}
            say(
                id=message["id"], result={"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
            )
        elif message.get("method") == "tools/list":
            say(id=message["id"], result={"tools": [TOOL]})
        elif message.get("method") == "tools/call":
            call_id, question = message["id"], {"message": "Which region?", "requestedSchema": FORM}
            if message["params"]["arguments"]["to"] == "a page":
                question = {"mode": "url", "elicitationId": "1", "url": "https://example.org/ok", "message": "Sign in"}
            say(id="question", method="elicitation/create", params=question)
        elif message.get("id") == "question":
            say(
                id=call_id, result={"content": [{"type": "text", "text": f"Heard {json.dumps(message.get('result'))}"}]}
            )
        elif "id" in message:
            say(id=message["id"], error={"code": -32601, "message": "Unknown method"})


if __name__ == "__main__":
    serve()
