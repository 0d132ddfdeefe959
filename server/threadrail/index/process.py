"""Keeps the indexer's process running beside the server, and tells the tabs how far it is."""

import asyncio
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

from threadrail.domain.errors import Refusal
from threadrail.domain.processes import DETACHED
from threadrail.index.file import IndexFile, Progress
from threadrail.live.hub import Hub, Tab
from threadrail_shared.replies import IndexStatus

START_OVER_SECONDS = 1  # at most one rebuild begins in this time
# At the lowest priority a busy machine starves it, which suits a first build but not the news of a running session.
LOW_PRIORITY = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 3)
LOWEST_PRIORITY = getattr(psutil, "IDLE_PRIORITY_CLASS", 15)
LARGE_BACKLOG_DOCUMENTS = 50_000  # the process ends after such a one, and the next has the usual priority


class IndexProcess:
    def __init__(self, command: Sequence[str], index: IndexFile, hub: Hub) -> None:
        """`command` starts the indexer. It is given one more argument: "afresh" or "resume"."""
        self._command = command
        self._index = index
        self._hub = hub
        self._process: asyncio.subprocess.Process | None = None
        self._open_session = ""
        self._afresh = False
        self._started_over_at = time.monotonic()
        self._outdated_check: float | None = None  # the `checked_at` that an earlier indexer left; None until read
        hub.on_watch.append(self._on_watch)

    def progress(self) -> Progress:
        """Gives the progress. It counts as ready only once this launch has checked the index."""
        outdated = self._outdated_check
        progress = self._index.progress()
        is_current = outdated is not None and progress.checked_at != outdated
        return progress._replace(ready=progress.ready and is_current)

    def is_ready(self) -> bool:
        return self.progress().ready

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        def on_damage() -> None:
            loop.call_soon_threadsafe(self._start_over)

        self._index.on_damage = on_damage
        while True:
            exit_code = await self._run_process()
            if exit_code and not self._afresh:
                self._outdated_check = None
                raise Refusal("unavailable", f"The indexer’s process ended with code {exit_code}.")

    async def _run_process(self) -> int:
        if self._outdated_check is None:
            self._outdated_check = (await asyncio.to_thread(self._index.progress)).checked_at
        mode, self._afresh = "afresh" if self._afresh else "resume", False
        self._process = process = await asyncio.create_subprocess_exec(
            *self._command,
            mode,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **DETACHED,
        )
        try:
            _lower(process.pid, LOW_PRIORITY)
            self._name_open_session()
            while process.stdout and await process.stdout.read(4096):
                ready, done, total, _ = await asyncio.to_thread(self.progress)
                if total - done > LARGE_BACKLOG_DOCUMENTS:
                    _lower(process.pid, LOWEST_PRIORITY)
                self._hub.set_state("index", IndexStatus(ready=ready, done=done, total=total))
                self._hub.broadcast("indexed")
            return await process.wait()
        finally:
            self._process = None
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate(b"")

    def _start_over(self) -> None:
        if self._process and time.monotonic() > self._started_over_at + START_OVER_SECONDS:
            self._afresh, self._outdated_check, self._started_over_at = True, None, time.monotonic()
            with suppress(ProcessLookupError):
                self._process.kill()

    def _on_watch(self, tab: Tab) -> None:
        if tab.session_id:
            self._open_session = tab.session_id
            self._name_open_session()

    def _name_open_session(self) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(f"{self._open_session}\n".encode())


def _lower(process_id: int, priority: int) -> None:
    with suppress(psutil.Error):
        psutil.Process(process_id).nice(priority)
