"""Puts text that is still being written into the places that its message keeps for it."""

from dataclasses import dataclass, field

from threadrail_shared.replies import StreamUpdate
from threadrail_web.core.open_session import OpenSession
from threadrail_web.ui.browser import dom
from threadrail_web.ui.browser.live import Live
from threadrail_web.ui.reading.patching import replace_changed
from threadrail_web.ui.reading.scroller import Scroller
from threadrail_web.ui.reading.transcript import Transcript

MAX_HELD_STREAMS = 16


@dataclass
class _Stream:
    blocks: list[str] = field(default_factory=list)
    tail: str = ""
    place: dom.Element | None = None
    shown_blocks: int = 0
    settled_elements: int = 0  # those of the blocks; the rest are the tail's


class Streaming:
    def __init__(self, live: Live, session: OpenSession, transcript: Transcript, scroller: Scroller) -> None:
        self._transcript = transcript
        self._session = session
        self._scroller = scroller
        self._streams: dict[tuple[str, str], _Stream] = {}
        self._due: set[tuple[str, str]] = set()
        self._frame = dom.Frame(self._draw_due)
        live.on("stream", self._on_stream)
        session.on_switch.append(self._streams.clear)
        transcript.on_mount.append(self._on_mount)

    def _on_mount(self, message: dom.Element) -> None:
        if self._streams:
            message_id = dom.data(message, "message-id")
            for key in self._streams:
                if key[0] == message_id:
                    self._draw(key)

    def _on_stream(self, update: StreamUpdate) -> None:
        if update["sessionID"] != self._session.id:
            return
        key = update["messageID"], update["key"]
        stream = self._streams[key] = self._streams.pop(key, _Stream())
        if update["first"] < len(stream.blocks):  # the server has started over
            stream.place = None
        stream.blocks[update["first"] :] = update["blocks"]
        stream.tail = update["tail"]
        if len(self._streams) > MAX_HELD_STREAMS:
            del self._streams[next(iter(self._streams))]
        self._due.add(key)
        self._frame.request()

    def _draw_due(self) -> None:
        due, self._due = self._due & self._streams.keys(), set()
        with self._scroller.holding():
            for key in due:
                self._draw(key)

    def _draw(self, key: tuple[str, str]) -> None:
        stream, message = self._streams[key], self._transcript.element(key[0])
        place = message and message.querySelector(dom.with_data("stream", key[1]))
        if not place:
            return
        if place != stream.place:
            stream.place, stream.shown_blocks, stream.settled_elements = place, 0, 0
        fresh = dom.parse("".join(stream.blocks[stream.shown_blocks :]))
        settled = stream.settled_elements + fresh.children.length
        fresh.append(dom.parse(stream.tail))
        replace_changed(place, fresh, stream.settled_elements)
        stream.shown_blocks, stream.settled_elements = len(stream.blocks), settled
