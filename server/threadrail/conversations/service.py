"""Sends a prompt exactly once: each step is journalled, and a lost answer is settled by looking."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple, TypeVar

from threadrail.checkouts.recorder import Recorder
from threadrail.conversations.failures import Phase, PromptFailure, invalid, key_conflict
from threadrail.conversations.held import Held, HeldPrompts
from threadrail.conversations.offers import Offers
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.registry import Registry
from threadrail.conversations.requests import is_folder
from threadrail.domain.driver import CanQueue, Driver
from threadrail.domain.errors import Reason, Refusal, UpstreamError
from threadrail.domain.model import Session
from threadrail.domain.prompts import NewSession, Prompt
from threadrail.history.histories import Histories
from threadrail.live.activity import Activity
from threadrail.live.connections import Connection, Connections
from threadrail.state.journal import Journal, Operation, Step

T = TypeVar("T")

CREATE_SECONDS = 30
PROMPT_SECONDS = 45
LOOK_SECONDS = 0.003
SETTLE_LOOK_SECONDS = 0.2
CLIENT_KEY = "client:{}"  # the journal also holds keys of our own
UNDO_IS_STAGED = "Messages are undone in this session, and this would delete them for good. Nothing was sent."
MAY_HAVE_RUN = "This command may have run already. Look at the transcript before you repeat it."

logger = logging.getLogger(__name__)


class Order(NamedTuple):
    key: str
    fingerprint: str
    target: NewSession | str  # a session to make, or the ID of one to continue
    prompt: Prompt
    on_session: Callable[[str], None] = lambda session_id: None  # runs before the prompt, maybe more than once
    queued: bool = False  # it waits for the run to end, rather than steering it
    makes_undo_final: bool = False  # the user has agreed to that


class Conversations:
    def __init__(
        self,
        histories: Histories,
        journal: Journal,
        connections: Connections,
        activity: Activity,
        ownership: Ownership,
        offers: Offers,
        recorder: Recorder,
        held: HeldPrompts,
    ) -> None:
        self.before_prompt: list[Callable[[Driver, Session, Prompt], Awaitable[None]]] = []
        self._histories = histories
        self._journal = journal
        self._connections = connections
        self._activity = activity
        self._ownership = ownership
        self._offers = offers
        self._recorder = recorder
        self._held = held
        self._registry: Registry[Operation] = Registry()

    async def send(self, order: Order) -> Operation:
        """Gives the operation once it is admitted or queued, or raises `PromptFailure`."""
        work = partial(self._guarded, order, self._accept)
        return await self._registry.run(order.key, order.fingerprint, work)

    async def send_held(self, order: Order) -> Operation:
        return await self._guarded(order, self._carry_out)

    async def drop(self, held: Held) -> None:
        """Withdraws a queued prompt. Its key stays used, so that a late repetition does not bring it back."""
        operation = Operation(held.key, held.fingerprint, "admitted", held.session_id, held.message_id)
        await self._admit(operation)
        await asyncio.to_thread(self._held.remove, held)

    async def call_off(self, key: str) -> Operation | None:
        """Makes sure that a request whose answer was lost will never arrive. Gives its operation if it already has."""
        await self._registry.finished(key)
        operation = await asyncio.to_thread(self._journal.find, key)
        if operation and (operation.step == "admitted" or await self._is_held(operation)):
            return operation
        if operation and operation.step == "sent" and await self._has_arrived_in_time(operation):
            return await self._admit(operation)
        await self._record(Operation(key, "called off", "started", session_id="", message_id=key), "started")
        return None

    async def _guarded(self, order: Order, work: Callable[[Order], Awaitable[Operation]]) -> Operation:
        """Does the work, and turns whatever it raises into a `PromptFailure`."""
        try:
            return await work(order)
        except PromptFailure:
            raise
        except UpstreamError as error:  # from a call that comes before the prompt
            _log("prompt", error)
            raise PromptFailure(_reason_of(error), "prompt", error.message) from None
        except Refusal as refusal:
            phases: dict[Reason, Phase] = {
                "session_missing": "validate",
                "conflict": "conflict",
                "upstream": "create" if isinstance(order.target, NewSession) else "prompt",
            }
            if refusal.reason in phases:
                raise PromptFailure(refusal.reason, phases[refusal.reason], refusal.message) from None
            raise PromptFailure("unavailable", "unavailable", refusal.message) from None
        except Exception:
            logger.exception("A prompt failed: phase=internal")
            raise PromptFailure("unavailable", "internal", "Threadrail failed. Send the same request again.") from None

    async def _accept(self, order: Order) -> Operation:
        operation = await asyncio.to_thread(self._journal.find, order.key)
        if operation and await self._is_held(operation):
            if operation.fingerprint != order.fingerprint:
                raise key_conflict()
            return operation
        return await self._carry_out(order)

    async def _is_held(self, operation: Operation) -> bool:
        waiting = await asyncio.to_thread(self._held.of_session, operation.session_id)
        return any(held.key == operation.key for held in waiting)

    async def _carry_out(self, order: Order) -> Operation:
        operation = await asyncio.to_thread(self._journal.find, order.key)
        if operation and operation.fingerprint != order.fingerprint:
            if operation.step != "rejected":
                raise key_conflict()
            operation = None
        if operation and operation.step == "admitted":
            return operation
        if operation and operation.step == "sent":
            if await self._has_arrived_in_time(operation):
                return await self._admit(operation)
            if order.prompt.command:  # not every command leaves a message
                raise Refusal("conflict", MAY_HAVE_RUN)
        driver = await self._connection_for(order).ready()
        if operation is None or operation.step == "rejected" or isinstance(order.target, str):
            await self._check(driver, order)
        operation = await self._with_session(driver, order, operation)
        if order.queued and operation.step != "sent" and await self._must_wait(operation.session_id):
            return await self._hold(order, operation)
        await asyncio.to_thread(order.on_session, operation.session_id)
        return await self._prompt(driver, order, operation)

    def _connection_for(self, order: Order) -> Connection:
        if isinstance(order.target, NewSession):
            return self._connections.named(order.target.source)
        return self._connections.of(order.target)

    async def _has_arrived_in_time(self, operation: Operation) -> bool:
        """Looks for a prompt whose answer was lost, for as long as it can still be on its way."""
        if await self._arrived(operation):
            return True
        driver = await self._connections.of(operation.session_id).ready()
        return await _settle(driver, operation, partial(self._arrived, operation))

    async def _must_wait(self, session_id: str) -> bool:
        waiting = await asyncio.to_thread(self._held.of_session, session_id)
        return self._activity.is_busy(session_id) or any(not held.problem for held in waiting)

    async def _hold(self, order: Order, operation: Operation) -> Operation:
        operation = await self._record(operation, "created")
        await asyncio.to_thread(
            self._held.add, order.key, order.fingerprint, operation.session_id, operation.message_id, order.prompt
        )
        self._activity.announce()
        return operation

    async def _check(self, driver: Driver, order: Order) -> None:
        faults = []
        if isinstance(order.target, str):
            _, session = await self._ownership.writable(order.target)
            if session.undo and not order.makes_undo_final:
                raise Refusal("conflict", UNDO_IS_STAGED)
            directory, model = session.directory, session.model
        else:
            directory, model, parent_id = order.target.directory, None, order.target.parent_id
            if parent_id and await asyncio.to_thread(self._histories.find, parent_id) is None:
                faults.append("parentID is not a session")
        if order.queued and not isinstance(driver, CanQueue):
            faults.append(f"delivery “queue” is not supported by {driver.name}")
        if not await asyncio.to_thread(is_folder, directory):
            raise invalid([*faults, "directory must be the absolute path of an existing folder"])
        reason = driver.cannot_work_in(directory)
        if reason:
            raise invalid([*faults, reason])
        try:
            faults += await _within(CREATE_SECONDS, driver, self._offers.faults(driver, directory, order.prompt, model))
        except UpstreamError as error:
            raise _create_failure(driver, error) from None
        if faults:
            raise invalid(faults)

    async def _with_session(self, driver: Driver, order: Order, earlier: Operation | None) -> Operation:
        new = order.target
        if isinstance(new, str):
            return earlier or Operation(order.key, order.fingerprint, "created", new, driver.new_message_id())
        if earlier and earlier.step != "started":
            made = await asyncio.to_thread(self._histories.find, earlier.session_id)
            if earlier.step != "rejected" or made:
                return earlier
            earlier = None
        operation = earlier or Operation(
            order.key, order.fingerprint, "started", driver.new_session_id(), driver.new_message_id()
        )
        try:
            session_id = None
            if earlier and new.parent_id:
                session_id = await _settle(driver, earlier, lambda: driver.find_created(operation.session_id, new))
            if session_id is None:
                operation = await self._record(operation, "started")
                session_id = await _within(
                    CREATE_SECONDS, driver, driver.create(operation.session_id, new, order.prompt)
                )
        except UpstreamError as error:
            if not error.ambiguous:
                await self._record(operation, "rejected")
            raise _create_failure(driver, error) from None
        return await self._record(operation._replace(session_id=session_id), "created")

    async def _prompt(self, driver: Driver, order: Order, operation: Operation) -> Operation:
        session = await asyncio.to_thread(self._histories.session, operation.session_id)
        for prepare in self.before_prompt:
            await prepare(driver, session, order.prompt)
        # A session counts as running while it is recorded, and a prompt that does not wake it starts no run.
        recording = self._recorder.recording(session) if order.prompt.wakes else nullcontext()
        async with recording:
            return await self._deliver(driver, session, order, await self._record(operation, "sent"))

    async def _deliver(self, driver: Driver, session: Session, order: Order, operation: Operation) -> Operation:
        async def deliver() -> None:
            await driver.prompt(session, operation.message_id, order.prompt)
            # An answer may only mean "received". The prompt counts once it is stored.
            while driver.settle_seconds and not await self._arrived(operation):
                has_failed = self._activity.last_failed(session.id) > operation.attempted_at
                if has_failed and not await self._arrived(operation):
                    raise UpstreamError(driver.label, 400)
                if self._connections.of(session.id).driver is not driver:
                    raise UpstreamError(driver.label, None)
                await asyncio.sleep(LOOK_SECONDS)

        try:
            await _within(PROMPT_SECONDS, driver, deliver())
        except UpstreamError as error:
            _log("prompt", error)
            if error.ambiguous:
                self._mark_prompted(operation, order.prompt)
            else:
                await self._record(operation, "rejected")
            if error.status == 409 and order.prompt.command:
                raise PromptFailure("conflict", "conflict", error.message) from None
            raise _prompt_failure(driver, error, operation) from None
        self._mark_prompted(operation, order.prompt)
        return await self._admit(operation)

    async def _admit(self, operation: Operation) -> Operation:
        return await self._record(operation, "admitted")

    async def _record(self, operation: Operation, step: Step) -> Operation:
        return await asyncio.to_thread(self._journal.record, operation, step)

    async def _arrived(self, operation: Operation) -> bool:
        return await asyncio.to_thread(self._histories.has_message, operation.session_id, operation.message_id)

    def _mark_prompted(self, operation: Operation, prompt: Prompt) -> None:
        try:
            if prompt.wakes:
                self._activity.mark_prompted(operation.session_id, operation.attempted_at)
        except Exception:
            logger.exception("A session could not be marked as prompted")


async def _settle(driver: Driver, operation: Operation, look: Callable[[], Awaitable[T]]) -> T:
    """Looks until the effect of an earlier call shows, or can no longer be on its way."""
    deadline = min(operation.attempted_at, time.time()) + driver.settle_seconds
    while True:
        found = await look()
        if found or time.time() >= deadline:
            return found
        await asyncio.sleep(SETTLE_LOOK_SECONDS)


async def _within(seconds: float, driver: Driver, call: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(seconds):
            return await call
    except TimeoutError:
        raise UpstreamError(driver.label, None) from None


def _log(phase: Phase, error: UpstreamError) -> None:
    logger.warning("A prompt failed: phase=%s status=%s ambiguous=%s", phase, error.status, error.ambiguous)


def _reason_of(error: UpstreamError) -> Reason:
    return "upstream" if error.ambiguous else "invalid"


def _create_failure(driver: Driver, error: UpstreamError) -> PromptFailure:
    _log("create", error)
    summary = f"{driver.label} refused to create the session."
    if error.ambiguous:
        summary = f"{driver.label} did not confirm the session. Send the same request again."
    return PromptFailure(_reason_of(error), "create", summary)


def _prompt_failure(driver: Driver, error: UpstreamError, operation: Operation) -> PromptFailure:
    summary = f"{driver.label} rejected the prompt."
    if error.ambiguous:
        summary = f"{driver.label} did not confirm the prompt. Send the same request again; it will not be doubled."
    return PromptFailure(_reason_of(error), "prompt", summary, operation=operation)
