"""The tab's one WebSocket. It carries hints; what they point to is read over HTTP."""

import json
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import js
from pyodide.ffi import create_proxy, to_js

from threadrail_shared.keys import SOCKET_PROTOCOL
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.sessions import Json, RequestFailed
from threadrail_web.ui.browser import dom
from threadrail_web.ui.browser.access import NO_ANSWER, access

RECONNECT_SECONDS = 1.0
SILENCE_SECONDS = 25  # the server speaks every ten; after sleep a dead socket can still look open


class Live:
    """Besides the server's messages, it tells of "online", "reconnected" and "offline"."""

    def __init__(self, session: OpenSession) -> None:
        self._handlers: defaultdict[str, list[Callable[[Any], object]]] = defaultdict(list)
        self._session = session
        self._online = self._was_lost = False
        self._heard_at = 0.0
        handlers = {"open": self._on_open, "message": self._on_message, "close": self._on_close}
        self._proxies = {kind: create_proxy(handler) for kind, handler in handlers.items()}
        self._reconnect = dom.Delayed(RECONNECT_SECONDS, self.connect)
        self._watchdog = dom.Delayed(SILENCE_SECONDS / 5, self._check_silence)
        dom.listen(js.document, "visibilitychange", lambda _: self._check_silence())
        session.on_switch.append(self._watch)

    def on(self, kind: str, handler: Callable[[Any], object]) -> None:
        """Adds a handler, which takes that kind's type from `replies`."""
        self._handlers[kind].append(handler)

    def connect(self) -> None:
        dom.spawn(self._connect())

    async def _connect(self) -> None:
        try:
            key = await access.key()
        except RequestFailed as failure:
            self._lose(failure.message)
            return
        address = js.location.origin.replace("http", "ws", 1) + "/ui/live"
        self._socket = js.WebSocket.new(address, to_js([SOCKET_PROTOCOL, key]))
        for kind, proxy in self._proxies.items():
            self._socket.addEventListener(kind, proxy)

    def _watch(self) -> None:
        if self._online:
            self._socket.send(json.dumps({"type": "watch", "sessionID": self._session.id}))

    def _tell(self, message: Json) -> None:
        for handler in self._handlers[message["type"]]:
            handler(message)

    def _on_open(self, _: dom.Event) -> None:
        self._online, self._heard_at = True, time.time()
        self._watchdog.request()
        self._watch()
        self._tell({"type": "online"})
        if self._was_lost:
            self._tell({"type": "reconnected"})

    def _on_message(self, event: dom.Event) -> None:
        self._heard_at = time.time()
        self._tell(json.loads(event.data))

    def _on_close(self, _: dom.Event | None) -> None:
        self._lose(NO_ANSWER)

    def _lose(self, cause: str) -> None:
        access.distrust()
        self._online, self._was_lost = False, True
        self._tell({"type": "offline", "cause": cause})
        self._reconnect.request()

    def _check_silence(self) -> None:
        if not self._online:
            return
        if time.time() - self._heard_at < SILENCE_SECONDS:
            self._watchdog.request()
            return
        for kind, proxy in self._proxies.items():
            self._socket.removeEventListener(kind, proxy)
        self._socket.close()
        self._on_close(None)
