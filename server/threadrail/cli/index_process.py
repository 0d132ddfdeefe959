"""The indexer as the server's background process. `IndexProcess` starts it."""

import io
import json
import os
import sys
import threading
import time
from pathlib import Path

from threadrail.cli.histories import open_histories
from threadrail.domain.errors import Refusal
from threadrail.domain.logs import start_logging
from threadrail.domain.settings import Folders
from threadrail.index.worker import LARGE_BACKLOG_STEPS, POLL_SECONDS, Worker

RETRY_SECONDS = 2


def main(places: str, data: str, cache: str, mode: str) -> None:
    """Indexes until its input ends, which means that the server has gone. Each line names the open session."""
    start_logging()
    paths = {source: Path(place) for source, place in json.loads(places).items()}
    sources = open_histories(paths, Path(cache), may_be_absent=True)
    worker = Worker(sources, Folders(Path(data), Path(cache)), afresh=mode == "afresh")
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
    for source in sources:
        source.follow()
    problem = None
    while True:
        try:
            if worker.run(go_on):
                os._exit(0)
        except Refusal as refusal:
            if refusal.message != problem:
                problem = refusal.message
                print(f"Indexing has paused. {problem}", file=sys.stderr)
        print(flush=True)
        time.sleep(RETRY_SECONDS if problem else POLL_SECONDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
