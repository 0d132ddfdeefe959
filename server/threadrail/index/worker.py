"""Runs the indexer: to the end for a command, or as the server's background process."""

import io
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import apsw
from filelock import FileLock, Timeout

from threadrail.domain.logs import start_logging
from threadrail.errors import Refusal
from threadrail.index.file import DAMAGE
from threadrail.index.indexer import Indexer
from threadrail.index.writer import Writer
from threadrail.opencode.storage.store import Store
from threadrail.reports.store import ReportStore
from threadrail.settings import Folders
from threadrail.state.database import StateDatabase

POLL_SECONDS = 0.2
RETRY_SECONDS = 2
LARGE_BACKLOG_STEPS = 10


class Worker:
    def __init__(self, store: Store, folders: Folders, *, afresh: bool = False) -> None:
        self.open_session: str | None = None
        self._store = store
        self._folders = folders
        self._afresh = afresh

    def run(self, go_on: Callable[[bool], bool]) -> bool:
        """After each step, `go_on` hears whether there was work. False if another process is the indexer."""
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
        """False if the file has to be built again."""
        path = self._folders.index
        with suppress(*DAMAGE), closing(Writer(path, afresh=self._afresh)) as writer:
            self._afresh, steps = False, 0
            indexer = Indexer(self._store, reports, writer)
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


def main(database: str, data: str, cache: str, mode: str) -> None:
    """Each line of input names the open session. The end of input means that the server has gone."""
    start_logging()
    worker = Worker(
        Store(Path(database), may_be_absent=True), Folders(Path(data), Path(cache)), afresh=mode == "afresh"
    )
    busy_steps = 0

    def listen() -> None:
        for line in io.FileIO(sys.stdin.fileno()):  # unbuffered, since a buffer's lock would hold up the exit
            worker.open_session = line.decode().rstrip("\n")
        os._exit(0)

    def go_on(worked: bool) -> bool:
        nonlocal busy_steps
        if worked:
            busy_steps += 1
            print(flush=True)  # the server then reads the progress
            return True
        if busy_steps > LARGE_BACKLOG_STEPS:
            return False  # a new process gives back the memory
        busy_steps = 0
        time.sleep(POLL_SECONDS)
        return True

    threading.Thread(target=listen, daemon=True).start()
    problem = None
    while True:
        try:
            if worker.run(go_on):
                return
        except Refusal as refusal:
            if refusal.message != problem:
                problem = refusal.message
                print(f"Indexing has paused. {problem}", file=sys.stderr)
        print(flush=True)
        time.sleep(RETRY_SECONDS if problem else POLL_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
