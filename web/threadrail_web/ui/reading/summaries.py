"""Fills the line that ends each turn, once it comes near the view."""

from threadrail_shared.limits import CAPTION_IDS
from threadrail_web.core.open_session import OpenSession
from threadrail_web.ui.browser import client, dom
from threadrail_web.ui.browser.live import Live
from threadrail_web.ui.reading.transcript import Transcript

NEAR_PX = 600
WAIT_SECONDS = 0.1


class Summaries:
    def __init__(self, live: Live, session: OpenSession, transcript: Transcript) -> None:
        self._session = session
        self._scroller = transcript.scroller
        self._near: dict[str, dom.Element] = {}  # by message
        self._current: set[str] = set()
        self._observer = dom.nearness_observer(self._scroller.element, NEAR_PX, self._on_nearness)
        self._loading = dom.Repeatable(self._load)
        self._waiting = dom.Delayed(WAIT_SECONDS, self._load_when_quiet)
        transcript.on_mount.append(self._on_mount)
        transcript.on_clear.append(self._observer.disconnect)
        live.on("activity", lambda _: self._read_again())  # a turn's changes are recorded just after it has ended

    def _on_mount(self, message: dom.Element) -> None:
        line = message.querySelector(".turn-end")
        if line:
            self._observer.observe(line)

    def _on_nearness(self, line: dom.Element, is_near: bool) -> None:
        message = line.parentElement
        if not message or not line.isConnected:
            self._observer.unobserve(line)
        elif is_near:
            key = dom.data(message, "message-id")
            self._near[key] = line
            self._current.discard(key)
            self._waiting.request()
        else:
            self._near.pop(dom.data(message, "message-id"), None)

    def _read_again(self) -> None:
        self._current.clear()
        self._waiting.request()

    def _load_when_quiet(self) -> None:
        if self._scroller.quiet:
            self._loading.request()
        else:
            self._waiting.request()

    async def _load(self) -> None:
        self._near = {key: line for key, line in self._near.items() if line.isConnected}
        self._current &= self._near.keys()
        wanted = [key for key in self._near if key not in self._current][:CAPTION_IDS]
        if not wanted:
            return
        self._current.update(wanted)
        request = {"sessionID": self._session.id, "messageIDs": wanted}
        found = await client.attempt(client.post(dict[str, str], "/ui/summaries", request))
        for key, html in (found or {}).items():
            line, content = self._near.get(key), dom.parse(html)
            if line and line.textContent != content.textContent:
                dom.refill(line, content)
