"""The browser's storage. Where it is denied or full, the page works on without it."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import js
from pyodide.ffi import JsException, create_proxy, to_js

from threadrail_web.core.stores import StorageUnavailable

T = TypeVar("T")

_OBJECT_STORE = "items"

_unsaved: dict[str, str] = {}


def load(name: str, default: T) -> T:
    with suppress(JsException, ValueError):
        value = json.loads(_unsaved.get(name) or js.localStorage.getItem(f"threadrail.{name}") or "null")
        if isinstance(value, type(default)):
            return value
    return default


def save(name: str, value: object) -> bool:
    """Stores a value. Gives False where it lasts only as long as the page."""
    _unsaved[name] = json.dumps(value)
    try:
        js.localStorage.setItem(f"threadrail.{name}", _unsaved[name])
    except JsException:
        return False
    del _unsaved[name]
    return True


def forget(name: str) -> None:
    _unsaved.pop(name, None)
    with suppress(JsException):
        js.localStorage.removeItem(f"threadrail.{name}")


def page_key() -> str:
    """Gives the browser's key, which the shell leaves on the page where storage is denied."""
    return js.document.documentElement.getAttribute("data-key") or load("key", "")


class IndexedByteStore:
    """Bytes by key, in an IndexedDB database of their own."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._database: Any = None

    async def keys(self) -> list[str]:
        (found,) = await self._transact("readonly", lambda store: [store.getAllKeys()])
        return [str(key) for key in found]

    async def read(self, keys: Sequence[str]) -> list[bytes | None]:
        found = await self._transact("readonly", lambda store: [store.get(key) for key in keys])
        return [
            value.to_bytes() if hasattr(value, "to_bytes") and hasattr(value, "buffer") else None for value in found
        ]

    async def write(self, put: Mapping[str, bytes], delete: Sequence[str]) -> None:
        await self._transact(
            "readwrite",
            lambda store: [*map(store.delete, delete), *(store.put(to_js(value), key) for key, value in put.items())],
        )

    async def _transact(self, mode: str, make_requests: Any) -> list[Any]:
        try:
            if self._database is None:
                self._database = await self._open()
            transaction = self._database.transaction(_OBJECT_STORE, mode)
            requests = make_requests(transaction.objectStore(_OBJECT_STORE))
            await _outcome(transaction, "complete", "abort")
        except JsException as error:
            self._database = None
            raise StorageUnavailable from error
        return [request.result for request in requests]

    async def _open(self) -> Any:
        if not js.indexedDB:
            raise StorageUnavailable
        opening = js.indexedDB.open(self._name, 1)
        opening.onupgradeneeded = create_proxy(lambda _: opening.result.createObjectStore(_OBJECT_STORE))
        await _outcome(opening, "success", "error")
        return opening.result


async def _outcome(source: Any, success: str, failure: str) -> None:
    finished: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def finish(event: Any) -> None:
        if not finished.done():
            finished.set_result(event.type)

    proxy = create_proxy(finish)
    for kind in (success, failure):
        source.addEventListener(kind, proxy)
    try:
        if await finished != success:
            raise StorageUnavailable
    finally:
        for kind in (success, failure):
            source.removeEventListener(kind, proxy)
        proxy.destroy()
