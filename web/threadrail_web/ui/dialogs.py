"""Closes the dialogs that are about a place when the page leaves it."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from threadrail_web.ui import dom

T = TypeVar("T")


class Dialogs:
    def __init__(self) -> None:
        self._departures = 0

    def close_all(self) -> None:
        self._departures += 1
        for dialog in dom.find_all("#ask[open], #viewer[open], #inbox[open]"):
            dialog.close()
        for menu in dom.find_all(":popover-open"):
            menu.hidePopover()

    async def unless_left(self, content: Awaitable[T]) -> T:
        """Waits for what a dialog is to show. If the page has moved on by then, the calling task ends."""
        departures = self._departures
        result = await content
        if departures != self._departures:
            raise asyncio.CancelledError
        return result
