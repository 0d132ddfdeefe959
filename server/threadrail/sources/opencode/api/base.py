"""What the drivers of both generations share."""

import secrets
import time
from typing import ClassVar

from threadrail.domain.driver import (
    CanArchive,
    CanCompact,
    CanDelete,
    CanFork,
    CanRename,
    CanRunCommands,
    CanUndo,
    Driver,
)
from threadrail.domain.model import Session
from threadrail.sources.opencode import LABEL
from threadrail.sources.opencode.api.client import Client, Json

NO_MODELS = "OpenCode has no provider to talk to. Run “opencode auth login” in a terminal."
_TIME_MASK = (1 << 48) - 1


class OpenCodeDriver(Driver, CanRunCommands, CanFork, CanUndo, CanCompact, CanRename, CanArchive, CanDelete):
    label = LABEL
    _layout: ClassVar[str]  # of the sessions that it writes

    def __init__(self, client: Client, about: Json) -> None:
        """`about` is what the server says of itself."""
        self.name = f"{LABEL} {about['version']}"
        self.process_id: int | None = about.get("pid")
        self._client = client

    def cannot_write(self, session: Session) -> str | None:
        if session.layout == self._layout:
            return None
        return f"This session is kept in tables that {self.name} does not write, so it can only be watched."

    def new_session_id(self) -> str:
        return f"ses_{~_time_field() & _TIME_MASK:012x}{secrets.token_hex(7)}"

    def new_message_id(self) -> str:
        return f"msg_{_time_field() & _TIME_MASK:012x}{secrets.token_hex(7)}"

    async def aclose(self) -> None:
        await self._client.close()


def _time_field() -> int:
    """Gives an ID's time field in OpenCode's own form, since older releases order by it."""
    return (time.time_ns() // 1_000_000) << 12
