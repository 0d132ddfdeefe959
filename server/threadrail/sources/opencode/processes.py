"""What the operating system knows of OpenCode's processes."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

LOOPBACK = ("127.0.0.1", "localhost", "::1")
LISTS_ALL_OPEN_FILES = not psutil.WINDOWS


def _opencodes() -> Iterator[psutil.Process]:
    return (each for each in psutil.process_iter(["name"]) if "opencode" in (each.info["name"] or "").lower())


def _holds(process: psutil.Process, database: Path) -> bool:
    for file in process.open_files():
        with suppress(OSError):
            if database.samefile(file.path):
                return True
    return False


def server_process(url: str, claimed_id: int | None) -> psutil.Process | None:
    """The OpenCode behind a URL, if it is on this machine and this user may inspect it."""
    address = urlsplit(url)
    for process in _opencodes() if address.hostname in LOOPBACK else ():
        with suppress(psutil.Error):
            ports = {each.laddr.port for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN}
            if address.port in ports or (ports and process.pid == claimed_id):
                return process
    return None


def has_open(process: psutil.Process, database: Path) -> bool:
    with suppress(psutil.Error):
        return _holds(process, database)
    return False


def another_could_be_running(database: Path, since_ms: int, own: psutil.Process | None) -> bool:
    """Whether an OpenCode other than `own` has the database open, and was already there at that time."""
    for process in _opencodes():
        with suppress(psutil.Error):
            if process != own and process.create_time() * 1000 <= since_ms + 1000 and _holds(process, database):
                return True
    return False
