"""Draws Mermaid diagrams. The library cannot be interrupted, so it runs in a process that can be ended."""

import atexit
import base64
import json
import re
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

MAX_SOURCE_CHARS = 20_000
MAX_SVG_CHARS = 1_000_000
DRAWING_SECONDS = 3
IDLE_SECONDS = 30  # the process holds about 40 MB

_SIZE = re.compile(r'viewBox="\S+ \S+ ([\d.]+) ([\d.]+)"')


class Picture(NamedTuple):
    url: str
    width: int
    height: int


class _Worker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._idle = threading.Timer(0, self.stop)
        atexit.register(self.stop)

    def svg(self, source: str) -> str:
        """Gives nothing for a diagram that is wrong or takes too long."""
        with self._lock:
            self._idle.cancel()
            self._idle = _after(IDLE_SECONDS, self.stop)
            with suppress(OSError, ValueError):
                return self._ask(source)
            self._end_process()
            return ""

    def stop(self) -> None:
        with self._lock:
            self._end_process()

    def _ask(self, source: str) -> str:
        if self._process is None:
            command = [sys.executable, "-P", "-m", __name__]
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        assert self._process.stdin
        assert self._process.stdout
        deadline = _after(DRAWING_SECONDS, self._process.kill)
        try:
            self._process.stdin.write(f"{json.dumps(source)}\n".encode())
            self._process.stdin.flush()
            return str(json.loads(self._process.stdout.readline()))
        finally:
            deadline.cancel()

    def _end_process(self) -> None:
        if self._process:
            with suppress(OSError), self._process as process:
                process.kill()
        self._process = None


def _after(seconds: float, call: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, call)
    timer.daemon = True
    timer.start()
    return timer


_worker = _Worker()


@lru_cache(maxsize=32)
def picture(source: str) -> Picture | None:
    """Draws a diagram for an `<img>`, in which no script runs and nothing is fetched."""
    svg = _worker.svg(source) if len(source) <= MAX_SOURCE_CHARS else ""
    size = _SIZE.search(svg)
    if size is None or len(svg) > MAX_SVG_CHARS:
        return None
    url = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    return Picture(url, round(float(size[1])), round(float(size[2])))


def _serve() -> None:
    import mmdr

    for line in sys.stdin:
        svg = ""
        with suppress(ValueError):
            svg = mmdr.render(json.loads(line)).svg()
        print(json.dumps(svg), flush=True)


if __name__ == "__main__":
    _serve()
