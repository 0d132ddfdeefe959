"""Requests to the server. Cancelling the task that waits for one aborts it."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import TypeVar, cast
from urllib.parse import urlencode

import js
from pyodide.ffi import JsException

from threadrail_shared.keys import KEY_HEADER
from threadrail_shared.places import ZONE_HEADER, segment
from threadrail_web.core.sessions import Json, RequestFailed
from threadrail_web.ui.browser import dom
from threadrail_web.ui.browser.access import NO_ANSWER, access

T = TypeVar("T")


@cache
def zone_name() -> str:
    return str(js.Intl.DateTimeFormat.new().resolvedOptions().timeZone)


def session_url(session_id: str, route: str) -> str:
    return f"/api/sessions/{segment(session_id)}/{route}"


def message_url(session_id: str, message_id: str) -> str:
    return f"/ui/s/{segment(session_id)}/m/{segment(message_id)}"


async def attempt(asking: Awaitable[T]) -> T | None:
    """Gives None instead of failing, for an answer that the page can do without."""
    with suppress(RequestFailed):
        return await asking
    return None


async def _send(path: str, body: Json | None, signal: object) -> "js.Response":
    """Sends a request, as a POST if there is a body."""
    headers = {KEY_HEADER: await access.key(), ZONE_HEADER: zone_name()}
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


async def post_for_lines(reply: type[T], path: str, body: Json) -> AsyncGenerator[T, None]:
    """Yields each line of JSON, as soon as it has arrived."""
    async with _response(path, body) as response:
        reader, pending = response.body.getReader(), b""
        while True:
            chunk = await reader.read()
            if chunk.done:
                return
            *lines, pending = (pending + chunk.value.to_bytes()).split(b"\n")
            for line in lines:
                yield cast(T, json.loads(line))


def _failure_of(status: int, content: str) -> RequestFailed:
    with suppress(ValueError, KeyError):
        answer = json.loads(content)
        if "phase" in answer:  # a prompt's result
            return RequestFailed(
                "failed" if status >= 500 else "invalid", "; ".join(answer.get("errors") or [answer["error"]])
            )
        return RequestFailed(answer["reason"], answer["message"])
    return RequestFailed("failed", f"The server answered with status {status}.")


async def act(path: str, body: Json | None = None) -> None:
    """Posts a request whose reply says no more than that it has succeeded."""
    await fetch_bytes(path, body or {})


async def post(reply: type[T], path: str, body: Json) -> T:
    """Posts a request. `reply` is the type from which the server builds its answer."""
    return cast(T, json.loads(await fetch_bytes(path, body)))


async def get(reply: type[T], path: str, **query: object) -> T:
    return cast(T, json.loads(await get_text(path, **query)))


async def get_text(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return (await fetch_bytes(f"{path}?{urlencode(given)}" if given else path)).decode()
