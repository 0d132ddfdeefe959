"""How Threadrail sends work to a source's program.

Every driver implements `Driver`. Each `Can…` protocol is a capability, which the page offers only where it exists.
"""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol, runtime_checkable

from msgspec import Struct

from threadrail.domain.errors import Refusal
from threadrail.domain.events import Decision, Event, LiveState, UserRequest
from threadrail.domain.model import ModelChoice, Session
from threadrail.domain.prompts import NewSession, Offer, OfferedCommand, Prompt, Rule
from threadrail_shared.replies import Capability

TOOL_SERVER_NAME = "threadrail"


class ToolServer(Struct, frozen=True):
    """Where an agent finds Threadrail's tools."""

    url: str
    token: str


class Driver(Protocol):
    """One connection to a program. A call that fails raises `UpstreamError`."""

    label: str  # the program's name
    name: str  # the same, with its version
    settle_seconds: float  # how long after a request its effect may still appear, if sending it again would double it

    def cannot_write(self, session: Session) -> str | None:
        """Gives the reason why this program cannot continue the session, if there is one."""

    def cannot_work_in(self, directory: str) -> str | None:
        """Gives the reason why this program cannot run in the folder, if there is one."""

    def new_session_id(self) -> str: ...

    def new_message_id(self) -> str: ...

    def events(self) -> AsyncGenerator[Event, None]:
        """Yields `Connected`, then all that happens. Raises `UpstreamError` when the stream breaks or stalls."""

    async def live_state(self, recent: Sequence[Session]) -> LiveState:
        """Reads what is running. `recent` are the source's sessions, newest first."""

    async def offer(self, directory: str) -> Offer:
        """Lists the models and agents of a folder. This may start the program there."""

    async def find_files(self, directory: str, query: str, limit: int) -> list[str]: ...

    async def provide_tools(self, directory: str, tools: ToolServer, *, renew: bool) -> bool:
        """Registers our tools, and returns once a model would see them. False where it cannot have them."""

    async def create(self, wanted_id: str, new: NewSession, prompt: Prompt) -> str:
        """Makes a session and gives its ID, which is `wanted_id` where the program lets it be chosen."""

    async def find_created(self, wanted_id: str, new: NewSession) -> str | None:
        """Finds the session of an earlier `create` whose answer was lost, unless repeating that call is harmless."""

    async def prompt(self, session: Session, message_id: str, prompt: Prompt) -> None:
        """Sends a prompt, to be stored under this ID. `MessageLog.has_received` looks for it afterwards."""

    async def session_rules(self, session: Session) -> list[Rule]: ...

    async def set_session_rules(self, session: Session, rules: Sequence[Rule]) -> None:
        """Replaces a session's rules. They begin with one that matches everything."""

    async def stop(self, session: Session, command_ids: Sequence[str]) -> None:
        """Stops the run, and those of the user's commands that `CommandStarted` has told of."""

    async def decide(self, request: UserRequest, decision: Decision, message: str | None) -> None: ...

    async def answer(self, request: UserRequest, answers: Sequence[Sequence[str]] | None) -> None:
        """Answers a request's questions. None dismisses them."""


@runtime_checkable
class CanRunCommands(Protocol):
    """Its prompts may carry a `ShellCommand` or a `SlashCommand`."""

    async def commands(self, directory: str) -> list[OfferedCommand]: ...


@runtime_checkable
class CanQueue(Protocol):
    """It keeps a prompt outside the transcript until the agent takes it."""

    async def resume(self, session: Session, message_id: str, *, report: bool) -> None:
        """Starts the run of a prompt that was left waiting when the agent stopped."""

    async def cancel_queued(self, session: Session, message_id: str) -> None: ...


@runtime_checkable
class CanFork(Protocol):
    async def fork(self, session: Session, before: str | None) -> str:
        """Copies the messages before the named one, or all, and gives the new session's ID."""


@runtime_checkable
class CanUndo(Protocol):
    can_undo_within_turn: bool

    async def undo(self, session: Session, message_id: str) -> None:
        """Hides the messages from this one on. Files are left alone as far as the program allows."""

    async def redo(self, session: Session) -> None: ...


@runtime_checkable
class CanCompact(Protocol):
    async def compact(self, session: Session, model: ModelChoice) -> None: ...


@runtime_checkable
class CanRename(Protocol):
    async def rename(self, session: Session, title: str) -> None: ...


@runtime_checkable
class CanArchive(Protocol):
    async def archive(self, session: Session, archived: bool) -> None: ...


@runtime_checkable
class CanDelete(Protocol):
    async def delete(self, session_id: str) -> None: ...


_CAPABILITIES: dict[Capability, type] = {
    "commands": CanRunCommands,
    "queue": CanQueue,
    "fork": CanFork,
    "undo": CanUndo,
    "compact": CanCompact,
    "rename": CanRename,
    "archive": CanArchive,
    "delete": CanDelete,
}


def capabilities_of(driver: Driver) -> list[Capability]:
    return [name for name, protocol in _CAPABILITIES.items() if isinstance(driver, protocol)]


def unsupported(driver: Driver, action: str) -> Refusal:
    return Refusal("conflict", f"{driver.name} cannot {action}.")


class Connector(Protocol):
    """Finds or starts a source's program, and gives drivers for it."""

    @property
    def owns_process(self) -> bool:
        """Whether stopping Threadrail ends the program's runs."""

    def connect(self) -> AbstractAsyncContextManager[Driver]:
        """Gives a driver, and closes it afterwards. Raises `NoDriver` where waiting will not help."""

    async def mismatch(self, driver: Driver) -> str | None:
        """Gives the reason why nothing may be sent, if the program keeps other sessions than those that we read."""

    def could_run_elsewhere(self, session: Session, since_ms: int) -> bool:
        """Tells whether a process other than the connected one may have been running the session since then."""

    def take_caller(self, meta: Mapping[str, Any], headers: Mapping[str, str], arguments: dict[str, Any]) -> str | None:
        """Gives the session that calls one of our tools, and removes from the arguments what has named it."""

    async def release(self) -> None:
        """Stops any process that it has started."""
