"""The scripted model behind the APIs that Claude Code and Codex call. Scripts are as in `threadrail.demo.model`.

For Codex, a tool whose arguments are a string is a custom tool, such as apply_patch.
"""

import json
import secrets
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby

from threadrail.demo.model import CHUNK_CHARS, SCRIPT_MARK

UNSCRIPTED = {"text": "Noted."}
CLAUDE_USAGE = {"input_tokens": 100, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 50}
CODEX_USAGE = {
    "input_tokens": 1100,
    "input_tokens_details": {"cached_tokens": 1000},
    "output_tokens": 20,
    "output_tokens_details": {"reasoning_tokens": 5},
    "total_tokens": 1120,
}


def _is_from_model(item):
    return item.get("role") == "assistant" or item.get("type") in ("reasoning", "function_call", "custom_tool_call")


def _typed(item):
    """The last text of a user's item that is not the program's own reminder."""
    content = item.get("content") or [] if item.get("role") == "user" else []
    texts = [content] if isinstance(content, str) else [block.get("text", "") for block in content]
    return next((text for text in reversed(texts) if text and not text.startswith(("<", "["))), "")


def next_step(items):
    prompts = [index for index, item in enumerate(items) if _typed(item)]
    if not prompts:
        return UNSCRIPTED
    try:
        steps, _ = json.JSONDecoder().raw_decode(_typed(items[prompts[-1]]).partition(SCRIPT_MARK)[2])
    except ValueError:
        return UNSCRIPTED
    done = sum(from_model for from_model, _ in groupby(items[prompts[-1] :], _is_from_model))
    return steps[done] if done < len(steps) else {"text": "Done."}


def _chunks(step):
    text = step.get("text", "") * step.get("repeat", 1)
    return [text[start : start + CHUNK_CHARS] for start in range(0, len(text), CHUNK_CHARS)]


def _new_id(prefix):
    return f"{prefix}_{secrets.token_hex(10)}"


def _claude_events(request, step):
    message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": request["model"], "content": []}
    yield "message_start", {"message": message | {"usage": CLAUDE_USAGE | {"output_tokens": 1}}}
    blocks = []
    if "reasoning" in step:
        thought = {"type": "thinking_delta", "thinking": step["reasoning"]}
        blocks.append(({"type": "thinking", "thinking": ""}, [thought, {"type": "signature_delta", "signature": "c2"}]))
    if "text" in step:
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": each} for each in _chunks(step)]))
    for name, arguments in step.get("tools", ()):
        call = {"type": "tool_use", "id": _new_id("toolu"), "name": name, "input": {}}
        blocks.append((call, [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}]))
    for index, (block, deltas) in enumerate(blocks):
        yield "content_block_start", {"index": index, "content_block": block}
        yield from (("content_block_delta", {"index": index, "delta": delta}) for delta in deltas)
        yield "content_block_stop", {"index": index}
    reason = "tool_use" if step.get("tools") else "end_turn"
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": {"output_tokens": 20}}
    yield "message_stop", {}


def _codex_events(step):
    response = {"id": _new_id("resp")}
    yield "response.created", {"response": response}
    if "reasoning" in step:
        summary = [{"type": "summary_text", "text": step["reasoning"]}]
        yield "response.output_item.done", {"item": {"type": "reasoning", "id": _new_id("rs"), "summary": summary}}
    if "text" in step:
        item = {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": []}
        yield "response.output_item.added", {"item": item}
        yield from (("response.output_text.delta", {"item_id": item["id"], "delta": each}) for each in _chunks(step))
        content = [{"type": "output_text", "text": "".join(_chunks(step))}]
        yield "response.output_item.done", {"item": item | {"content": content}}
    for full_name, arguments in step.get("tools", ()):
        namespace, _, name = full_name.rpartition(".")
        call = {"id": _new_id("fc"), "call_id": _new_id("call"), "name": name, "namespace": namespace or None}
        if isinstance(arguments, str):
            call |= {"type": "custom_tool_call", "input": arguments}
        else:
            call |= {"type": "function_call", "arguments": json.dumps(arguments)}
        yield "response.output_item.done", {"item": call}
    yield "response.completed", {"response": response | {"usage": CODEX_USAGE}}


class ModelApis(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "count_tokens" in self.path:
            self._answer(200, {"input_tokens": 100})
            return
        self.server.requests.append(request)
        is_claude = "/messages" in self.path
        step = next_step(request["messages" if is_claude else "input"])
        if "http_error" in step:
            error = {"type": "invalid_request_error", "message": "scripted failure"}
            self._answer(step["http_error"], {"type": "error", "error": error})
            return
        self._begin(200, "text/event-stream")
        with suppress(ConnectionError):  # a stopped run hangs up
            for kind, fields in _claude_events(request, step) if is_claude else _codex_events(step):
                self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n".encode())
                time.sleep(step.get("delay", 0))

    def _answer(self, status, body):
        self._begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def _begin(self, status, media_type):
        self.send_response(status)
        self.send_header("content-type", media_type)
        self.end_headers()
