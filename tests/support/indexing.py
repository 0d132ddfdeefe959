"""The indexer and search, in this process, so that a test decides when indexing happens."""

from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.history.outline import Outlines
from threadrail.index.file import IndexFile
from threadrail.index.indexer import Indexer
from threadrail.index.writer import Writer
from threadrail.reports.store import ReportStore
from threadrail.search.finder import Finder
from threadrail.search.service import Search, SearchRequest
from threadrail.sources.opencode.history import OpenCodeHistory
from threadrail.state.database import StateDatabase


class Searcher:
    def __init__(self, database, more_sources=()):
        self.state = StateDatabase(database.parent / "state.db")
        self.reports, self.index = ReportStore(self.state), IndexFile(database.parent / "index.db")
        self.histories = histories = Histories([OpenCodeHistory(database), *more_sources], self.reports.find)
        self.writer = Writer(self.index.path)
        self.indexer = Indexer(histories, self.reports, self.writer)
        self.finder = Finder(histories, Outlines(histories, self.index.ranges), self.index)
        self.service = Search(
            histories, Catalog(histories), self.index, self.finder, self.reports, lambda: self.indexer.ready
        )

    def catch_up(self):
        while self.indexer.step() or self.writer.files != self.histories.file_state():
            pass
        return self

    def hits(self, query, **fields):
        """All of them, page by page."""
        found, cursor = [], None
        while True:
            results = self.service.run(SearchRequest(query, cursor=cursor, **fields))
            found += results.hits
            if (cursor := results.cursor) is None:
                return found

    def ids(self, query, **fields):
        return sorted(hit.message_id for hit in self.hits(query, **fields) if hit.message_id)

    def close(self):
        for each in (self.writer, self.state, *self.histories):
            each.close()
