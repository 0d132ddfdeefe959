"""Everything else that can be done to a session, each through OpenCode's own API."""

import asyncio
from typing import Annotated

from msgspec import Meta

from threadrail.api import Endpoints
from threadrail.conversations.choices import NO_MODELS, Choices
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.requests import Words, fingerprint
from threadrail.conversations.routes import CLIENT_KEY
from threadrail.errors import Refusal
from threadrail.history.routes import SessionInfo
from threadrail.history.windows import anchor
from threadrail.opencode.api.agent import UpstreamError
from threadrail.opencode.identifiers import new_message_id
from threadrail.opencode.storage.store import Store
from threadrail.state.journal import Journal, Operation
from threadrail.wire import Done, Identifier, MessageAddress, SessionAddress


class Rename(SessionAddress):
    title: Annotated[Words, Meta(max_length=500)]


class Archive(SessionAddress):
    archived: bool = True


class Fork(SessionAddress):
    message_id: Identifier | None = None


class Undo(MessageAddress):
    files: bool = True


class CommandLine(MessageAddress):
    line: Annotated[str, Meta(pattern=r"^[!/]\s*\S", max_length=100_000)]


def action_endpoints(store: Store, journal: Journal, ownership: Ownership, choices: Choices) -> Endpoints:
    endpoints = Endpoints()
    claiming = asyncio.Lock()

    def following(session_id: str, message_id: str) -> str | None:
        with store.open(session_id) as log:
            return next((header.id for header in log.headers(anchor(log, message_id).position, limit=1)), None)

    @endpoints.post("/api/sessions/{sessionID}/rename")
    async def rename(request: Rename) -> Done:
        """Gives the session another title."""
        agent, session = await ownership.writable(request.session_id)
        await agent.rename(session, " ".join(request.title.split()))
        return Done()

    @endpoints.post("/api/sessions/{sessionID}/archive")
    async def archive(request: Archive) -> Done:
        """Archives the session, or restores it."""
        agent, session = await ownership.writable(request.session_id)
        await agent.archive(session, request.archived)
        return Done()

    @endpoints.post("/api/sessions/{sessionID}/delete")
    async def delete(request: SessionAddress) -> Done:
        """Deletes the session and its native children, for good. Worktrees stay."""
        agent, session = await ownership.writable(request.session_id)
        await agent.delete(session.stored_id)
        return Done()

    @endpoints.post("/api/sessions/{sessionID}/compact")
    async def compact(request: SessionAddress) -> Done:
        """Has the model sum up the conversation, to free its context. No message is deleted."""
        agent, session = await ownership.writable(request.session_id)
        offered = (await choices.recent_offer(agent, session.directory)).models
        if not offered:
            raise Refusal("conflict", NO_MODELS)
        await agent.compact(session, session.model or offered[0].choice)
        return Done()

    @endpoints.post("/api/sessions/{sessionID}/fork", status=201)
    async def fork(request: Fork) -> SessionInfo:
        """Copies the session, up to and including `messageID` if it is given."""
        agent, session = await ownership.writable(request.session_id)
        before = request.message_id and await asyncio.to_thread(following, session.id, request.message_id)
        return SessionInfo.of(
            await asyncio.to_thread(store.session, await agent.fork(session, before or session.undo_message_id))
        )

    @endpoints.post("/api/sessions/{sessionID}/undo")
    async def undo(request: Undo) -> Done:
        """Stages the undo of `messageID` and all after it. The next prompt makes it final."""
        agent, session = await ownership.writable(request.session_id)
        if not request.files and not agent.can_keep_files:
            raise Refusal("invalid", f"{agent.name} always takes the files back too.")
        await asyncio.to_thread(following, session.id, request.message_id)
        await agent.undo(session, request.message_id, files=request.files)
        return Done()

    @endpoints.post("/api/sessions/{sessionID}/redo")
    async def redo(request: SessionAddress) -> Done:
        """Clears a staged undo, and brings back its messages and files."""
        agent, session = await ownership.writable(request.session_id)
        await agent.redo(session)
        return Done()

    @endpoints.post("/api/sessions/{sessionID}/queue/{messageID}/cancel")
    async def cancel_queued(request: MessageAddress) -> Done:
        """Withdraws a queued prompt, by its storedMessageID."""
        agent, session = await ownership.writable(request.session_id)
        await agent.cancel_queued(session, request.message_id)
        return Done()

    @endpoints.post("/api/sessions/{sessionID}/commands")
    async def run_command(request: CommandLine) -> Done:
        """Runs `!shell command` or `/command arguments`, at most once for each messageID."""
        agent, session = await ownership.writable(request.session_id)
        name, *arguments = request.line[1:].split(maxsplit=1)
        in_shell = request.line.startswith("!")
        if not in_shell and name not in [each.name for each in await agent.commands(session.directory)]:
            raise Refusal("invalid", f"OpenCode has no command or skill named “{name[:100]}”.")
        fresh = Operation(
            CLIENT_KEY.format(request.message_id), fingerprint(request), "sent", session.id, new_message_id()
        )
        async with claiming:
            earlier = await asyncio.to_thread(journal.find, fresh.key)
            if earlier and earlier.step != "rejected":
                if earlier.fingerprint != fresh.fingerprint:
                    raise Refusal("conflict", "This messageID was already used for another request.")
                if earlier.step == "sent":
                    raise Refusal(
                        "conflict", "This command may have run already. Look at the transcript before you repeat it."
                    )
                return Done()
            await asyncio.to_thread(journal.record, fresh, "sent")
        try:
            if in_shell:
                await agent.run_shell(session, fresh.message_id, request.line[1:].strip())
            else:
                await agent.run_command(session, name, "".join(arguments))
        except UpstreamError as error:
            if not error.ambiguous:
                await asyncio.to_thread(journal.record, fresh, "rejected")
            raise
        await asyncio.to_thread(journal.record, fresh, "admitted")
        return Done()

    return endpoints
