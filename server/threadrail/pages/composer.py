"""What the composer and the inbox show."""

import asyncio
import os
from typing import Literal

from threadrail.conversations.inbox import Inbox
from threadrail.conversations.offers import Offers
from threadrail.conversations.requests import is_folder
from threadrail.conversations.service import CLIENT_KEY, Conversations
from threadrail.domain.driver import CanRunCommands, Driver
from threadrail.domain.prompts import Offer
from threadrail.domain.wire import Identifier, PathText, QueryText, Wire, typed_path
from threadrail.history.catalog import Catalog, Listing
from threadrail.history.histories import Histories
from threadrail.http.endpoints import Endpoints
from threadrail.live.connections import Connections
from threadrail.render.templating import render
from threadrail_shared.replies import CalledOff, InboxItem, Suggestion
from threadrail_shared.words import fold

MAX_SUGGESTIONS = 12
RECALLED_PROMPTS = 50


class SuggestionQuery(Wire):
    kind: Literal["@", "/"]
    directory: PathText
    source: Identifier | None = None
    q: QueryText = ""


class Attempt(Wire):
    message_id: Identifier


class FolderQuery(Wire):
    q: QueryText = ""


class RecallQuery(Wire):
    session_id: Identifier | None = None


def composer_endpoints(
    histories: Histories,
    catalog: Catalog,
    connections: Connections,
    offers: Offers,
    inbox: Inbox,
    conversations: Conversations,
) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/ui/inbox")
    async def list_inbox() -> list[InboxItem]:
        waiting = await inbox.waiting()
        listing = await asyncio.to_thread(catalog.listing) if waiting else Listing([], {})
        items = []
        for request, call in waiting:
            session = listing.by_id.get(request.session_id)
            lineage = [request.session_id, *(each.id for each in listing.ancestors(request.session_id))]
            html = await asyncio.to_thread(render, "request.html", request=request, call=call, session=session)
            title, program = session.title if session else request.asker, histories.of(request.session_id).label
            items.append(InboxItem(id=request.id, lineage=lineage, title=title, program=program, html=html))
        return items

    @endpoints.post("/ui/call-off")
    async def call_off(attempt: Attempt) -> CalledOff:
        operation = await conversations.call_off(CLIENT_KEY.format(attempt.message_id))
        return CalledOff(arrivedIn=operation.session_id if operation else None)

    @endpoints.post("/ui/suggestions")  # it starts the program in the folder
    async def suggestions(query: SuggestionQuery) -> list[Suggestion]:
        directory = await asyncio.to_thread(typed_path, query.directory)
        if not await asyncio.to_thread(is_folder, directory):
            return []
        driver = await connections.named(query.source).ready()
        if query.kind == "/":
            found = await _commands(driver, directory, fold(query.q))
        else:
            found = _subagents(await offers.recent_offer(driver, directory), fold(query.q))
            for name in await driver.find_files(directory, query.q, MAX_SUGGESTIONS):
                part = {"type": "file", "mime": "text/plain", "filename": name}
                found.append(Suggestion(text=f"@{name}", hint="file", part=part))
        return found[:MAX_SUGGESTIONS]

    @endpoints.get("/ui/folders")
    def folders(query: FolderQuery) -> list[Suggestion]:
        """Folders that sessions have used, then those that complete the typed path."""
        typed = typed_path(query.q) if query.q.strip() else ""
        used = dict.fromkeys(each.directory for each in catalog.listing().newest_first if not each.parent_id)
        found = [path for path in used if fold(typed) in fold(path) and is_folder(path)][: MAX_SUGGESTIONS // 2]
        parent, start = (typed, "") if query.q.endswith(("/", os.sep)) else os.path.split(typed)
        if is_folder(parent) and os.access(parent, os.R_OK):
            inside = (each for each in os.scandir(parent) if each.is_dir() and fold(each.name).startswith(fold(start)))
            found += sorted(each.path for each in inside if start or not each.name.startswith("."))
        return [Suggestion(text=path, hint="", part=None) for path in dict.fromkeys(found)][:MAX_SUGGESTIONS]

    @endpoints.get("/ui/recall")
    def recall(query: RecallQuery) -> list[str]:
        """Earlier prompts, newest first: the session's, or else the first of each recent session."""
        if query.session_id:
            with histories.open(query.session_id) as log:
                headers = log.prompts(limit=RECALLED_PROMPTS, newest=True)
                texts = [log.message(header).text for header in reversed(headers)]
        else:
            texts = []
            roots = [each for each in catalog.listing().newest_first if not each.parent_id]
            for session in roots[:RECALLED_PROMPTS]:
                with histories.open(session.id) as log:
                    texts += [log.message(header).text for header in log.prompts(limit=1)]
        return list(dict.fromkeys(filter(None, texts)))

    return endpoints


async def _commands(driver: Driver, directory: str, typed: str) -> list[Suggestion]:
    """Lists the commands whose names hold what was typed, those that begin with it first."""
    if not isinstance(driver, CanRunCommands):
        return []
    matching = [each for each in await driver.commands(directory) if typed in fold(each.name)]
    matching.sort(key=lambda each: not fold(each.name).startswith(typed))
    return [Suggestion(text=f"/{each.name}", hint=each.description, part=None) for each in matching]


def _subagents(offer: Offer, typed: str) -> list[Suggestion]:
    return [
        Suggestion(text=f"@{each.name}", hint="agent", part={"type": "agent", "name": each.name})
        for each in offer.agents
        if each.mode != "primary" and not each.hidden and fold(each.name).startswith(typed)
    ]
