"""Searches one session completely: by the index where it is current, and by reading where it is not."""

from array import array
from collections.abc import Iterator

import msgspec

from threadrail.domain.cancellation import stop_if_abandoned
from threadrail.history.histories import Histories
from threadrail.history.outline import Checkpoint, OutlineRequest, Outlines
from threadrail.index.documents import Document, message_document
from threadrail.index.file import IndexFile, docids_by_digest
from threadrail.search.query import Query


class Finder:
    def __init__(self, histories: Histories, outlines: Outlines, index: IndexFile) -> None:
        self._histories = histories
        self._outlines = outlines
        self._index = index

    def hits(self, session_id: str, query: Query) -> bytes:
        """One byte for each message of the outline: 1 for a hit, else 0."""
        if query.is_empty:
            return b""
        indexed, matching = self._indexed(session_id, query)
        flags = bytearray()
        for checkpoint in self._checkpoints(session_id):
            if checkpoint.digest in indexed:
                flags.extend(map(matching.__contains__, indexed[checkpoint.digest]))
            else:
                flags.extend(map(query.admits, self._read(session_id, checkpoint)))
        return bytes(flags)

    def unindexed_hits(self, session_id: str, query: Query) -> list[Document]:
        indexed, _ = self._indexed(session_id, None)
        return [
            document._replace(tokens="", changes=())
            for checkpoint in self._checkpoints(session_id)
            if checkpoint.digest not in indexed
            for document in self._read(session_id, checkpoint)
            if query.admits(document)
        ]

    def _indexed(self, session_id: str, query: Query | None) -> tuple[dict[str, "array[int]"], set[int]]:
        """The docids of the session's ranges, and docids that match."""
        with self._index.read() as connection:
            indexed = docids_by_digest(connection, session_id)
            if query is None or not indexed:
                return indexed, set()
            dated = "and (select created >= :after and created < :before from doc where doc.docid = words.docid)"
            sql = f"""
                select json_group_array(docid) from words
                where words match :expression and docid between :first and :last {dated if query.is_dated else ""}
            """
            bounds = {"first": min(map(min, indexed.values())), "last": max(map(max, indexed.values()))}
            found = connection.execute(sql, bounds | vars(query) | {"expression": query.expression}).get
            return indexed, msgspec.json.decode(found, type=set[int])
        return {}, set()

    def _checkpoints(self, session_id: str) -> Iterator[Checkpoint]:
        cursor = None
        while True:
            page = self._outlines.page(OutlineRequest(session_id=session_id, cursor=cursor))
            yield from page.checkpoints
            cursor = page.cursor
            if cursor is None:
                return

    def _read(self, session_id: str, checkpoint: Checkpoint) -> Iterator[Document]:
        with self._histories.open(session_id) as log:
            for header in log.headers(checkpoint.after, checkpoint.through, limit=-1):
                stop_if_abandoned()
                yield message_document(log.message(header), log.session)
