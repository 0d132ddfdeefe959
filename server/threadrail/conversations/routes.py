"""The public API for sending prompts and seeing them through."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from threadrail.api import STATUS, Endpoints, json_response, read_json
from threadrail.conversations import requests
from threadrail.conversations.choices import Choices
from threadrail.conversations.requests import FollowUpRequest, StartRequest
from threadrail.conversations.results import Failure, Result, SessionOfPrompt, invalid
from threadrail.conversations.runs import Pending, Reply, Runs, Waited
from threadrail.conversations.service import Conversations, Order, PromptFailure
from threadrail.errors import Refusal
from threadrail.live.activity import Activity
from threadrail.opencode.link import Link
from threadrail.opencode.storage.store import Store
from threadrail.state.journal import Operation
from threadrail.wire import Done, Identifier, PathText, Wire, typed_path

CLIENT_KEY = "client:{}"  # the journal also holds keys of our own


class WaitQuery(Wire):
    session_id: Identifier
    timeout: Annotated[float, Meta(ge=0, le=3600)] = 60


class StopRequest(Wire):
    session_id: Identifier
    descendants: bool = False


class Stopped(Done):
    stopped: list[str] = []


class OfferQuery(Wire):
    directory: PathText | None = None


class ModelInfo(Wire):
    provider_id: str
    model_id: str
    name: str
    variants: list[str]
    context_tokens: int


class AgentInfo(Wire):
    name: str
    description: str
    mode: str


class Models(Wire):
    models: list[ModelInfo]
    agents: list[AgentInfo]


class Inbox(Wire):
    requests: list[Pending]


def prompt_endpoints(store: Store, conversations: Conversations) -> Endpoints:
    endpoints = Endpoints()

    async def respond(request: Request, make_order: Callable[[object], Awaitable[tuple[str, Order]]]) -> Response:
        async def located(result: Result, operation: Operation) -> Result:
            session = await asyncio.to_thread(store.find, operation.session_id)
            info = SessionOfPrompt(operation.session_id)
            if session:
                info = SessionOfPrompt(*(getattr(session, field) for field in info.__struct_fields__))
            return replace(result, session=info, message_id=client_id, stored_message_id=operation.message_id)

        try:
            try:
                client_id, order = await make_order(await read_json(request, requests.MAX_BODY_BYTES))
            except Refusal as refusal:
                raise invalid([refusal.message], STATUS[refusal.reason]) from None
            except RecursionError:
                raise invalid(["The request body is nested too deeply."]) from None
            return json_response(await located(Result(ok=True), await conversations.send(order)), 201)
        except PromptFailure as failure:
            return json_response(await located(failure.result, failure.operation), failure.status)
        except Failure as failure:
            return json_response(failure.result, failure.status)

    @endpoints.post("/api/openchamber/conversations", status=201, documented=(StartRequest, Result))
    @endpoints.post("/api/conversations", status=201, documented=(StartRequest, Result))
    async def start_conversation(request: Request) -> Response:
        """Makes a session and sends its first prompt, once for each messageID."""

        async def make_order(body: object) -> tuple[str, Order]:
            start = requests.parse(body, StartRequest)
            key = CLIENT_KEY.format(start.message_id)
            return start.message_id, Order(key, requests.fingerprint(start), start.new_session(), start.prompt())

        return await respond(request, make_order)

    @endpoints.post("/api/sessions/{sessionID}/prompts", status=201, documented=(FollowUpRequest, Result))
    async def follow_up(request: Request) -> Response:
        """Sends a further prompt, once for each messageID. The session keeps its model and agent unless told."""

        async def make_order(body: object) -> tuple[str, Order]:
            sent = requests.parse(body | request.path_params if isinstance(body, dict) else body, FollowUpRequest)
            session = await asyncio.to_thread(store.find, sent.session_id)
            key, prompt = CLIENT_KEY.format(sent.message_id), sent.prompt(session.model if session else None)
            return sent.message_id, Order(key, requests.fingerprint(sent), sent.session_id, prompt)

        return await respond(request, make_order)

    return endpoints


def run_endpoints(link: Link, activity: Activity, choices: Choices, runs: Runs) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/api/sessions/{sessionID}/wait")
    async def wait(query: WaitQuery) -> Waited:
        """Waits up to `timeout` seconds for the run to end, or to need a permission or an answer."""
        return await runs.wait(query.session_id, query.timeout)

    @endpoints.post("/api/sessions/{sessionID}/stop")
    async def stop(request: StopRequest) -> Stopped:
        """Stops the session's run, and those of its descendants if asked."""
        return Stopped(stopped=await runs.stop(request.session_id, descendants=request.descendants))

    @endpoints.get("/api/models")
    async def models(query: OfferQuery) -> Models:
        """The models and agents that can be chosen in a directory, the defaults first."""
        directory = typed_path(query.directory) if query.directory else str(Path.home())
        if not requests.is_folder(directory):
            raise Refusal("invalid", "directory must be the absolute path of an existing folder")
        offer = await choices.offer(await link.ready(), directory)
        return Models(
            [ModelInfo(m.choice.provider, m.choice.model, m.name, m.variants, m.context_tokens) for m in offer.models],
            [AgentInfo(each.name, each.description, each.mode) for each in offer.agents if not each.hidden],
        )

    @endpoints.get("/api/inbox")
    async def inbox() -> Inbox:
        """The permissions and questions that runs are waiting for, oldest first."""
        return Inbox([Pending.of(request) for request in activity.requests.values()])

    @endpoints.post("/api/inbox/{id}")
    async def reply(request: Reply) -> Done:
        """Answers a permission or a question."""
        await runs.reply(request)
        return Done()

    return endpoints
