"""Hears from the system which transcripts change, so that nothing polls thousands of files."""

import logging
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from threadrail.sources.transcripts.summaries import SUFFIX

STEP_MS = 25
GATHER_MS = 100
QUIET_MS = 1000
POLL_SECONDS = 2  # where the system cannot tell us, and for a folder that is not there yet

logging.getLogger("watchfiles").setLevel(logging.WARNING)


class Watch:
    def __init__(self, roots: Sequence[str], on_change: Callable[[set[str] | None], None]) -> None:
        """`on_change` is called in the watch's thread, with the paths of transcripts, or with None for any of them."""
        self.stopped = threading.Event()
        self._roots = roots
        self._on_change = on_change
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self.stopped.set()
        self._thread.join()

    def _present(self) -> dict[str, int]:
        return {root: Path(root).stat().st_ino for root in self._roots if Path(root).is_dir()}

    def _run(self) -> None:
        while not self.stopped.is_set():
            self._on_change(None)
            try:
                self._listen()
            except (OSError, RuntimeError):  # no folder yet, or the system's limit on watches
                self.stopped.wait(POLL_SECONDS)

    def _listen(self) -> None:
        """Returns when a root has come or gone."""
        import watchfiles

        present = self._present()
        if not present:
            raise FileNotFoundError
        # The system names files by their real paths.
        spellings = {str(Path(root).resolve()): root for root in present}
        batches = watchfiles.watch(
            *spellings,
            watch_filter=None,
            step=STEP_MS,
            debounce=GATHER_MS,
            rust_timeout=QUIET_MS,
            yield_on_timeout=True,
            stop_event=self.stopped,
            ignore_permission_denied=True,
        )
        for number, batch in enumerate(batches):
            paths = {_respelt(path, spellings) for _, path in batch}
            # A folder can come or go with its files, and a file can change before the watch has begun.
            if number == 0 or any(not Path(path).suffix or Path(path).is_dir() for path in paths):
                self._on_change(None)
            elif paths:
                self._on_change({path for path in paths if path.endswith(SUFFIX)})
            if self._present() != present:
                return


def _respelt(path: str, spellings: dict[str, str]) -> str:
    return next((root + path.removeprefix(real) for real, root in spellings.items() if path.startswith(real)), path)
