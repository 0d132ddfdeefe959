"""The indexer and search, in this process, so that a test decides when indexing happens."""

from threadrail.history.catalog import Catalog
from threadrail.history.outline import Outlines
from threadrail.index.file import IndexFile
from threadrail.index.indexer import Indexer
from threadrail.index.writer import Writer
from threadrail.opencode.storage.store import Store
from threadrail.reports.store import ReportStore
from threadrail.search.finder import Finder
from threadrail.search.service import Search, SearchRequest
from threadrail.state.database import StateDatabase


class Searcher:
    def __init__(self, database):
        self.store, self.state = Store(database), StateDatabase(database.parent / "state.db")
        self.reports, self.index = ReportStore(self.state), IndexFile(database.parent / "index.db")
        self.writer = Writer(self.index.path)
        self.indexer = Indexer(self.store, self.reports, self.writer)
        self.finder = Finder(self.store, Outlines(self.store, self.index.ranges), self.index, self.reports.find)
        self.service = Search(
            self.store, Catalog(self.store), self.index, self.finder, self.reports.find, lambda: self.indexer.ready
        )

    def catch_up(self):
        while self.indexer.step() or self.writer.files != self.store.file_state():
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
        for each in (self.writer, self.state, self.store):
            each.close()
