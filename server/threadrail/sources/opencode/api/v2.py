"""OpenCode 2.x."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from threadrail.domain.driver import TOOL_SERVER_NAME, CanQueue, ToolServer
from threadrail.domain.errors import Refusal
from threadrail.domain.events import Decision, Event, LiveState, Question, UserRequest
from threadrail.domain.model import Attachment, ModelChoice, Session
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
from threadrail.sources.opencode.api import events_v2
from threadrail.sources.opencode.api.base import NO_MODELS, OpenCodeDriver
from threadrail.sources.opencode.api.client import Json, given
from threadrail.sources.opencode.api.stream_v2 import EventStream
from threadrail.sources.opencode.storage.decoding import REPORT_KEY
from threadrail.sources.opencode.storage.sessions import V2
from threadrail_shared.places import segment

TOOLS_SETTLE_SECONDS = 0.3  # a server shows as connected a moment before models get its tools
TOOLS_POLLS = 100


class DriverV2(OpenCodeDriver, CanQueue):
    can_undo_within_turn = True
    settle_seconds = 0.0  # it recognises an ID that it has seen
    _layout = V2

    def cannot_work_in(self, directory: str) -> str | None:
        return None

    def events(self) -> AsyncGenerator[Event, None]:
        return EventStream(self._client).events()

    async def live_state(self, recent: Sequence[Session]) -> LiveState:
        busy, requests = set(await self._call("GET", "/api/session/active")), []
        running_in = {session.directory: session.id for session in reversed(recent) if session.id in busy}
        for directory, session_id in running_in.items():
            for each in await self._in(directory, "GET", "/api/permission/request"):
                requests.append(events_v2.permission(each, directory))
            for each in await self._in(directory, "GET", "/api/form"):
                request = events_v2.form(each, directory)
                requests.append(replace(request, session_id=session_id) if request.asker else request)
        commands: dict[str, str] = {}
        for location in await self._call("GET", "/api/debug/location"):  # asking about another would start it
            commands |= await self._user_commands(location["directory"])
        return LiveState(busy, requests, commands=commands)

    async def _user_commands(self, directory: str) -> dict[str, str]:
        shells = await self._in(directory, "GET", "/api/shell")
        own = [shell for shell in shells if shell["metadata"].keys() == {"sessionID", "background"}]
        return {shell["id"]: shell["metadata"]["sessionID"] for shell in own}

    async def offer(self, directory: str) -> Offer:
        models = await self._in(directory, "GET", "/api/model")  # waits until the directory's services have started
        agents, default = await asyncio.gather(
            *(self._in(directory, "GET", f"/api/{each}") for each in ("agent", "model/default"))
        )
        usable = [each for each in models if each.get("enabled", True) and each.get("type", "chat") == "chat"]
        usable.sort(
            key=lambda each: not default or (each["providerID"], each["id"]) != (default["providerID"], default["id"])
        )
        return Offer(
            [
                ModelOffer(
                    ModelChoice(m["providerID"], m["id"]),
                    m["name"],
                    [v["id"] for v in m["variants"]],
                    m["limit"]["context"],
                    m["capabilities"]["input"],
                )
                for m in usable
            ],
            [AgentOffer(a["id"], a.get("description", ""), a["mode"], a["hidden"], _rules(a)) for a in agents],
            NO_MODELS,
        )

    async def commands(self, directory: str) -> list[OfferedCommand]:
        listed = [*await self._in(directory, "GET", "/api/command"), *await self._in(directory, "GET", "/api/skill")]
        return [OfferedCommand(each.get("id", each["name"]), each.get("description", "")) for each in listed]

    async def find_files(self, directory: str, query: str, limit: int) -> list[str]:
        return [
            each["path"]
            for each in await self._in(directory, "GET", "/api/fs/find", query=query, type="file", limit=limit)
        ]

    async def provide_tools(self, directory: str, tools: ToolServer, *, renew: bool) -> bool:
        async def status() -> str:
            servers = await self._in(directory, "GET", "/api/mcp")
            return next((each["status"]["status"] for each in servers if each["name"] == TOOL_SERVER_NAME), "pending")

        if not renew and await status() == "connected":
            return True
        config = {"type": "remote", "url": tools.url, "oauth": False, "codemode": False}
        headers = {"authorization": f"Bearer {tools.token}"}
        path = f"/api/experimental/mcp/{TOOL_SERVER_NAME}"
        await self._in(directory, "PUT", path, {"config": config | {"headers": headers}})
        if await status() == "failed":
            await self._in(directory, "POST", f"{path}/connect")
        for _ in range(TOOLS_POLLS):
            found = await status()
            if found != "pending":
                break
            await asyncio.sleep(0.05)
        await asyncio.sleep(TOOLS_SETTLE_SECONDS)
        return found == "connected"

    async def create(self, wanted_id: str, new: NewSession, prompt: Prompt) -> str:
        body = given(
            id=wanted_id,
            title=new.title,
            parentID=new.parent_id,
            metadata=new.metadata,
            location={"directory": new.directory},
            permissions=[rule._asdict() for rule in new.rules] or None,
            agent=prompt.agent,
            model=prompt.model and _model(prompt.model),
        )
        await self._call("POST", "/api/session", body)
        return wanted_id

    async def find_created(self, wanted_id: str, new: NewSession) -> str | None:
        return None

    async def prompt(self, session: Session, message_id: str, prompt: Prompt) -> None:
        if session.undo:
            await self._commit_undo(session)
        # A prompt has no model or agent of its own, and each switch leaves a row in the transcript.
        if prompt.agent and prompt.agent != (session.agent or await self._default_agent(session.directory)):
            await self._on(session, "POST", "/agent", {"agent": prompt.agent})
        if prompt.model and prompt.model != session.model:
            await self._on(session, "POST", "/model", {"model": _model(prompt.model)})
        text = "\n\n".join(part for part in prompt.parts if isinstance(part, str))
        files = [given(uri=part.url, name=part.name or None) for part in prompt.parts if isinstance(part, Attachment)]
        agents = [{"name": part.agent} for part in prompt.parts if isinstance(part, Mention)]
        extras = given(files=files or None, agents=agents or None)
        body = {"id": message_id, "text": text, "resume": prompt.wakes}
        match prompt.command:
            case ShellCommand(line):
                started = self._on(session, "POST", "/shell", {"id": message_id, "command": line}, timeout=None)
                await self._client.begin(started)
            case SlashCommand(name, arguments) if await self._is_command(session.directory, name):
                await self._on(session, "POST", "/command", extras | {"name": name, "text": arguments})
            case SlashCommand(name, arguments):
                skill = {"text": f"/{name} {arguments}".strip(), "skills": [{"id": name}]}
                await self._on(session, "POST", "/prompt", body | extras | skill)
            case None if prompt.report:
                stamp = {"description": "Report", "metadata": {REPORT_KEY: prompt.report}}
                await self._on(session, "POST", "/synthetic", body | stamp)
            case None:
                await self._on(session, "POST", "/prompt", body | extras)

    async def _default_agent(self, directory: str) -> str | None:
        return next((each["id"] for each in await self._in(directory, "GET", "/api/agent")), None)

    async def _is_command(self, directory: str, name: str) -> bool:
        return any(each["name"] == name for each in await self._in(directory, "GET", "/api/command"))

    async def _command_notes(self, session: Session) -> list[Json]:
        """The outputs of the user's commands, which wait in the inbox for the model's next step."""
        waiting = await self._on(session, "GET", "/inbox")
        return [each for each in waiting if each.get("payload", {}).get("metadata", {}).get("source") == "shell"]

    async def _commit_undo(self, session: Session) -> None:
        """Makes an undo final. A command would run behind it instead, and the model would hear of undone commands."""
        boundary = await self._on(session, "GET", f"/message/{segment(session.undo_message_id or '')}")
        for note in await self._command_notes(session):
            if note["time"]["created"] >= boundary["time"]["created"]:
                await self.cancel_queued(session, note["id"])
        await self._on(session, "POST", "/revert/commit")

    async def resume(self, session: Session, message_id: str, *, report: bool) -> None:
        # A known ID keeps its first payload.
        await self._on(session, "POST", "/synthetic" if report else "/prompt", {"id": message_id, "text": "Continue."})

    async def cancel_queued(self, session: Session, message_id: str) -> None:
        await self._on(session, "DELETE", f"/inbox/{segment(message_id)}")

    async def session_rules(self, session: Session) -> list[Rule]:
        return _rules(await self._on(session, "GET"))

    async def set_session_rules(self, session: Session, rules: Sequence[Rule]) -> None:
        await self._on(session, "PATCH", body={"permissions": [rule._asdict() for rule in rules]})

    async def stop(self, session: Session, command_ids: Sequence[str]) -> None:
        await self._on(session, "POST", "/interrupt")
        for command_id in command_ids:
            await self._in(session.directory, "DELETE", f"/api/shell/{segment(command_id)}")

    async def decide(self, request: UserRequest, decision: Decision, message: str | None) -> None:
        path = f"/api/session/{segment(request.session_id)}/permission/{segment(request.id)}/reply"
        await self._call("POST", path, given(decision=decision, message=message))

    async def answer(self, request: UserRequest, answers: Sequence[Sequence[str]] | None) -> None:
        owner = events_v2.NO_SESSION if request.asker else request.session_id
        path = f"/api/session/{segment(owner)}/form/{segment(request.id)}"
        if answers is None:
            await self._in(request.directory, "DELETE", path)
        else:
            pairs = zip(request.questions, answers, strict=True)
            values = {asked.key: _value(asked, chosen) for asked, chosen in pairs if chosen}
            await self._in(request.directory, "POST", f"{path}/reply", {"answer": values})

    async def rename(self, session: Session, title: str) -> None:
        await self._on(session, "PATCH", body={"title": title})

    async def archive(self, session: Session, archived: bool) -> None:
        await self._on(session, "PATCH", body={"archived": archived})

    async def delete(self, session_id: str) -> None:
        await self._call("DELETE", f"/api/session/{segment(session_id)}")

    async def compact(self, session: Session, model: ModelChoice) -> None:
        await self._on(session, "POST", "/compact", {})

    async def fork(self, session: Session, before: str | None) -> str:
        return str((await self._on(session, "POST", "/fork", given(before=before)))["id"])

    async def undo(self, session: Session, message_id: str) -> None:
        await self._on(session, "POST", "/revert/stage", {"messageID": message_id, "files": False})

    async def redo(self, session: Session) -> None:
        # Clearing an undo wakes the session, and a waiting note would then start the model.
        notes = await self._command_notes(session)
        for note in notes:
            await self.cancel_queued(session, note["id"])
        await self._on(session, "DELETE", "/revert")
        if notes:
            await self._call("POST", f"/api/experimental/session/{segment(session.stored_id)}/wait")
        for note in notes:
            await self._on(session, "POST", "/synthetic", note["payload"] | {"resume": False})

    async def _call(self, method: str, path: str, body: Json | None = None, **options: Any) -> Any:
        answer = await self._client.call(method, path, body, **options)
        return answer.get("data") if isinstance(answer, dict) else answer

    async def _on(
        self, session: Session, method: str, route: str = "", body: Json | None = None, **options: Any
    ) -> Any:
        return await self._call(method, f"/api/session/{segment(session.stored_id)}{route}", body, **options)

    async def _in(self, directory: str, method: str, path: str, body: Json | None = None, **query: Any) -> Any:
        return await self._call(method, path, body, params={"location[directory]": directory} | query)


def _model(choice: ModelChoice) -> Json:
    return given(providerID=choice.provider, id=choice.model, variant=choice.variant)


def _rules(owner: Json) -> list[Rule]:
    return [Rule(each["action"], each["resource"], each["effect"]) for each in owner.get("permissions") or ()]


def _value(question: Question, chosen: Sequence[str]) -> object:
    values = {option.label: option.value for option in question.options}
    picked = [values.get(label) or label for label in chosen]
    if question.multiple:
        return picked
    kinds: dict[str, type] = {"boolean": bool, "integer": int, "number": float}
    try:
        return msgspec.convert(picked[0], kinds.get(question.kind, str), strict=False)
    except msgspec.ValidationError:
        raise Refusal("invalid", f"The answer to “{question.text}” must be of type {question.kind}.") from None
