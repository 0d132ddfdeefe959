"""Copying."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import js
from pyodide.ffi import JsException, to_js

from threadrail_web.core.sessions import RequestFailed
from threadrail_web.ui.browser import dom

PLAIN = "text/plain"
CONFIRMATION_SECONDS = 1.2


async def copy_text(text: str, button: dom.Element | None = None) -> None:
    try:
        await js.navigator.clipboard.writeText(text)
    except (JsException, AttributeError):
        raise _denied() from None
    if button:
        button.classList.add("copied")
        await asyncio.sleep(CONFIRMATION_SECONDS)
        button.classList.remove("copied")


async def copy_fetched(fetch: Callable[[], Coroutine[Any, Any, str]]) -> None:
    """Safari lets a page copy only in direct answer to a click, so the copy begins before its text is there."""
    try:
        content = js.Promise.withResolvers()
        copying = js.navigator.clipboard.write(to_js([js.ClipboardItem.new(dom.options(**{PLAIN: content.promise}))]))
        content.resolve(js.Blob.new(to_js([await fetch()]), dom.options(type=PLAIN)))
        await copying
    except (JsException, AttributeError):
        raise _denied() from None


def _denied() -> RequestFailed:
    return RequestFailed("denied", "The browser does not let this page use the clipboard.")
