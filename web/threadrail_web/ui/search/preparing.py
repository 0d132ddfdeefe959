"""Has the server read the open session while the reader is still, so that the first find is as quick as the others."""

import asyncio
import time

import js

from threadrail_web.core.open_session import OpenSession
from threadrail_web.ui.browser import client, dom
from threadrail_web.ui.rail.overview import Overview

ENTRIES = range(3000, 20_000)  # a shorter session is read between Ctrl+F and the first key, a longer one when asked
STILL_SECONDS = 1
FRESH_SECONDS = 300


def prepare_for_finding(session: OpenSession, overview: Overview) -> None:
    preparing, prepared_at = dom.Latest(), dict[str, float]()

    async def prepare(session_id: str) -> None:
        await asyncio.sleep(STILL_SECONDS)
        if not js.document.hidden:
            await client.attempt(client.act("/ui/find", {"sessionID": session_id, "q": ""}))
            prepared_at[session_id] = time.monotonic()

    def start_over() -> None:
        """Gives way to whatever the reader does. The server keeps what it has read so far."""
        preparing.cancel()
        if session.id and len(overview.outline) in ENTRIES:
            age = time.monotonic() - prepared_at.get(session.id, -FRESH_SECONDS)
            if age >= FRESH_SECONDS:
                preparing.run(prepare(session.id))

    session.on_move.append(start_over)
    overview.on_change.append(start_over)
    dom.listen(js.document, "pointerdown", lambda _: start_over(), passive=True)
