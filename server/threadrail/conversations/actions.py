"""Everything else that can be done to a session."""

import asyncio
import time
from typing import Annotated

from msgspec import Meta

from threadrail.conversations.offers import Offers
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.requests import Words
from threadrail.conversations.service import UNDO_IS_STAGED
from threadrail.conversations.undoing import Undoing
from threadrail.domain.driver import CanArchive, CanCompact, CanFork, CanRename, unsupported
from threadrail.domain.errors import Refusal
from threadrail.domain.wire import Done, Identifier, MessageAddress, SessionAddress
from threadrail.history.histories import Histories
from threadrail.history.routes import SessionInfo
from threadrail.history.windows import anchor
from threadrail.http.endpoints import Endpoints
from threadrail.live.activity import Activity
from threadrail_shared.replies import Moved


class Rename(SessionAddress):
    title: Annotated[Words, Meta(max_length=500)]


class Archive(SessionAddress):
    archived: bool = True


class Compact(SessionAddress):
    final_undo: bool = False


class Fork(SessionAddress):
    message_id: Identifier | None = None


class Undo(MessageAddress):
    files: bool = True
    overwrite: bool = False
    state: Identifier | None = None  # of the plan that the page has shown


class Redo(SessionAddress):
    overwrite: bool = False
    state: Identifier | None = None


def action_endpoints(
    histories: Histories, activity: Activity, ownership: Ownership, offers: Offers, undoing: Undoing
) -> Endpoints:
    endpoints = Endpoints()

    def following(session_id: str, message_id: str) -> str | None:
        with histories.open(session_id) as log:
            return next((header.id for header in log.headers(anchor(log, message_id).position, limit=1)), None)

    @endpoints.post("/api/sessions/{sessionID}/rename")
    async def rename(request: Rename) -> Done:
        """Gives the session another title."""
        driver, session = await ownership.writable(request.session_id)
        if not isinstance(driver, CanRename):
            raise unsupported(driver, "rename a session")
        await driver.rename(session, " ".join(request.title.split()))
        return Done()

    @endpoints.post("/api/sessions/{sessionID}/archive")
    async def archive(request: Archive) -> Done:
        """Archives the session, or restores it."""
        driver, session = await ownership.writable(request.session_id)
        if not isinstance(driver, CanArchive):
            raise unsupported(driver, "archive a session")
        await driver.archive(session, request.archived)
        return Done()

    @endpoints.post("/api/sessions/{sessionID}/compact")
    async def compact(request: Compact) -> Done:
        """Has the model sum up the conversation, to free its context. A staged undo needs `finalUndo`."""
        driver, session = await ownership.writable(request.session_id)
        if not isinstance(driver, CanCompact):
            raise unsupported(driver, "compact a session")
        if session.undo and not request.final_undo:
            raise Refusal("conflict", UNDO_IS_STAGED)
        offer = await offers.recent_offer(driver, session.directory)
        if not offer.models:
            raise Refusal("conflict", offer.advice)
        sent_at = time.time()
        await driver.compact(session, session.model or offer.models[0].choice)
        activity.mark_prompted(session.id, sent_at)
        return Done()

    @endpoints.post("/api/sessions/{sessionID}/fork", status=201)
    async def fork(request: Fork) -> SessionInfo:
        """Copies the session, up to and including `messageID` if it is given."""
        driver, session = await ownership.writable(request.session_id)
        if not isinstance(driver, CanFork):
            raise unsupported(driver, "fork a session")
        before = None
        if request.message_id:
            before = await asyncio.to_thread(following, session.id, request.message_id)
        fork_id = await driver.fork(session, before or session.undo_message_id)
        return SessionInfo.of(await asyncio.to_thread(histories.session, fork_id))

    @endpoints.post("/api/sessions/{sessionID}/undo")
    async def undo(request: Undo) -> Moved:
        """Stages the undo of `messageID` and all after it, with their changes. Other work needs `overwrite`."""
        moved = await undoing.undo(
            request.session_id,
            request.message_id,
            files=request.files,
            overwrite=request.overwrite,
            state=request.state,
        )
        activity.announce()
        return moved

    @endpoints.post("/api/sessions/{sessionID}/redo")
    async def redo(request: Redo) -> Moved:
        """Clears a staged undo, and brings back its messages and their changes. Other work needs `overwrite`."""
        moved = await undoing.redo(request.session_id, overwrite=request.overwrite, state=request.state)
        activity.announce()
        return moved

    return endpoints
