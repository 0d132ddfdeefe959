"""`threadrail index` and `threadrail search`, which work with or without a running server."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from threadrail.domain.errors import Refusal
from threadrail.domain.history import History
from threadrail.domain.settings import Folders
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.history.outline import Outlines
from threadrail.index.file import IndexFile
from threadrail.index.worker import POLL_SECONDS, Worker
from threadrail.reports.store import ReportStore
from threadrail.search.finder import Finder
from threadrail.search.service import Search
from threadrail.search.variety import VariedResults, repeat_key
from threadrail.state.database import StateDatabase

T = TypeVar("T")


def bring_up_to_date(sources: Sequence[History], folders: Folders, *, afresh: bool = False, wait: bool = True) -> None:
    """Indexes all that is new. Where a server is indexing already, `wait` follows its progress instead."""
    folders.create()
    index, console = IndexFile(folders.index), Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Indexing", total=None)

        def show(worked: bool) -> bool:
            progress = index.progress()
            bar.update(task, completed=progress.done, total=progress.total or None)
            return worked or not progress.ready

        while not Worker(sources, folders, afresh=afresh).run(show) and wait:
            if afresh:
                raise Refusal("conflict", "A running Threadrail is using the index. Stop it first.")
            time.sleep(POLL_SECONDS)
            if not show(False):
                break


def search(sources: Sequence[History], folders: Folders, run: Callable[[Search], T]) -> T:
    index = IndexFile(folders.index)
    bring_up_to_date(sources, folders, wait=False)
    with closing(StateDatabase(folders.state)) as state:
        reports = ReportStore(state)
        histories = Histories(sources, reports.find)
        finder = Finder(histories, Outlines(histories, index.ranges), index)
        service = Search(histories, Catalog(histories), index, finder, reports, lambda: index.progress().ready)
        results = run(service)
        if index.faults:
            bring_up_to_date(sources, folders, afresh=True, wait=False)
            results = run(service)
    return results


def lines(varied: VariedResults) -> Iterator[tuple[str, bool]]:
    """Pieces of text for a terminal, and whether each stands out."""
    for hit in varied.results.hits or varied.results.partial:
        repeats = varied.repeats[repeat_key(hit)]
        details = [hit.file, f"({repeats} times)" if repeats > 1 else None]
        yield (
            "  ".join([hit.title[:100], f"{hit.session_id} {hit.message_id or hit.source}", *filter(None, details)]),
            False,
        )
        yield "\n  ", False
        edges = [0, *(edge for span in hit.matches for edge in span), len(hit.snippet)]
        yield from ((hit.snippet[start:end], index % 2 == 1) for index, (start, end) in enumerate(pairwise(edges)))
        yield "\n", False
