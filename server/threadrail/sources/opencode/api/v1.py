"""OpenCode 1.x, through its classic engine."""

import asyncio
import os
import time
from collections.abc import AsyncGenerator, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from threadrail.domain.driver import TOOL_SERVER_NAME, ToolServer
from threadrail.domain.errors import UpstreamError
from threadrail.domain.events import Decision, Event, LiveState, UserRequest
from threadrail.domain.model import Attachment, ModelChoice, Retry, Session
from threadrail.domain.prompts import (
    AgentOffer,
    Mention,
    ModelOffer,
    NewSession,
    Offer,
    OfferedCommand,
    Prompt,
    Rule,
    ShellCommand,
    SlashCommand,
)
from threadrail.sources.opencode.api import events_v1
from threadrail.sources.opencode.api.base import NO_MODELS, OpenCodeDriver
from threadrail.sources.opencode.api.client import Json, given
from threadrail.sources.opencode.api.plugin import PLUGIN_FILE, plugin_connection
from threadrail.sources.opencode.storage.decoding import REPORT_KEY
from threadrail.sources.opencode.storage.sessions import V1
from threadrail_shared.places import segment

MARKER_KEY = "threadrailOperation"
MAX_DIRECTORIES_ASKED = 12  # asking about a directory starts its services
INTERRUPTED = 499
RECENT_MS = 24 * 3600 * 1000


