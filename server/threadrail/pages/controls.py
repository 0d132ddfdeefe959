"""What the composer and the inbox show."""

import asyncio
import os
from typing import Literal

from threadrail.api import Endpoints
from threadrail.conversations.choices import Choices
from threadrail.conversations.inbox import Inbox
from threadrail.conversations.requests import is_folder
from threadrail.history.catalog import Catalog, Listing
from threadrail.opencode.link import Link
from threadrail.opencode.storage.store import Store
from threadrail.render.templating import render
from threadrail.wire import Identifier, PathText, QueryText, Wire, typed_path
from threadrail_web.core.words import fold

MAX_SUGGESTIONS = 12
RECALLED_PROMPTS = 50


class InboxItem(Wire):
    id: str
    lineage: list[str]  # the asking session and its ancestors
    title: str
    html: str


class SuggestionQuery(Wire):
    kind: Literal["@", "/"]
    directory: PathText
    q: QueryText = ""


class Suggestion(Wire):
    text: str
    hint: str
    part: dict[str, str] | None = None


class FolderQuery(Wire):
    q: QueryText = ""


class RecallQuery(Wire):
    session_id: Identifier | None = None


def control_endpoints(store: Store, catalog: Catalog, link: Link, choices: Choices, inbox: Inbox) -> Endpoints:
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
            items.append(InboxItem(request.id, lineage, session.title if session else request.asker, html))
        return items

    @endpoints.post("/ui/suggestions")  # it starts OpenCode in the folder
    async def suggestions(query: SuggestionQuery) -> list[Suggestion]:
        directory, typed = await asyncio.to_thread(typed_path, query.directory), fold(query.q)
        if not await asyncio.to_thread(is_folder, directory):
            return []
        agent = await link.ready()
        if query.kind == "/":
            commands = sorted(await agent.commands(directory), key=lambda each: not fold(each.name).startswith(typed))
            return [Suggestion(f"/{each.name}", each.description) for each in commands if typed in fold(each.name)][
                :MAX_SUGGESTIONS
            ]
        helpers = [
            Suggestion(f"@{each.name}", "agent", {"type": "agent", "name": each.name})
            for each in (await choices.recent_offer(agent, directory)).agents
            if each.mode != "primary" and not each.hidden and fold(each.name).startswith(typed)
        ]
        files = [
            Suggestion(f"@{name}", "file", {"type": "file", "mime": "text/plain", "filename": name})
            for name in await agent.find_files(directory, query.q, MAX_SUGGESTIONS)
        ]
        return [*helpers, *files][:MAX_SUGGESTIONS]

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
        return [Suggestion(path, "") for path in dict.fromkeys(found)][:MAX_SUGGESTIONS]

    @endpoints.get("/ui/recall")
    def recall(query: RecallQuery) -> list[str]:
        """Earlier prompts, newest first: the session's, or else the first of each recent session."""
        recent = (each.id for each in catalog.listing().newest_first if not each.parent_id)
        texts = []
        for _, session_id in zip(
            range(RECALLED_PROMPTS), [query.session_id] if query.session_id else recent, strict=False
        ):
            with store.open(session_id) as log:
                headers = log.prompts(limit=RECALLED_PROMPTS, newest=True) if query.session_id else log.prompts(limit=1)
                texts += [log.message(header).text for header in reversed(headers)]
        return list(dict.fromkeys(filter(None, texts)))

    return endpoints
