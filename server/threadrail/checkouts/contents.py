"""Keeps the contents that files had before and after a change, so that the user's `git gc` cannot take them."""

import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

KEPT_SECONDS = 30 * 86400
MAX_TOTAL_BYTES = 2 << 30


class Contents:
    """One compressed file for each, named by git's ID for it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, contents: Mapping[str, bytes]) -> None:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        for blob, content in contents.items():
            draft = self._folder / f"{blob}.new"
            draft.write_bytes(zlib.compress(content, 1))
            draft.replace(self._folder / blob)

    def get(self, blob: str) -> bytes | None:
        with suppress(FileNotFoundError, zlib.error):
            return zlib.decompress((self._folder / blob).read_bytes())
        return None

    def prune(self) -> None:
        """Drops the oldest, down to the bounds."""
        statuses = {path: path.stat() for path in self._folder.glob("*") if not path.suffix}
        room, oldest = MAX_TOTAL_BYTES, time.time() - KEPT_SECONDS
        for path in sorted(statuses, key=lambda path: -statuses[path].st_mtime):
            room -= statuses[path].st_size
            if room < 0 or statuses[path].st_mtime < oldest:
                path.unlink()
