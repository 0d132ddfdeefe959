"""What the rest of the server may ask of a coding agent, and what it hears back."""

from collections.abc import AsyncGenerator, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from threadrail.errors import Refusal
from threadrail.model import Attachment, FileChange, ModelChoice, Retry, Session
from threadrail.permissions import Rule

Decision = Literal["once", "always", "reject"]
StreamKind = Literal["text", "reasoning", "output"]


class UpstreamError(Exception):
    """Carries a status alone: the agent's own words may hold paths, ports and secrets."""

    def __init__(self, status: int | None) -> None:
        super().__init__(f"status {status}" if status else "no answer")
        self.status = status

    @property
    def ambiguous(self) -> bool:
        """Whether the request may have taken effect all the same. 1.x answers 499 when its own work is interrupted."""
        return self.status is None or self.status in (408, 429, 499) or not 400 <= self.status < 500


def explain(error: UpstreamError) -> Refusal:
    if error.status == 409:
        return Refusal("conflict", "OpenCode cannot do that while the session is running. Stop the run first.")
    return Refusal("upstream", "OpenCode did not answer." if error.ambiguous else f"OpenCode refused that ({error}).")


class Mention(Struct, frozen=True, tag=True):
    agent: str


class ShellCommand(Struct, frozen=True, tag=True):
    line: str


class SlashCommand(Struct, frozen=True, tag=True):
    name: str
    arguments: str


class Prompt(Struct, frozen=True, kw_only=True):
    """Anything that is sent to a session. A queued one is stored as it is, in state.db."""

    parts: Sequence[str | Attachment | Mention]
    command: ShellCommand | SlashCommand | None = None  # in the place of text
    model: ModelChoice | None = None  # None keeps the session's
    agent: str | None = None
    wakes: bool = True  # False stores it for the next run
    report: dict[str, str] | None = None  # marks the text as a child's report rather than the user's words


class NewSession(Struct, frozen=True, kw_only=True):
    directory: str
    title: str | None = None
    parent_id: str | None = None
    metadata: dict[str, Any] | None = None
    rules: Sequence[Rule] = ()


class ModelOffer(Struct, frozen=True):
    choice: ModelChoice
    name: str
    variants: list[str]
    context_tokens: int
    inputs: list[str]  # what it can read: text, image, pdf, audio, video


class AgentOffer(Struct, frozen=True):
    name: str
    description: str
    mode: str
    hidden: bool
    rules: list[Rule]


class Offer(Struct, frozen=True):
    """What can be chosen in one directory. The default model and agent come first."""

    models: list[ModelOffer]
    agents: list[AgentOffer]


class Command(Struct, frozen=True):
    name: str
    description: str


class Option(Struct, frozen=True):
    label: str
    description: str = ""
    value: str | None = None


class Condition(Struct, frozen=True):
    """Holds while the question of that key has that answer, or while it has not."""

    key: str
    answer: str
    equal: bool


class Question(Struct, frozen=True):
    text: str
    options: list[Option]
    multiple: bool = False
    custom: bool = True
    key: str = ""
    kind: str = "string"
    required: bool = True
    default: Sequence[str] = ()
    url: str | None = None  # a page to visit before answering
    when: Sequence[Condition] = ()  # it is asked only while all of these hold


class Request(Struct, frozen=True, kw_only=True):
    """A run waits for the user: for a permission if `action` is set, else for answers."""

    id: str
    session_id: str
    directory: str
    action: str = ""
    resources: Sequence[str] = ()
    always: Sequence[str] = ()  # the patterns that "always" would allow
    reach: str = ""  # where and for how long it would
    call: tuple[str, str] | None = None  # the IDs of the message and of the tool call that asks
    changes: Sequence[FileChange] = ()
    asker: str = ""  # the tool server that has the questions, if it is not the agent
    message: str = ""
    questions: Sequence[Question] = ()


class Snapshot(Struct, frozen=True):
    busy: set[str]
    requests: list[Request]
    retrying: dict[str, Retry] = {}
    commands: dict[str, str] = {}  # the session of each of the user's running commands


class Connected(Struct, frozen=True):
    pass


