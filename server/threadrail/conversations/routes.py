"""The public API for sending prompts and seeing them through."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from threadrail.conversations import requests
from threadrail.conversations.failures import PromptFailure, Result, SessionOfPrompt, invalid
from threadrail.conversations.inbox import Inbox, Pending, Reply
from threadrail.conversations.offers import Offers
from threadrail.conversations.queue import Queue
from threadrail.conversations.requests import CommandRequest, FollowUpRequest, StartRequest
from threadrail.conversations.runs import Runs, Waited
from threadrail.conversations.service import CLIENT_KEY, Conversations, Order
from threadrail.domain.errors import Refusal
from threadrail.domain.prompts import Offer
from threadrail.domain.wire import Done, Identifier, MessageAddress, PathText, Wire, typed_path
from threadrail.history.histories import Histories
from threadrail.http.endpoints import STATUS, Endpoints, json_response, read_json
from threadrail.live.connections import Connections
from threadrail.state.journal import Operation
from threadrail_shared.replies import AgentInfo, ModelInfo, Models


class WaitQuery(Wire):
    session_id: Identifier
    timeout: Annotated[float, Meta(ge=0, le=3600)] = 60
    descendants: bool = False


class StopRequest(Wire):
    session_id: Identifier
    descendants: bool = False


class SendQueued(MessageAddress):
    final_undo: bool = False


class Stopped(Done):
    stopped: list[str] = []


class OfferQuery(Wire):
    directory: PathText | None = None


class PendingList(Wire):
    requests: list[Pending]


def prompt_endpoints(histories: Histories, conversations: Conversations, queue: Queue) -> Endpoints:
    endpoints = Endpoints()

    def order_for(sent: FollowUpRequest | CommandRequest, makes_undo_final: bool) -> Order:
        session = histories.find(sent.session_id)
        return Order(
            CLIENT_KEY.format(sent.message_id),
            requests.fingerprint(sent),
            sent.session_id,
            sent.prompt(session.model if session else None),
            queued=sent.delivery == "queue",
            makes_undo_final=makes_undo_final,
        )

    async def respond(request: Request, make_order: Callable[[object], Awaitable[tuple[str, Order]]]) -> Response:
        async def located(result: Result, operation: Operation) -> Result:
            session = await asyncio.to_thread(histories.find, operation.session_id)
            info = SessionOfPrompt(operation.session_id)
            if session:
                info = SessionOfPrompt(*(getattr(session, field) for field in info.__struct_fields__))
            return replace(result, session=info, message_id=client_id, stored_message_id=operation.message_id)

        try:
            try:
                client_id, order = await make_order(await read_json(request, requests.MAX_BODY_BYTES))
            except PromptFailure:
                raise
            except Refusal as refusal:
                raise invalid([refusal.message], refusal.reason) from None
            except RecursionError:
                raise invalid(["The request body is nested too deeply."]) from None
            return json_response(await located(Result(ok=True), await conversations.send(order)), 201)
        except PromptFailure as failure:
            result = failure.result
            if failure.operation:
                result = await located(result, failure.operation)
            return json_response(result, 500 if result.phase == "internal" else STATUS[failure.reason])

    @endpoints.post("/api/openchamber/conversations", status=201, documented=(StartRequest, Result))
    @endpoints.post("/api/conversations", status=201, documented=(StartRequest, Result))
    async def start_conversation(request: Request) -> Response:
        """Makes a session and sends its first prompt, once for each messageID."""

        async def make_order(body: object) -> tuple[str, Order]:
            start = await asyncio.to_thread(requests.parse, body, StartRequest)
            key = CLIENT_KEY.format(start.message_id)
            fingerprint, prompt = await asyncio.to_thread(lambda: (requests.fingerprint(start), start.prompt()))
            return start.message_id, Order(key, fingerprint, start.new_session(), prompt)

        return await respond(request, make_order)

    @endpoints.post("/api/sessions/{sessionID}/prompts", status=201, documented=(FollowUpRequest, Result))
    async def follow_up(request: Request) -> Response:
        """Sends a further prompt, once for each messageID. The session keeps its model and agent unless told."""

        async def make_order(body: object) -> tuple[str, Order]:
            if isinstance(body, dict):
                body = body | request.path_params
            sent = requests.parse(body, FollowUpRequest)
            return sent.message_id, await asyncio.to_thread(order_for, sent, sent.final_undo is not False)

        return await respond(request, make_order)

    @endpoints.post("/api/sessions/{sessionID}/commands", max_bytes=requests.MAX_BODY_BYTES)
    async def run_command(request: CommandRequest) -> Done:
        """Runs `!shell command` or `/command arguments`, at most once for each messageID."""
        await conversations.send(await asyncio.to_thread(order_for, request, request.final_undo is True))
        return Done()

    @endpoints.post("/api/sessions/{sessionID}/queue/{messageID}/cancel")
    async def cancel_queued(request: MessageAddress) -> Done:
        """Withdraws a waiting prompt, by its storedMessageID."""
        await queue.withdraw(request.session_id, request.message_id)
        return Done()

    @endpoints.post("/api/sessions/{sessionID}/queue/{messageID}/send")
    async def send_queued(request: SendQueued) -> Done:
        """Sends a waiting prompt now, by its storedMessageID. A staged undo needs `finalUndo`."""
        await queue.send_now(request.session_id, request.message_id, final_undo=request.final_undo)
        return Done()

    return endpoints


def run_endpoints(connections: Connections, offers: Offers, runs: Runs, inbox: Inbox, empty_folder: Path) -> Endpoints:
    endpoints = Endpoints()

    def folder_of(query: OfferQuery) -> str:
        directory = typed_path(query.directory) if query.directory else str(Path.home())
        if not requests.is_folder(directory):
            raise Refusal("invalid", "directory must be the absolute path of an existing folder")
        return directory

    @endpoints.get("/api/sessions/{sessionID}/wait")
    async def wait(query: WaitQuery) -> Waited:
        """Waits up to `timeout` seconds for the run to end or to need the user; with `descendants`, for theirs too."""
        return await runs.wait(query.session_id, query.timeout, descendants=query.descendants)

    @endpoints.post("/api/sessions/{sessionID}/stop")
    async def stop(request: StopRequest) -> Stopped:
        """Stops the session's run, and those of its descendants if asked."""
        return Stopped(stopped=await runs.stop(request.session_id, descendants=request.descendants))

    @endpoints.get("/api/models")
    async def models(query: OfferQuery) -> Models:
        """The models and agents, the defaults first. It starts no program in the directory; a POST does."""
        directory, driver = await asyncio.to_thread(folder_of, query), await connections.default.ready()
        known = offers.known_offer(driver, directory)
        if known:
            return _models(known, directory)
        await asyncio.to_thread(empty_folder.mkdir, exist_ok=True)
        return _models(await offers.offer(driver, str(empty_folder)), None)

    @endpoints.post("/api/models")
    async def load_models(query: OfferQuery) -> Models:
        """Starts the agent's program in the directory, with its plugins, and lists its models and agents."""
        directory = await asyncio.to_thread(folder_of, query)
        return _models(await offers.offer(await connections.default.ready(), directory), directory)

    @endpoints.get("/api/inbox")
    async def list_inbox() -> PendingList:
        """The permissions and questions that runs are waiting for, oldest first."""
        return PendingList([Pending.of(request, call) for request, call in await inbox.waiting()])

    @endpoints.post("/api/inbox/{id}")
    async def reply(request: Reply) -> Done:
        """Answers a permission or a question."""
        await inbox.reply(request)
        return Done()

    return endpoints


def _models(offer: Offer, directory: str | None) -> Models:
    models = [
        ModelInfo(
            providerID=each.choice.provider,
            modelID=each.choice.model,
            name=each.name,
            variants=each.variants,
            contextTokens=each.context_tokens,
            inputs=each.inputs,
        )
        for each in offer.models
    ]
    shown = [each for each in offer.agents if not each.hidden]
    agents = [AgentInfo(name=each.name, description=each.description, mode=each.mode) for each in shown]
    return Models(models=models, agents=agents, directory=directory, problem=None if models else offer.advice)
