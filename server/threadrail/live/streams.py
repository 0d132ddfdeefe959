"""Text that is still being written. It is in no database, so a tab that opens mid-answer gets it from here."""

import asyncio
from functools import partial
from weakref import WeakKeyDictionary

from threadrail.domain.driver import Driver
from threadrail.domain.events import CommandEnded, Delta, Event, PartEnded, RunEnded, StreamKind
from threadrail.history.histories import Histories
from threadrail.live.hub import Hub, Tab
from threadrail.render.streaming import GrowingMarkdown
from threadrail.render.terminal import as_html
from threadrail_shared.replies import StreamUpdate

FLUSH_SECONDS = 0.016
SHOWN_TAIL_CHARS = 1200  # of reasoning and of a command's output, which show as their last few lines

Key = tuple[str, str, str]


class _Stream:
    def __init__(self, key: Key, kind: StreamKind) -> None:
        self.key = key
        self._markdown = GrowingMarkdown() if kind == "text" else None
        self._plain = ""
        self.sent: WeakKeyDictionary[Tab, int] = WeakKeyDictionary()

    def add(self, text: str, replaces: bool) -> None:
        if self._markdown:
            self._markdown.add(text)
        else:
            self._plain = (text if replaces else self._plain + text)[-SHOWN_TAIL_CHARS:]

    def update(self, tab: Tab) -> StreamUpdate:
        """Gives all that the tab lacks, however far behind it is."""
        blocks, tail = [], f"<div>{as_html(self._plain.rstrip())}</div>"
        if self._markdown:
            self._markdown.render()
            blocks, tail = self._markdown.blocks, self._markdown.tail
        first, self.sent[tab] = self.sent.get(tab, 0), len(blocks)
        session_id, message_id, key = self.key
        return StreamUpdate(
            sessionID=session_id, messageID=message_id, key=key, first=first, blocks=blocks[first:], tail=tail
        )


class Streams:
    def __init__(self, histories: Histories, hub: Hub) -> None:
        self._histories = histories
        self._hub = hub
        self._streams: dict[Key, _Stream] = {}
        self._unsent: set[_Stream] = set()
        hub.on_watch.append(self._on_watch)

    def apply(self, event: Event) -> None:
        match event:
            case Delta():
                key = event.session_id, event.message_id, event.key
                stream = self._streams.get(key)
                if stream is None:
                    stream = self._streams[key] = _Stream(key, event.kind)
                    if event.text and event.kind != "output":  # its beginning was missed
                        stream.add("… ", False)
                stream.add(event.text, event.replaces)
                if not self._unsent:
                    asyncio.get_running_loop().call_later(FLUSH_SECONDS, self._flush)
                self._unsent.add(stream)
            case PartEnded():
                self._streams.pop((event.session_id, event.message_id, event.key), None)
            case RunEnded() | CommandEnded():
                self._streams = {key: each for key, each in self._streams.items() if key[0] != event.session_id}

    async def forget(self, source: str, _: Driver) -> None:
        """Drops a source's streams. After a gap in its events, they may have holes in them."""
        self._streams = {key: each for key, each in self._streams.items() if self._histories.of(key[0]).name != source}

    def _flush(self) -> None:
        for stream in self._unsent:
            for tab in self._hub.watching(stream.key[0]):
                tab.post("stream", partial(stream.update, tab), topic=stream.key)
        self._unsent.clear()

    def _on_watch(self, tab: Tab) -> None:
        for key, stream in self._streams.items():
            if key[0] == tab.session_id:
                stream.sent.pop(tab, None)
                tab.post("stream", partial(stream.update, tab), topic=key)
