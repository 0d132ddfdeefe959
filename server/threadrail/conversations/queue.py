"""Sends each queued prompt when its turn has come, and lets the user send or withdraw one before that."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from threadrail.conversations.failures import PromptFailure
from threadrail.conversations.held import Held, HeldPrompts
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.service import Conversations, Order
from threadrail.conversations.states import RunStates
from threadrail.domain.driver import CanQueue, unsupported
from threadrail.domain.errors import Refusal
from threadrail.domain.model import Queued
from threadrail.history.histories import Histories
from threadrail.live.activity import Activity
from threadrail.live.connections import Connections

RETRY_SECONDS = 1
STOPPED = "The run before it was stopped."
FAILED = "The run before it failed."


class Queue:
    def __init__(
        self,
        histories: Histories,
        connections: Connections,
        activity: Activity,
        ownership: Ownership,
        states: RunStates,
        held: HeldPrompts,
        conversations: Conversations,
    ) -> None:
        self._histories = histories
        self._connections = connections
        self._activity = activity
        self._ownership = ownership
        self._states = states
        self._held = held
        self._conversations = conversations
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by session
        self._wake = asyncio.Event()
        activity.on_change.append(self._wake.set)
        connections.on_change.append(self._wake.set)

    async def run(self) -> None:
        while True:
            self._wake.clear()
            waiting = {each.session_id for each in await asyncio.to_thread(self._held.all) if not each.problem}
            reachable = [session_id for session_id in waiting if self._connections.of(session_id).usable_driver]
            await asyncio.gather(*map(self._advance, reachable))
            with suppress(TimeoutError):
                async with asyncio.timeout(RETRY_SECONDS if waiting else None):
                    await self._wake.wait()

    async def send_now(self, session_id: str, message_id: str, *, final_undo: bool) -> None:
        driver, session = await self._ownership.writable(session_id)
        async with self._locks[session_id]:
            match await asyncio.to_thread(self._find, session_id, message_id):
                case Held() as held:
                    await self._send(held, final_undo=final_undo)
                case Queued(is_report=is_report) if isinstance(driver, CanQueue) and not session.undo:
                    await driver.resume(session, message_id, report=is_report)
                case _:
                    raise Refusal("conflict", "Messages are undone in this session. Redo them first.")

    async def withdraw(self, session_id: str, message_id: str) -> None:
        async with self._locks[session_id]:
            found = await asyncio.to_thread(self._find, session_id, message_id)
            if isinstance(found, Held):
                await self._conversations.drop(found)
            else:
                driver, session = await self._ownership.writable(session_id)
                if not isinstance(driver, CanQueue):
                    raise unsupported(driver, "withdraw a prompt")
                await driver.cancel_queued(session, message_id)
        self._activity.announce()
        if await asyncio.to_thread(self._histories.has_message, session_id, message_id):
            raise Refusal("conflict", "That prompt had already gone to the agent.")

    def _find(self, session_id: str, message_id: str) -> Held | Queued:
        for held in self._held.of_session(session_id):
            if held.message_id == message_id:
                return held
        with self._histories.open(session_id) as log:
            for queued in log.queued():
                if queued.id == message_id:
                    return queued
        raise Refusal("not_found", "That prompt is no longer waiting.")

    async def _advance(self, session_id: str) -> None:
        if self._states.is_busy(session_id):
            return
        async with self._locks[session_id]:
            waiting = [each for each in await asyncio.to_thread(self._held.of_session, session_id) if not each.problem]
            session = await asyncio.to_thread(self._histories.find, session_id)
            if session is None:
                for held in waiting:
                    await self._conversations.drop(held)
            elif waiting:
                state = await self._states.of(session)
                if state.kind in ("stopped", "failed"):
                    await self._pause(session_id, STOPPED if state.kind == "stopped" else FAILED)
                elif not state.is_active:
                    await self._send_or_pause(waiting[0])

    async def _send_or_pause(self, held: Held) -> None:
        try:
            await self._send(held)
        except PromptFailure as failure:
            if not failure.is_temporary:
                await self._pause(held.session_id, failure.message)

    async def _pause(self, session_id: str, problem: str) -> None:
        await asyncio.to_thread(self._held.pause, session_id, problem)
        self._activity.announce()

    async def _send(self, held: Held, *, final_undo: bool = False) -> None:
        prompt = await asyncio.to_thread(self._held.prompt, held)
        if prompt:
            order = Order(held.key, held.fingerprint, held.session_id, prompt, makes_undo_final=final_undo)
            await self._conversations.send_held(order)
            await asyncio.to_thread(self._held.remove, held)
            self._activity.announce()
