"""Reads one session through: for find, and for a search in what the index does not have yet."""

import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import zstandard
from cachetools import TTLCache

from threadrail.domain.cancellation import stop_if_abandoned
from threadrail.domain.model import Message, Session
from threadrail.domain.unreadable import or_stand_in
from threadrail.history.histories import Histories
from threadrail.history.outline import Checkpoint, OutlineRequest, Outlines
from threadrail.index.documents import Document, message_document
from threadrail.index.file import IndexFile, indexed_digests
from threadrail.render.sections import sections_of
from threadrail.search.query import Query
from threadrail_shared.leaf import marks_of
from threadrail_shared.words import flatten

CACHE_BYTES = 128 << 20  # compressed; 100,000 messages take about 60 MB
CACHE_SECONDS = 600

# UTF-8 has neither byte, so no query can match across them.
_BETWEEN_MESSAGES, _BETWEEN_SECTIONS = b"\xff", b"\xfe"


class Stretch(NamedTuple):
    first: int  # the index of its first message in the session
    size: int
    checkpoint: Checkpoint


class Finder:
    def __init__(self, histories: Histories, outlines: Outlines, index: IndexFile) -> None:
        self._histories = histories
        self._outlines = outlines
        self._index = index
        self._lock = threading.Lock()
        self._texts: TTLCache[tuple[str, str], bytes] = TTLCache(CACHE_BYTES, CACHE_SECONDS, getsizeof=len)

    def stretches(self, session_id: str) -> list[Stretch]:
        stretches, first, cursor = [], 0, None
        while True:
            page = self._outlines.page(OutlineRequest(session_id=session_id, cursor=cursor))
            for checkpoint, leaf in zip(page.checkpoints, page.leaves, strict=True):
                stretches.append(Stretch(first, len(marks_of(leaf)), checkpoint))
                first += stretches[-1].size
            cursor = page.cursor
            if cursor is None:
                return stretches

    def counts(self, session_id: str, stretch: Stretch, text: str) -> list[int]:
        """Counts a text's occurrences in each message. Gives no counts where there is none."""
        shown, needle = self._shown(session_id, stretch.checkpoint), flatten(text).encode()
        if not needle or needle not in shown:
            return []
        return [each.count(needle) for each in shown.split(_BETWEEN_MESSAGES)][: stretch.size]

    def forget_unused(self) -> None:
        with self._lock:
            self._texts.expire()

    def unindexed_hits(self, session_id: str, queries: Sequence[Query]) -> list[list[Document]]:
        """Lists, for each query, the matches that the index lacks."""
        indexed: set[str] = set()
        with self._index.read() as connection:
            indexed = indexed_digests(connection, session_id)
        hits: list[list[Document]] = [[] for _ in queries]
        for stretch in self.stretches(session_id):
            if stretch.checkpoint.digest in indexed:
                continue
            for message, session in self._read(session_id, stretch.checkpoint):
                document = message_document(message, session)
                for query, found in zip(queries, hits, strict=True):
                    if query.admits(document):
                        found.append(document._replace(tokens="", changes=()))
        return hits

    def _shown(self, session_id: str, checkpoint: Checkpoint) -> bytes:
        """Gives a stretch's text as find sees it. One thread reads at a time, so that none repeats another's work."""
        key = session_id, checkpoint.digest
        with self._lock:
            packed = self._texts.get(key)
            if packed is None:
                texts = (_message_text(*each) for each in self._read(session_id, checkpoint))
                # The library's result keeps a buffer as large as its input.
                packed = bytes(memoryview(zstandard.compress(_BETWEEN_MESSAGES.join(texts), 1)))
            if len(packed) <= CACHE_BYTES:
                self._texts[key] = packed
        return zstandard.decompress(packed)

    def _read(self, session_id: str, checkpoint: Checkpoint) -> Iterator[tuple[Message, Session]]:
        with self._histories.open(session_id) as log:
            for header in log.headers(checkpoint.after, checkpoint.through, limit=-1):
                stop_if_abandoned()
                yield log.message(header), log.session


def parts_with(message: Message, session: Session, text: str) -> list[int]:
    needle = flatten(text).encode()
    return [index for index, shown in enumerate(_part_texts(message, session)) if needle in shown]


def _message_text(message: Message, session: Session) -> bytes:
    return or_stand_in(lambda shown: _BETWEEN_SECTIONS.join(_part_texts(shown, session)), message)


def _part_texts(message: Message, session: Session) -> Iterator[bytes]:
    for part in message.parts:
        sections = sections_of(part, message, session.directory)
        yield _BETWEEN_SECTIONS.join(flatten(section.shown).encode() for section in sections)
