"""Runs the indexer: to the end for a command, or as the server's background process."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress

import apsw
from filelock import FileLock, Timeout

from threadrail.domain.errors import Refusal
from threadrail.domain.history import History
from threadrail.domain.settings import Folders
from threadrail.history.histories import Histories
from threadrail.index.file import DAMAGE
from threadrail.index.indexer import Indexer
from threadrail.index.writer import Writer
from threadrail.reports.store import ReportStore
from threadrail.state.database import StateDatabase

POLL_SECONDS = 0.2
LARGE_BACKLOG_STEPS = 10


class Worker:
    def __init__(self, sources: Sequence[History], folders: Folders, *, afresh: bool = False) -> None:
        self.open_session: str | None = None
        self._sources = sources
        self._folders = folders
        self._afresh = afresh

    def run(self, go_on: Callable[[bool], bool]) -> bool:
        """Indexes for as long as `go_on`, which hears whether a step had work.

        Gives False if another process is the indexer.
        """
        try:
            with FileLock(self._folders.index_lock, timeout=0), closing(StateDatabase(self._folders.state)) as state:
                while not self._index(ReportStore(state), go_on):
                    self._afresh = True
        except Timeout:
            return False
        except (apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError, apsw.BusyError) as error:
            raise Refusal("storage", f"The index {self._folders.index} cannot be written: {error}.") from None
        return True

    def _index(self, reports: ReportStore, go_on: Callable[[bool], bool]) -> bool:
        """Indexes into the present file. Gives False if it has to be built again."""
        path = self._folders.index
        with suppress(*DAMAGE), closing(Writer(path, afresh=self._afresh)) as writer:
            self._afresh, steps = False, 0
            indexer = Indexer(Histories(self._sources, reports.find), reports, writer)
            while writer.has_its_file():
                indexer.open_session = self.open_session
                worked = indexer.step()
                if steps and not worked:
                    if writer.mostly_dead():
                        break
                    if steps > LARGE_BACKLOG_STEPS:
                        writer.give_back_space()
                steps = steps + 1 if worked else 0
                if not go_on(worked):
                    return True
        return False
