"""OpenCode 2.x."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from threadrail.errors import Refusal
from threadrail.model import Attachment, ModelChoice, Session
from threadrail.opencode.api import agent, events_v2
from threadrail.opencode.api.agent import UpstreamError
from threadrail.opencode.api.client import Client, Json, given, segment
from threadrail.opencode.api.plugin import TOOL_SERVER_NAME
from threadrail.opencode.storage.decoding import REPORT_KEY
from threadrail.opencode.storage.sessions import V2
from threadrail.permissions import Rule

TOOLS_SETTLE_SECONDS = 0.3  # a server shows as connected a moment before models get its tools
TOOLS_POLLS = 100
SHELL_POLL_SECONDS = 0.25
MAX_WAITING_EVENTS = 1000


class AgentV2:
    can_queue = can_keep_files = True
    settle_seconds = 0.0  # it recognises an ID that it has seen

    def __init__(self, client: Client, info: Json) -> None:
        self.name = f"OpenCode {info['version']}"
        self.process_id: int | None = info.get("pid")
        self._client = client

    def writes(self, session: Session) -> bool:
        return session.tables == V2

    async def events(self) -> AsyncGenerator[agent.Event, None]:
        merged: asyncio.Queue[agent.Event | Exception] = asyncio.Queue(MAX_WAITING_EVENTS)
        shells: dict[str, asyncio.Task[None]] = {}

        async def listen() -> None:
            try:
                async for raw in self._client.events("/api/event"):
                    data = raw.get("data", {})
                    if (
                        raw["type"] == "session.tool.progress"
                        and "shellID" in data["metadata"]
                        and data["id"] not in shells
                    ):
                        shells[data["id"]] = asyncio.create_task(self._follow_shell(raw, merged))
                    for event in events_v2.translate(raw):
                        if isinstance(event, agent.PartEnded) and event.key in shells:
                            shells.pop(event.key).cancel()
                        await merged.put(event)
            except Exception as error:
                await merged.put(error)

        listening = asyncio.create_task(listen())
        try:
            while not isinstance(item := await merged.get(), Exception):
                yield item
            raise item
        finally:
            for task in (listening, *shells.values()):
                task.cancel()

    async def _follow_shell(self, progress: Json, merged: "asyncio.Queue[agent.Event | Exception]") -> None:
        """A running command's output is in no event and in no row."""
        data, cursor = progress["data"], 0
        path = f"/api/shell/{segment(data['metadata']['shellID'])}/output"
        with suppress(UpstreamError):
            while True:
                await asyncio.sleep(SHELL_POLL_SECONDS)
                page = await self._in(progress["location"]["directory"], "GET", path, cursor=cursor)
                cursor = page["cursor"]
                if page["output"]:
                    part = data["sessionID"], data["assistantMessageID"], data["id"]
                    await merged.put(agent.Delta(*part, "output", page["output"]))

    async def snapshot(self, recent: Sequence[Session]) -> agent.Snapshot:
        busy, requests = set(await self._call("GET", "/api/session/active")), []
        for directory in {session.directory for session in recent if session.id in busy}:
            requests += [
                events_v2.permission(each, directory)
                for each in await self._in(directory, "GET", "/api/permission/request")
            ]
            requests += [events_v2.form(each, directory) for each in await self._in(directory, "GET", "/api/form")]
        return agent.Snapshot(busy, requests)

    async def offer(self, directory: str) -> agent.Offer:
        models = await self._in(directory, "GET", "/api/model")  # waits until the directory's services have started
        agents, default = await asyncio.gather(
            *(self._in(directory, "GET", f"/api/{each}") for each in ("agent", "model/default"))
        )
        usable = [each for each in models if each.get("enabled", True) and each.get("type", "chat") == "chat"]
        usable.sort(
            key=lambda each: not default or (each["providerID"], each["id"]) != (default["providerID"], default["id"])
        )
        return agent.Offer(
            [
                agent.ModelOffer(
                    ModelChoice(m["providerID"], m["id"]),
                    m["name"],
                    [v["id"] for v in m["variants"]],
                    m["limit"]["context"],
                )
                for m in usable
            ],
            [agent.AgentOffer(a["id"], a.get("description", ""), a["mode"], a["hidden"], _rules(a)) for a in agents],
        )

    async def commands(self, directory: str) -> list[agent.Command]:
        listed = [*await self._in(directory, "GET", "/api/command"), *await self._in(directory, "GET", "/api/skill")]
        return [agent.Command(each.get("id", each["name"]), each.get("description", "")) for each in listed]

    async def find_files(self, directory: str, query: str, limit: int) -> list[str]:
        return [
            each["path"]
            for each in await self._in(directory, "GET", "/api/fs/find", query=query, type="file", limit=limit)
        ]

    async def provide_tools(self, directory: str, tools: agent.ToolServer, *, renew: bool) -> bool:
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
            if (found := await status()) != "pending":
                break
            await asyncio.sleep(0.05)
        await asyncio.sleep(TOOLS_SETTLE_SECONDS)
        return found == "connected"

    async def create(self, wanted_id: str, new: agent.NewSession, prompt: agent.Prompt) -> str:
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

    async def find_created(self, wanted_id: str, new: agent.NewSession) -> str | None:
        return None

    async def prompt(self, session: Session, message_id: str, prompt: agent.Prompt) -> None:
        # A prompt has no model or agent of its own, and each switch leaves a row in the transcript.
        if prompt.agent and prompt.agent != session.agent:
            await self._on(session, "POST", "/agent", {"agent": prompt.agent})
        if prompt.model and prompt.model != session.model:
            await self._on(session, "POST", "/model", {"model": _model(prompt.model)})
        text = "\n\n".join(part for part in prompt.parts if isinstance(part, str))
        body: Json = {"id": message_id, "text": text, "delivery": prompt.delivery, "resume": prompt.wakes}
        if prompt.report:
            await self._on(
                session, "POST", "/synthetic", body | {"description": "Report", "metadata": {REPORT_KEY: prompt.report}}
            )
            return
        files = [given(uri=part.url, name=part.name or None) for part in prompt.parts if isinstance(part, Attachment)]
        agents = [{"name": part.agent} for part in prompt.parts if isinstance(part, agent.Mention)]
        await self._on(session, "POST", "/prompt", body | given(files=files or None, agents=agents or None))

    async def resume(self, session: Session, message_id: str, *, report: bool) -> None:
        # A known ID keeps its first payload.
        await self._on(session, "POST", "/synthetic" if report else "/prompt", {"id": message_id, "text": "Continue."})

    async def cancel_queued(self, session: Session, message_id: str) -> None:
        await self._on(session, "DELETE", f"/inbox/{segment(message_id)}")

    async def session_rules(self, session: Session) -> list[Rule]:
        return _rules(await self._on(session, "GET"))

    async def stop(self, session: Session) -> None:
        await self._on(session, "POST", "/interrupt")

    async def decide(self, request: agent.Request, decision: agent.Decision, message: str | None) -> None:
        path = f"/api/session/{segment(request.session_id)}/permission/{segment(request.id)}/reply"
        await self._call("POST", path, given(decision=decision, message=message))

    async def answer(self, request: agent.Request, answers: Sequence[Sequence[str]] | None) -> None:
        path = f"/api/session/{segment(request.session_id)}/form/{segment(request.id)}"
        if answers is None:
            await self._call("DELETE", path)
        else:
            pairs = zip(request.questions, answers, strict=True)
            await self._call(
                "POST",
                f"{path}/reply",
                {"answer": {asked.key: _value(asked, chosen) for asked, chosen in pairs if chosen}},
            )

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

    async def undo(self, session: Session, message_id: str, *, files: bool) -> None:
        await self._on(session, "POST", "/revert/stage", {"messageID": message_id, "files": files})

    async def redo(self, session: Session) -> None:
        await self._on(session, "DELETE", "/revert")

    async def run_shell(self, session: Session, message_id: str, command: str) -> None:
        await self._client.begin(
            self._on(session, "POST", "/shell", {"id": message_id, "command": command}, timeout=None)
        )

    async def run_command(self, session: Session, name: str, arguments: str) -> None:
        if any(each["name"] == name for each in await self._in(session.directory, "GET", "/api/command")):
            await self._on(session, "POST", "/command", {"name": name, "text": arguments})
        else:
            await self._on(
                session, "POST", "/prompt", {"text": f"/{name} {arguments}".strip(), "skills": [{"id": name}]}
            )

    async def close(self) -> None:
        await self._client.close()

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


def _value(question: agent.Question, chosen: Sequence[str]) -> object:
    values = {option.label: option.value for option in question.options}
    picked = [values.get(label) or label for label in chosen]
    if question.multiple:
        return picked
    kinds: dict[str, type] = {"boolean": bool, "integer": int, "number": float}
    try:
        return msgspec.convert(picked[0], kinds.get(question.kind, str), strict=False)
    except msgspec.ValidationError:
        raise Refusal("invalid", f"The answer to “{question.text}” must be of type {question.kind}.") from None
