"""What a driver tells of the runs that it sees."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from threadrail.domain.model import FileChange, Retry

Decision = Literal["once", "always", "reject"]
StreamKind = Literal["text", "reasoning", "output"]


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


class UserRequest(Struct, frozen=True, kw_only=True):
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


class LiveState(Struct, frozen=True):
    """What is going on at one moment. It is read whenever events may have been missed."""

    busy: set[str]
    requests: list[UserRequest]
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
Event = Connected | RunEvent | UserRequest | Answered | Delta | PartEnded | Written
