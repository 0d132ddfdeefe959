"""The one way to move through sessions: for rail clicks, links, search hits, history and restoration."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import aclosing
from functools import partial
from typing import Any, Literal, Protocol

from threadrail_shared.places import Place
from threadrail_shared.replies import RenderedWindow
from threadrail_web.core.sessions import Json, RequestFailed
from threadrail_web.core.windows import Direction, Window

MAX_PARKED_WINDOWS = 8

PendingRead = Direction | Literal["refresh"]
Arrival = Callable[[], None]
Start = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


class View(Protocol):
    @property
    def following(self) -> bool: ...

    def land(self, window: Window, place: Place) -> None: ...

    def update(self, window: Window) -> None:
        """Shows other rows, with the text held still."""

    def set_loading(self, loading: bool) -> None: ...

    def show_failure(self, failure: RequestFailed, retry: Callable[[], None]) -> None: ...


class Navigator:
    """A request is a task, and a newer one cancels it: a late answer has nowhere to go."""

    def __init__(
        self,
        fetch: Callable[[Json], AsyncGenerator[RenderedWindow, None]],
        view: View,
        start: Start = asyncio.create_task,
    ) -> None:
        self.window: Window | None = None
        self._fetch = fetch
        self._view = view
        self._start = start
        self._parked: dict[str, Window] = {}
        self._announced: dict[str, str] = {}
        self._destination: Place | None = None
        self._task: asyncio.Task[None] | None = None
        self._pending_reads: list[PendingRead] = []

    @property
    def jumping(self) -> bool:
        return self._destination is not None

    def is_jumping_to(self, message_id: str) -> bool:
        return self._destination is not None and self._destination.message_id == message_id

    def go(self, place: Place, arrived: Arrival = lambda: None) -> None:
        self._cancel()
        held = self._held(place.session_id)
        if held and _holds(held, place):
            self._land(held, place, arrived)
        else:
            self._destination = place
            self._view.set_loading(True)
            self._task = self._start(self._jump(place, arrived))

    def leave(self) -> None:
        self._cancel()
        self._set_window(None)

    def interrupt(self) -> None:
        """Cancels a jump within this session, since the reader has scrolled."""
        if self._destination and self.window and self._destination.session_id == self.window.session.id:
            self._cancel()
            self._catch_up()

    def page(self, direction: Direction) -> None:
        if self.window and self.window.cursor(direction) and not self.jumping:
            self._schedule(direction)

    def announce(self, session_id: str, version: str) -> None:
        self._announced = {session_id: version}
        self._catch_up()

    def _catch_up(self) -> None:
        window = self.window
        if window and not self.jumping and self._announced.get(window.session.id, window.version) != window.version:
            self._schedule("refresh")

    def _held(self, session_id: str) -> Window | None:
        if self.window and self.window.session.id == session_id:
            return self.window
        return self._parked.get(session_id)

    def _cancel(self) -> None:
        if self._task:
            self._task.cancel()
        self._task, self._destination, self._pending_reads = None, None, []
        self._view.set_loading(False)

    def _set_window(self, window: Window | None) -> None:
        if self.window:
            self._parked.pop(self.window.session.id, None)
            self._parked[self.window.session.id] = self.window
        while len(self._parked) > MAX_PARKED_WINDOWS:
            del self._parked[next(iter(self._parked))]
        self.window = window

    def _land(self, window: Window, place: Place, arrived: Arrival) -> None:
        self._set_window(window)
        self._view.land(window, place)
        arrived()
        self._catch_up()

    async def _stages(self, session_id: str, request: Json) -> AsyncGenerator[Window, None]:
        held = self._held(session_id)
        for scope in (held.session.scope if held else None, None):  # if it has moved, the answer says where to
            try:
                async with aclosing(self._fetch(request | {"sessionID": session_id, "scope": scope})) as answers:
                    async for answer in answers:
                        yield Window.decode(answer)
                return
            except RequestFailed as failure:
                if failure.reason != "conflict" or scope is None:
                    raise

    async def _read(self, session_id: str, request: Json) -> Window:
        return [window async for window in self._stages(session_id, request)][-1]

    async def _jump(self, place: Place, arrived: Arrival) -> None:
        """Jumps in two stages: one screen to land on, then the whole window around it."""
        target = {"kind": "around", "messageID": place.message_id} if place.message_id else {"kind": place.end}
        try:
            async with aclosing(self._stages(place.session_id, {"target": target})) as stages:
                async for window in stages:
                    if self.window and not self.jumping:
                        self.window = self.window.refreshed(window)
                        self._view.update(self.window)
                    else:
                        self._destination = None
                        self._view.set_loading(False)
                        self._land(window, place, arrived)
        except RequestFailed as failure:
            if self.jumping:
                self._task = None
                self._fail(failure, place, arrived)
                return
        await self._do_pending_reads()

    def _fail(self, failure: RequestFailed, place: Place, arrived: Arrival) -> None:
        self._cancel()
        if failure.reason == "anchor_missing" and place.saved:
            self.go(Place(place.session_id), arrived)
        else:
            self._view.show_failure(failure, lambda: self.go(place, arrived))
            self._catch_up()

    def _schedule(self, read: PendingRead) -> None:
        if read not in self._pending_reads:
            self._pending_reads.append(read)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._do_pending_reads())

    async def _do_pending_reads(self) -> None:
        """Does the pending reads one at a time, so that each answer meets the window that it was asked for."""
        while self._pending_reads and self.window:
            read = self._pending_reads[0]
            if read == "refresh":
                del self._pending_reads[0]  # a change announced from now on needs another one
            try:
                if read == "refresh":
                    window = await self._refresh(self.window)
                else:
                    window = await self._page(self.window, read)
            except RequestFailed as failure:
                self._pending_reads = []
                self._view.show_failure(failure, partial(self._schedule, read))
                return
            if read != "refresh":
                self._pending_reads.remove(read)
            vanished = bool(self.window.rows) and not window.rows
            if vanished or (window.has_newer and self._view.following):
                self._task, self.window = None, None
                self._parked.pop(window.session.id, None)
                self.go(Place(window.session.id))
                return
            self.window = window
            self._view.update(window)

    async def _refresh(self, window: Window) -> Window:
        request = {"span": window.span(following=self._view.following)}
        return window.refreshed(await self._read(window.session.id, request))

    async def _page(self, window: Window, direction: Direction) -> Window:
        cursor = window.cursor(direction)
        if cursor is None:
            return window
        try:
            return window.joined(await self._read(window.session.id, {"target": cursor}), direction)
        except RequestFailed as failure:
            if failure.reason != "anchor_missing":
                raise
        return await self._refresh(window)  # the edge was deleted; the next attempt starts from the new one


def _holds(window: Window, place: Place) -> bool:
    if place.message_id:
        return place.message_id in window.indexes
    return not (window.has_newer if place.end == "latest" else window.has_older)
