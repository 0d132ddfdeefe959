"""Opens the history of each source. Commands and the indexer need no more of a source than this."""

from pathlib import Path

from threadrail.domain.history import History
from threadrail.sources.opencode.history import OpenCodeHistory


def open_histories(database: Path, *, may_be_absent: bool = False) -> list[History]:
    """Opens every source's history. The first is the default source."""
    return [OpenCodeHistory(database, may_be_absent=may_be_absent)]
