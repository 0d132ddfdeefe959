"""What the composer and the inbox show."""

import asyncio
import os
from pathlib import Path
from typing import Literal

from threadrail.api import Endpoints
from threadrail.conversations.choices import Choices
from threadrail.conversations.outcomes import latest_outcome
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.requests import is_folder
from threadrail.history.catalog import Catalog
from threadrail.live.activity import Activity
from threadrail.model import ModelChoice, Queued, Session
from threadrail.opencode.discovery import resume_command
from threadrail.opencode.link import Link
from threadrail.opencode.storage.store import Store
from threadrail.render.templating import render
from threadrail.wire import Identifier, PathText, QueryText, SessionAddress, Wire, typed_path
from threadrail_web.core.words import fold

MAX_SUGGESTIONS = 12
RECALLED_PROMPTS = 50
LOOK_BACK_MESSAGES = 20


class Panel(Wire):
    problem: str | None  # why nothing can be sent
    busy: bool
    busy_descendants: int
    can_queue: bool
    agent: str | None
    model: ModelChoice | None
    context_tokens: int
    archived: bool
    descendants: int
    resume_command: str
    html: str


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


def control_endpoints(
    store: Store, catalog: Catalog, link: Link, activity: Activity, ownership: Ownership, choices: Choices
) -> Endpoints:
    endpoints = Endpoints()

    def read_tail(session_id: str) -> tuple[Session, list[Queued], bool, int, int]:
        with store.open(session_id) as log:
            recent = (log.message(header) for header in reversed(log.headers(limit=LOOK_BACK_MESSAGES, newest=True)))
            tokens = next((m.usage.tokens for m in recent if m.usage and m.usage.tokens), 0)
            return log.session, log.queued(), latest_outcome(log).ending == "interrupted", tokens, log.count_undone()

    @endpoints.get("/ui/s/{sessionID}/panel")
    async def panel(address: SessionAddress) -> Panel:
        session, queued, interrupted, tokens, undone = await asyncio.to_thread(read_tail, address.session_id)
        family = [each.id for each, _ in (await asyncio.to_thread(catalog.listing)).descendants(session.id)]
        agent, problem, busy = link.agent, link.problem, activity.is_busy(session.id)
        if agent and not problem:
            problem = await ownership.watch_only(agent, session)
        if not problem and not is_folder(session.directory):
            problem = "This session’s folder no longer exists, so it can only be read."
        files = await asyncio.to_thread(store.undone_files, session) if session.undo else []
        html = render(
            "panel.html",
            queued=queued,
            session=session,
            undone=undone,
            files=files,
            can_write=not problem,
            interrupted=interrupted and not busy,
        )
        return Panel(
            problem,
            busy,
            sum(map(activity.is_busy, family)),
            bool(agent and agent.can_queue),
            session.agent,
            session.model,
            tokens,
            session.archived,
            len(family),
            resume_command(session),
            html.strip(),
        )

    @endpoints.get("/ui/inbox")
    def inbox() -> list[InboxItem]:
        items = []
        for request in list(activity.requests.values()):
            listing = catalog.listing()
            title = listing.by_id[request.session_id].title if request.session_id in listing.by_id else "A session"
            lineage = [request.session_id, *(each.id for each in listing.ancestors(request.session_id))]
            items.append(InboxItem(request.id, lineage, title, render("request.html", request=request, title=title)))
        return items

    @endpoints.get("/ui/suggestions")
    async def suggestions(query: SuggestionQuery) -> list[Suggestion]:
        directory, typed = typed_path(query.directory), fold(query.q)
        if not is_folder(directory):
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
            Suggestion(
                f"@{name}",
                "file",
                {"type": "file", "mime": "text/plain", "url": Path(directory, name).as_uri(), "filename": name},
            )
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
