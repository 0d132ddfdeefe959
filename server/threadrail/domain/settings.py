"""What was asked for on the command line, and where Threadrail's own files are."""

import hashlib
import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from threadrail.domain.credentials import Credentials
from threadrail.domain.driver import ToolServer

READ_ONLY = "Threadrail was started with --read-only."
APP_NAME = "threadrail"
DEMO_FOLDER = "ledgerline"


@dataclass(frozen=True)
class Folders:
    """Where Threadrail keeps its files for some sessions. Only their owner can enter them."""

    data: Path
    cache: Path

    @classmethod
    def of(cls, place: Path, data_dir: Path | None, others: Sequence[Path] = ()) -> "Folders":
        """The data belongs to one place, which is usually OpenCode's database. The cache is also for the `others`."""
        if data_dir:
            return cls(data_dir.absolute(), data_dir.absolute())
        data, cache = platformdirs.user_data_path(APP_NAME, False), platformdirs.user_cache_path(APP_NAME, False)
        return cls(data / _key([place]), cache / _key([place, *others]))

    def create(self) -> None:
        for folder in (self.data, self.cache):
            folder.mkdir(0o700, parents=True, exist_ok=True)

    @property
    def state(self) -> Path:
        return self.data / "state.db"

    @property
    def index(self) -> Path:
        return self.cache / "index.db"

    @property
    def index_lock(self) -> Path:
        return self.cache / "index.lock"

    @property
    def worktrees(self) -> Path:
        return self.data / "worktrees"

    @property
    def bin(self) -> Path:
        return self.data / "bin"

    @property
    def contents(self) -> Path:
        return self.data / "contents"

    @property
    def snapshots(self) -> Path:
        return self.cache / "snapshots"

    @property
    def lock(self) -> Path:
        return self.data / "server.lock"

    @property
    def server_record(self) -> Path:
        return self.data / "server.json"

    def token(self) -> str:
        """Gives the access token. It is made once and kept, so that a browser stays signed in."""
        path = self.data / "token"
        if not path.exists() or not path.read_text().strip():
            write_private(path, secrets.token_urlsafe(32))
        return path.read_text().strip()


def _key(places: Sequence[Path]) -> str:
    return hashlib.sha256(b"\0".join(os.fsencode(place.resolve()) for place in places)).hexdigest()[:16]


def write_private(path: Path, text: str) -> None:
    """Writes a file whole or not at all, for its owner's eyes alone."""
    draft = path.with_name(f"{path.name}.new")
    draft.touch(0o600)
    draft.write_text(text, "utf-8")
    draft.replace(path)


@dataclass(frozen=True, kw_only=True, repr=False)
class Settings:
    database: Path | None  # OpenCode's
    folders: Folders
    credentials: Credentials
    host: str = "127.0.0.1"
    public_url: str | None = None
    read_only: bool = False
    opencode_url: str | None = None
    demo_home: Path | None = None
    discovered: bool = False  # the database is OpenCode's own, found by its rules
    warnings: Sequence[str] = ()  # for the start page

    @property
    def tool_server(self) -> ToolServer:
        return ToolServer(f"{self.credentials.origin}/mcp", self.credentials.agent_token)
