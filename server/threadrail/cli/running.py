"""Which server is running on a data folder: its lock, and the record that it keeps while it holds it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from threadrail.domain.credentials import Credentials
from threadrail.domain.errors import Refusal
from threadrail.domain.settings import Folders, write_private


class RunningServer(msgspec.Struct, frozen=True, kw_only=True):
    origin: str
    token: str
    launch_id: str
    places: dict[str, str]  # by source
    read_only: bool
    host: str
    port: int
    public_url: str | None
    opencode_url: str | None

    @property
    def credentials(self) -> Credentials:
        return Credentials(self.token, self.origin, self.launch_id)

    def require_places(self, places: Mapping[str, Path]) -> None:
        for source, place in places.items():
            actual = self.places.get(source)
            if actual is None:
                raise Refusal("conflict", f"The Threadrail at {self.origin} does not read {place}. Stop it first.")
            if Path(actual) != place.resolve():
                kind = "database" if source == "opencode" else "folder"
                raise Refusal(
                    "conflict",
                    f"The Threadrail at {self.origin} uses this data folder for another {kind}, {actual}. "
                    f"Stop it, or give each {kind} a --data-dir of its own.",
                )


def find_running(folders: Folders) -> RunningServer | None:
    """Finds the server that is running on these folders. A killed server leaves its record behind, but not its lock."""
    try:
        record = msgspec.json.decode(folders.server_record.read_bytes(), type=RunningServer)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    try:
        with FileLock(folders.lock, timeout=0):
            return None
    except Timeout:
        return record


@contextmanager
def recorded(folders: Folders, server: RunningServer) -> Iterator[None]:
    write_private(folders.server_record, msgspec.json.encode(server).decode())
    try:
        yield
    finally:
        folders.server_record.unlink(missing_ok=True)