class RunStarted(Struct, frozen=True):
    """Also says that a run goes on after trouble."""

    session_id: str


class RunFailed(Struct, frozen=True):
    session_id: str
    cause: str


class Retrying(Struct, frozen=True):
    session_id: str
    retry: Retry


class CommandStarted(Struct, frozen=True):
    """A command of the user's, where the agent does not count it as a run."""

    session_id: str
    command_id: str


class CommandEnded(Struct, frozen=True):
    session_id: str
    command_id: str


class ToolEnded(Struct, frozen=True):
    session_id: str


class RunEnded(Struct, frozen=True):
    session_id: str


class Answered(Struct, frozen=True):
    request_id: str


class Delta(Struct, frozen=True):
    """Text that is not in the database yet. Without any, the start of a part."""

    session_id: str
    message_id: str
    key: str
    kind: StreamKind
    text: str = ""
    replaces: bool = False


class PartEnded(Struct, frozen=True):
    session_id: str
    message_id: str
    key: str


class Written(Struct, frozen=True):
    """Something was stored."""


RunEvent = RunStarted | Retrying | RunFailed | RunEnded | CommandStarted | CommandEnded | ToolEnded
Event = Connected | RunEvent | Request | Answered | Delta | PartEnded | Written


class ToolServer(Struct, frozen=True):
    """Where the agent finds Threadrail's tools."""

    url: str
    token: str


class Agent(Protocol):
    name: str
    process_id: int | None
    can_queue: bool
    can_undo_within_turn: bool
    settle_seconds: float  # how long after a request its effect may still appear, if sending it again would double it

    def writes(self, session: Session) -> bool: ...

    def cannot_work_in(self, directory: str) -> str | None:
        """The reason, if there is one."""

    def events(self) -> AsyncGenerator[Event, None]:
        """Begins with `Connected`. Raises `UpstreamError` when the stream breaks or stalls."""

    async def snapshot(self, recent: Sequence[Session]) -> Snapshot: ...

    async def offer(self, directory: str) -> Offer: ...

    async def commands(self, directory: str) -> list[Command]: ...

    async def find_files(self, directory: str, query: str, limit: int) -> list[str]: ...

    async def provide_tools(self, directory: str, tools: ToolServer, *, renew: bool) -> bool:
        """Returns once a model would see them. False where this server cannot have them."""

    async def create(self, wanted_id: str, new: NewSession, prompt: Prompt) -> str:
        """Gives the session's ID, which is `wanted_id` where the agent lets it be chosen."""

    async def find_created(self, wanted_id: str, new: NewSession) -> str | None:
        """The session of an earlier `create` whose answer was lost, unless repeating that call is harmless."""

    async def prompt(self, session: Session, message_id: str, prompt: Prompt) -> None: ...

    async def resume(self, session: Session, message_id: str, *, report: bool) -> None:
        """Starts the run of a prompt that was left waiting when the agent stopped."""

    async def cancel_queued(self, session: Session, message_id: str) -> None: ...

    async def session_rules(self, session: Session) -> list[Rule]: ...

    async def set_session_rules(self, session: Session, rules: Sequence[Rule]) -> None:
        """They begin with one that matches everything."""

    async def stop(self, session: Session) -> None: ...

    async def stop_command(self, session: Session, command_id: str) -> None:
        """For one that `CommandStarted` has told of."""

    async def decide(self, request: Request, decision: Decision, message: str | None) -> None: ...

    async def answer(self, request: Request, answers: Sequence[Sequence[str]] | None) -> None:
        """None dismisses the questions."""

    async def rename(self, session: Session, title: str) -> None: ...

    async def archive(self, session: Session, archived: bool) -> None: ...

    async def delete(self, session_id: str) -> None: ...

    async def compact(self, session: Session, model: ModelChoice) -> None: ...

    async def fork(self, session: Session, before: str | None) -> str: ...

    async def undo(self, session: Session, message_id: str) -> None:
        """Hides the messages from this one on. Files are left alone as far as the agent allows."""

    async def redo(self, session: Session) -> None: ...

    async def close(self) -> None: ...
