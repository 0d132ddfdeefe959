"""Turns typed functions into HTTP endpoints: decoding, limits, cancellation and refusals, once."""

import asyncio
import inspect
import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from threadrail.domain.cancellation import in_thread
from threadrail.domain.errors import Reason, Refusal
from threadrail.domain.wire import Wire, in_plain_words
from threadrail.domain.zone import use_zone
from threadrail_shared.places import ZONE_HEADER, ZONE_PARAMETER

Handler = TypeVar("Handler", bound=Callable[..., Any])

MAX_BODY_BYTES = 1 << 20
CLIENT_GONE = 499
PATH_PARAMETER = re.compile(r"\{(\w+)\}")

STATUS: dict[Reason, int] = {
    "invalid": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "session_missing": 404,
    "anchor_missing": 404,
    "conflict": 409,
    "too_large": 413,
    "upstream": 502,
    "unavailable": 503,
    "storage": 503,
}


class Blocked(Wire, tag_field="status", tag="blocked"):
    reason: Reason
    message: str


def json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def refusal_response(refusal: Refusal) -> Response:
    return json_response(Blocked(refusal.reason, refusal.message), STATUS[refusal.reason])


async def read_json(request: Request, max_bytes: int) -> Any:
    too_large = Refusal("too_large", f"The request body is over the limit of {max_bytes:,} bytes.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise too_large
    try:
        return msgspec.json.decode(body or b"{}")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal("invalid", f"The request body is not valid JSON: {error}") from None


@dataclass(frozen=True)
class Endpoint:
    """A handler takes nothing, the raw `Request`, or a struct filled from the path and the query or body.

    A plain function runs in a thread. One that only reads is stopped when its client goes away.
    """

    method: str
    path: str
    handler: Callable[..., Any]
    takes: Any
    gives: Any
    writes: bool
    status: int = 200
    max_bytes: int = MAX_BODY_BYTES
    documented: tuple[Any, Any] | None = None  # the types of a handler that decodes and encodes for itself

    def route(self) -> Route:
        # An ID may have slashes in it.
        return Route(PATH_PARAMETER.sub(r"{\1:path}", self.path), self._respond, methods=[self.method])

    async def _respond(self, request: Request) -> Response:
        zone_name = request.headers.get(ZONE_HEADER) or request.query_params.get(ZONE_PARAMETER)
        if zone_name:
            use_zone(zone_name)
        try:
            work = self._call(*await self._arguments(request))
            result = await (work if self.writes else _unless_client_leaves(request, work))
        except Refusal as refusal:
            return refusal_response(refusal)
        except ClientDisconnect:
            return Response(status_code=CLIENT_GONE)
        return result if isinstance(result, Response) else json_response(result, self.status)

    async def _arguments(self, request: Request) -> tuple[Any, ...]:
        if self.takes is None:
            return ()
        if self.takes is Request:
            return (request,)
        in_query = self.method == "GET"
        fields = dict(request.query_params) if in_query else await read_json(request, self.max_bytes)
        if not isinstance(fields, dict):
            raise Refusal("invalid", "The request body must be a JSON object.")
        try:
            return (msgspec.convert(fields | request.path_params, self.takes, strict=not in_query),)
        except msgspec.ValidationError as error:
            raise Refusal("invalid", in_plain_words(error)) from None

    async def _call(self, *arguments: Any) -> Any:
        if inspect.iscoroutinefunction(self.handler):
            return await self.handler(*arguments)
        return await in_thread(lambda: self.handler(*arguments))


async def _unless_client_leaves(request: Request, work: Coroutine[Any, Any, Any]) -> Any:
    async def client_left() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    tasks = working, _ = asyncio.create_task(work), asyncio.create_task(client_left())
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        for task in tasks:
            task.cancel()


class Endpoints(list[Endpoint]):
    """The endpoints of one feature, in matching order."""

    def get(self, path: str) -> Callable[[Handler], Handler]:
        return self._add("GET", path, writes=False)

    def query(self, path: str) -> Callable[[Handler], Handler]:
        """A POST that changes nothing."""
        return self._add("POST", path, writes=False)

    def post(self, path: str, **options: Any) -> Callable[[Handler], Handler]:
        return self._add("POST", path, writes=True, **options)

    def _add(self, method: str, path: str, **options: Any) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            hints = get_type_hints(handler)
            gives = hints.pop("return")
            self.append(Endpoint(method, path, handler, next(iter(hints.values()), None), gives, **options))
            return handler

        return register