class DriverV1(OpenCodeDriver):
    can_undo_within_turn = False
    settle_seconds = 5.0  # it answers a prompt before it stores it, and stores a repeated one again
    _layout = V1

    def cannot_work_in(self, directory: str) -> str | None:
        # It decodes a session's stored folder as if it were part of a URL, on every request about the session.
        if unquote(directory) == directory:
            return None
        return f"{self.name} would work in {unquote(directory)} instead. Rename the folder, or use OpenCode 2.x."

    async def events(self) -> AsyncGenerator[Event, None]:
        async for raw in self._client.events("/global/event"):
            for event in events_v1.translate(raw):
                yield event

    async def live_state(self, recent: Sequence[Session]) -> LiveState:
        since = time.time() * 1000 - RECENT_MS
        directories = dict.fromkeys(session.directory for session in recent if session.updated > since)
        busy: set[str] = set()
        requests = []
        retrying: dict[str, Retry] = {}
        existing = await asyncio.to_thread(lambda: list(filter(os.path.isdir, directories)))
        for directory in existing[:MAX_DIRECTORIES_ASKED]:
            running = await self._in(directory, "GET", "/session/status")
            if running:
                busy |= running.keys()
                retrying |= {key: events_v1.retry(each) for key, each in running.items() if each["type"] == "retry"}
                requests += [
                    events_v1.permission(each, directory) for each in await self._in(directory, "GET", "/permission")
                ]
                requests += [
                    events_v1.questions(each, directory) for each in await self._in(directory, "GET", "/question")
                ]
        # A request stays listed after its run was stopped.
        return LiveState(busy, [request for request in requests if request.session_id in busy], retrying)

    async def offer(self, directory: str) -> Offer:
        catalogue = await self._in(directory, "GET", "/config/providers")
        configured = (await self._in(directory, "GET", "/config")).get("model")
        models = [
            ModelOffer(
                ModelChoice(provider["id"], key),
                each["name"],
                list(each.get("variants", ())),
                each["limit"]["context"],
                [kind for kind, supported in each["capabilities"]["input"].items() if supported],
            )
            for provider in catalogue["providers"]
            for key, each in provider["models"].items()
        ]
        models.sort(
            key=lambda m: (str(m.choice) != configured, catalogue["default"].get(m.choice.provider) != m.choice.model)
        )
        agents = [
            AgentOffer(
                each["name"], each.get("description") or "", each["mode"], bool(each.get("hidden")), _rules(each)
            )
            for each in await self._in(directory, "GET", "/agent")
        ]
        return Offer(models, agents, NO_MODELS)

    async def commands(self, directory: str) -> list[OfferedCommand]:
        return [
            OfferedCommand(each["name"], each.get("description") or "")
            for each in await self._in(directory, "GET", "/command")
        ]

    async def find_files(self, directory: str, query: str, limit: int) -> list[str]:
        return list(
            await self._in(directory, "GET", "/find/file", params={"query": query, "type": "file", "limit": limit})
        )

    async def provide_tools(self, directory: str, tools: ToolServer, *, renew: bool) -> bool:
        server = (await self._in(directory, "GET", "/mcp")).get(TOOL_SERVER_NAME)
        if server is None:  # only the plugin adds it, since without the plugin a model could name any caller
            return False
        if server["status"] != "connected" or renew:
            body = {"name": TOOL_SERVER_NAME, "config": plugin_connection(tools)}
            if not await self._has_plugin(directory):
                return False
            server = (await self._in(directory, "POST", "/mcp", body))[TOOL_SERVER_NAME]
        return bool(server["status"] == "connected")

    async def _has_plugin(self, directory: str) -> bool:
        """Tells whether our plugin is loaded. An entry that the user wrote by hand must not be given its standing."""
        return any(PLUGIN_FILE in str(each) for each in (await self._in(directory, "GET", "/config")).get("plugin", ()))

    async def create(self, wanted_id: str, new: NewSession, prompt: Prompt) -> str:
        details = given(title=new.title, metadata=new.metadata, permission=_stored(new.rules) or None)
        if new.parent_id:  # a child's ID cannot be chosen, so it carries a marker instead
            marked = {"parentID": new.parent_id, "metadata": (new.metadata or {}) | {MARKER_KEY: wanted_id}}
            return str((await self._in(new.directory, "POST", "/session", details | marked))["id"])
        await self._in(
            new.directory, "POST", "/api/session", {"id": wanted_id, "location": {"directory": new.directory}}
        )
        if details:
            await self._in(new.directory, "PATCH", f"/session/{wanted_id}", details)
        return wanted_id

    async def find_created(self, wanted_id: str, new: NewSession) -> str | None:
        if new.parent_id is None:
            return None
        children = await self._in(new.directory, "GET", f"/session/{segment(new.parent_id)}/children")
        marked = [child for child in children if (child.get("metadata") or {}).get(MARKER_KEY) == wanted_id]
        return str(min(marked, key=lambda child: child["time"]["created"])["id"]) if marked else None

    async def prompt(self, session: Session, message_id: str, prompt: Prompt) -> None:
        # Fixed part IDs make a repeated prompt overwrite itself. They also set the order.
        parts = [{"id": f"prt_{message_id[4:]}{n:04}"} | _part(part, prompt) for n, part in enumerate(prompt.parts)]
        body = {"messageID": message_id} | _choices(session, prompt)
        match prompt.command:
            case ShellCommand(line):
                body = {"agent": "build"} | body | {"command": line}
                await self._client.begin(self._on(session, "POST", "/shell", body, timeout=None))
            case SlashCommand(name, arguments):
                model = prompt.model or session.model
                files = [_part(part, prompt) for part in prompt.parts if isinstance(part, Attachment)]
                body |= given(command=name, arguments=arguments, model=model and str(model), parts=files)
                await self._client.begin(self._on(session, "POST", "/command", body, timeout=None))
            case None:
                await self._on(session, "POST", "/prompt_async", body | {"parts": parts, "noReply": not prompt.wakes})

    async def session_rules(self, session: Session) -> list[Rule]:
        return _rules(await self._on(session, "GET"))

    async def set_session_rules(self, session: Session, rules: Sequence[Rule]) -> None:
        await self._on(session, "PATCH", body={"permission": _stored(rules)})  # it appends them, and the last wins

    async def stop(self, session: Session, command_ids: Sequence[str]) -> None:
        await self._on(session, "POST", "/abort")  # a command is a run here

    async def decide(self, request: UserRequest, decision: Decision, message: str | None) -> None:
        await self._in(
            request.directory,
            "POST",
            f"/permission/{segment(request.id)}/reply",
            given(reply=decision, message=message),
        )

    async def answer(self, request: UserRequest, answers: Sequence[Sequence[str]] | None) -> None:
        verb = "reject" if answers is None else "reply"
        await self._in(request.directory, "POST", f"/question/{segment(request.id)}/{verb}", given(answers=answers))

    async def rename(self, session: Session, title: str) -> None:
        await self._on(session, "PATCH", body={"title": title})

    async def archive(self, session: Session, archived: bool) -> None:
        await self._on(session, "PATCH", body={"time": {"archived": int(time.time() * 1000) if archived else 0}})

    async def delete(self, session_id: str) -> None:
        await self._client.call("DELETE", f"/session/{segment(session_id)}")

    async def compact(self, session: Session, model: ModelChoice) -> None:
        await self._client.begin(self._on(session, "POST", "/summarize", _model(model), timeout=None))

    async def fork(self, session: Session, before: str | None) -> str:
        return str((await self._on(session, "POST", "/fork", given(messageID=before)))["id"])

    async def undo(self, session: Session, message_id: str) -> None:
        await self._on(session, "POST", "/revert", {"messageID": message_id})

    async def redo(self, session: Session) -> None:
        await self._on(session, "POST", "/unrevert")

    async def _in(self, directory: str, method: str, path: str, body: Json | None = None, **options: Any) -> Any:
        call = partial(self._client.call, headers={"x-opencode-directory": quote(directory)})
        try:
            return await call(method, path, body, **options)
        except UpstreamError as error:
            # If a client dies while a directory's services start, they stay interrupted until they are disposed of.
            if error.status != INTERRUPTED or await call("GET", "/session/status"):
                raise
            await call("POST", "/instance/dispose")
            if method != "GET":
                raise
        return await call(method, path, body, **options)

    async def _on(
        self, session: Session, method: str, route: str = "", body: Json | None = None, **options: Any
    ) -> Any:
        return await self._in(
            session.directory, method, f"/session/{segment(session.stored_id)}{route}", body, **options
        )


def _model(choice: ModelChoice) -> Json:
    return {"providerID": choice.provider, "modelID": choice.model}


def _choices(session: Session, prompt: Prompt) -> Json:
    """Names the agent, model and variant, which would otherwise fall back to their defaults."""
    model = prompt.model or session.model
    return given(agent=prompt.agent or session.agent, model=model and _model(model), variant=model and model.variant)


def _part(part: str | Attachment | Mention, prompt: Prompt) -> Json:
    if isinstance(part, Attachment):
        return given(type="file", mime=part.mime, url=part.url, filename=part.name or None)
    if isinstance(part, Mention):
        return {"type": "agent", "name": part.agent}
    if prompt.report:
        return {"type": "text", "text": part, "synthetic": True, "metadata": {REPORT_KEY: prompt.report}}
    return {"type": "text", "text": part}


def _rules(owner: Json) -> list[Rule]:
    return [Rule(each["permission"], each["pattern"], each["action"]) for each in owner.get("permission") or ()]


def _stored(rules: Sequence[Rule]) -> list[Json]:
    return [{"permission": rule.action, "pattern": rule.resource, "action": rule.effect} for rule in rules]
