"""A model that follows a script, behind OpenAI's streaming API. It needs no key and no network.

A script rides in a prompt: `any text @@[step, step, ...]`, with one step for each call of the model. A step may
have `text`, `reasoning`, `tools` (pairs of a name and arguments), `repeat` (the text that many times), `delay`
(seconds between chunks), `finish` (a reason), `usage` (the provider's counts), and `http_error` (a status) with
its `message` and `headers`.
"""

import json
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
Improviser = Callable[[str, list[Json], list[str]], Json]

CHUNK_CHARS = 8
SCRIPT_MARK = "@@"
SUMMARY = "## Objective\n- A scripted summary of the earlier conversation.\n\n## Next Move\n1. Continue."


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def next_step(request: Json, improvise: Improviser) -> Json:
    """Chooses the model's next step.

    For a prompt without a script, `improvise` gets it, the messages since, and the tools.
    """
    messages = request["messages"]
    prompts = [index for index, message in enumerate(messages) if message["role"] == "user"]
    prompt, since = text_of(messages[prompts[-1]]), messages[prompts[-1] + 1 :]
    if "## Objective" in prompt or "## Goal" in prompt:
        return {"text": SUMMARY}
    if not request.get("tools"):  # OpenCode asks for a title
        opening = re.split(f"{SCRIPT_MARK}|</message>", prompt.rpartition("<message>")[2])[0]
        return {"text": " ".join(opening.strip('" \n').split()[:7]) or "Scripted session"}
    try:
        steps, _ = json.JSONDecoder().raw_decode(prompt.partition(SCRIPT_MARK)[2])
    except ValueError:
        return improvise(prompt, since, [tool["function"]["name"] for tool in request["tools"]])
    done = sum(message["role"] == "assistant" for message in since)
    return dict(steps[done]) if done < len(steps) else {"text": "Done."}


def _deltas(step: Json) -> Iterator[Json]:
    yield {"role": "assistant"}
    spoken = {"reasoning_content": step.get("reasoning", ""), "content": step.get("text", "") * step.get("repeat", 1)}
    for field, text in spoken.items():
        for start in range(0, len(text), CHUNK_CHARS):
            yield {field: text[start : start + CHUNK_CHARS]}
    for index, (name, arguments) in enumerate(step.get("tools", ())):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": index, "id": f"call_{secrets.token_hex(6)}", "type": "function", "function": function}
        yield {"tool_calls": [call]}


class ScriptedModel(ThreadingHTTPServer):
    """Serves on loopback, from a thread of its own."""

    def __init__(self, improvise: Improviser) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self._improvise = improvise
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def answer(self, request: Json) -> Json:
        return next_step(request, self._improvise)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def log_message(self, *_: Any) -> None:
        pass

    def do_POST(self) -> None:
        step = self.server.answer(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        with suppress(ConnectionError):  # a stopped run hangs up
            self.send_response(step.get("http_error", 200))
            self.send_header("content-type", "application/json" if "http_error" in step else "text/event-stream")
            for name, value in step.get("headers", {}).items():
                self.send_header(name, value)
            self.end_headers()
            if "http_error" in step:
                self.wfile.write(json.dumps({"error": {"message": step.get("message", "scripted failure")}}).encode())
                return
            due = time.monotonic()
            for delta in _deltas(step):
                self._send({"delta": delta, "finish_reason": None})
                due += step.get("delay", 0)
                time.sleep(max(0, due - time.monotonic()))
            usage = {"prompt_tokens": 1000, "completion_tokens": 200, "total_tokens": 1200} | step.get("usage", {})
            finish = step.get("finish", "tool_calls" if step.get("tools") else "stop")
            self._send({"delta": {}, "finish_reason": finish}, usage=usage)
            self.wfile.write(b"data: [DONE]\n\n")

    def _send(self, choice: Json, **fields: Any) -> None:
        chunk = {"id": "scripted", "object": "chat.completion.chunk", "choices": [{"index": 0} | choice]} | fields
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
