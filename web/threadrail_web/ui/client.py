"""Requests to the server. Cancelling the task that waits for one aborts it."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import js
from pyodide.ffi import JsException

from threadrail_web.core.keys import KEY_HEADER
from threadrail_web.core.sessions import Json, RequestFailed
from threadrail_web.ui import dom
from threadrail_web.ui.access import NO_ANSWER, access

T = TypeVar("T")


def segment(identifier: str) -> str:
    return quote(identifier, safe="")


def session_url(session_id: str, route: str) -> str:
    return f"/api/sessions/{segment(session_id)}/{route}"


def message_url(session_id: str, message_id: str) -> str:
    return f"/ui/s/{segment(session_id)}/m/{segment(message_id)}"


async def attempt(asking: Awaitable[T]) -> T | None:
    """For an answer that the page can do without."""
    with suppress(RequestFailed):
        return await asking
    return None


async def _send(path: str, body: Json | None, signal: object) -> "js.Response":
    """A POST if there is a body."""
    headers = {KEY_HEADER: await access.key()}
    fields: Json = {"signal": signal, "headers": headers}
    if body is not None:
        headers["content-type"] = "application/json"
        fields |= {"method": "POST", "body": json.dumps(body)}
    return await js.fetch(path, dom.options(**fields))


@asynccontextmanager
async def _response(path: str, body: Json | None) -> AsyncIterator["js.Response"]:
    abort = js.AbortController.new()
    try:
        response = await _send(path, body, abort.signal)
        if response.status == 401:  # the server has restarted, and has done nothing with the request
            access.distrust()
            response = await _send(path, body, abort.signal)
        if not response.ok:
            raise _failure_of(response.status, await response.text())
        yield response
    except (asyncio.CancelledError, GeneratorExit):
        abort.abort()
        raise
    except JsException:
        raise RequestFailed("offline", NO_ANSWER) from None


async def fetch_bytes(path: str, body: Json | None = None) -> bytes:
    async with _response(path, body) as response:
        content: bytes = (await response.arrayBuffer()).to_bytes()
        return content


async def post_for_lines(path: str, body: Json) -> AsyncGenerator[Json, None]:
    """Each line of JSON, as soon as it has arrived."""
    async with _response(path, body) as response:
        reader, pending = response.body.getReader(), b""
        while not (chunk := await reader.read()).done:
            *lines, pending = (pending + chunk.value.to_bytes()).split(b"\n")
            for line in lines:
                yield json.loads(line)


def _failure_of(status: int, content: str) -> RequestFailed:
    with suppress(ValueError, KeyError):
        answer = json.loads(content)
        if "phase" in answer:  # a prompt's result
            return RequestFailed(
                "failed" if status >= 500 else "invalid", "; ".join(answer.get("errors") or [answer["error"]])
            )
        return RequestFailed(answer["reason"], answer["message"])
    return RequestFailed("failed", f"The server answered with status {status}.")


async def post(path: str, body: Json) -> Any:
    return json.loads(await fetch_bytes(path, body))


async def get(path: str, **query: object) -> Any:
    return json.loads(await get_text(path, **query))


async def get_text(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return (await fetch_bytes(f"{path}?{urlencode(given)}" if given else path)).decode()
