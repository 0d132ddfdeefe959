"""The system's notifications. Android shows them only through a service worker."""

import asyncio
from contextlib import suppress

import js
from pyodide.ffi import JsException

from threadrail_web.ui.browser import dom

WORKER = "/static/notifications.js"
START_SECONDS = 5


async def ask_permission() -> bool:
    return hasattr(js, "Notification") and await js.Notification.requestPermission() == "granted"


async def notify(title: str, body: str, tag: str) -> None:
    """The tag keeps several tabs from each showing one."""
    with suppress(JsException, AttributeError, TimeoutError):
        registration = await js.navigator.serviceWorker.register(WORKER)
        async with asyncio.timeout(START_SECONDS):
            while not registration.active:
                await asyncio.sleep(0.05)
        await registration.showNotification(title, dom.options(body=body, tag=tag))
