"""Sessions, messages and parts, as all code outside `sources/` sees them."""

import base64
from collections.abc import Callable
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote_to_bytes

from msgspec import Struct
from msgspec.structs import replace

from threadrail.domain.paths import name_within
from threadrail.domain.report import Submission
from threadrail_shared.leaf import Position, ToolKind

MAX_MESSAGE_BYTES = 16 << 20
COMPACTION_FAILED = "The compaction failed"
# None of these can hold a script.
DISPLAYED_IMAGE_TYPES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp", "image/avif"})


class Usage(Struct, frozen=True):
    """What model calls have used. No token is in two kinds."""

    # In dollars where the source records it. An estimate is only made when asked for, and is None for an unknown model.
    price: float | Callable[[], float | None] = 0
    input: int = 0
    output: int = 0
    reasoning: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def kinds(self) -> tuple[int, int, int, int, int]:
        return self.input, self.output, self.reasoning, self.cache_read, self.cache_write

    @property
    def tokens(self) -> int:
        return sum(self.kinds)

    @property
    def known_cost(self) -> float | None:
        return self.price() if callable(self.price) else self.price

    @property
    def cost(self) -> float:
        return self.known_cost or 0

    @property
    def estimated(self) -> bool:
        return callable(self.price)

    @property
    def unpriced(self) -> int:
        """The tokens that `cost` leaves out."""
        return self.tokens if self.known_cost is None else 0


class ModelChoice(Struct, frozen=True):
    provider: str
    model: str
    variant: str | None = None

    def __str__(self) -> str:
        return f"{self.provider}/{self.model}"


class Branch(Struct, frozen=True):
    """Another continuation of the same session, stored apart from it."""

    id: str
    label: str


class Session(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    stored_id: str  # as the source's own program knows it
    source: str
    layout: str  # where and how the messages are stored; only the source interprets it
    title: str
    directory: str
    project_id: str
    project_root: str
    workspace_id: str | None
    parent_id: str | None
    fork_of: str | None
    created: int
    updated: int
    archived: bool
    agent: str | None
    model: ModelChoice | None
    spent: Usage | None  # where the source keeps a total, which also covers titles and messages that are gone
    failed: bool
    undo_message_id: str | None
    undo_part_id: str | None
    branches: tuple[Branch, ...] = ()
    is_branch: bool = False  # it is reached from its session, and is not listed

    @property
    def cost(self) -> float:
        return self.spent.cost if self.spent else 0

    @property
    def identity(self) -> str:
        """Positions mean the same only while this does."""
        return f"{self.layout}.{self.created}"

    @property
    def undo(self) -> str:
        """Names the staged-undo boundary; empty if there is none."""
        return "/".join(filter(None, (self.undo_message_id, self.undo_part_id)))


class Header(NamedTuple):
    """A message without its content. The stamp changes when the content does."""

    id: str
    position: Position
    stamp: str

    @property
    def size(self) -> int:
        return int(self.stamp.rpartition("-")[2])


class Text(Struct, frozen=True, tag=True):
    text: str
    key: str = ""  # what the agent's events call this part while it is being written


class Reasoning(Struct, frozen=True, tag=True):
    text: str
    key: str = ""


class Attachment(Struct, frozen=True, tag=True):
    name: str
    mime: str
    url: str

    @property
    def is_picture(self) -> bool:
        return self.mime in DISPLAYED_IMAGE_TYPES

    @property
    def safe_mime(self) -> str:
        if self.is_picture:
            return self.mime
        return "application/octet-stream"

    def inline_content(self) -> bytes | None:
        """Decodes a `data:` URL, and gives None for any other. Raises `ValueError` if it is damaged."""
        if not self.url.startswith("data:"):
            return None
        kind, _, data = self.url.partition(",")
        if kind.endswith(";base64"):
            return base64.b64decode(data)
        return unquote_to_bytes(data)


class FileChange(Struct, frozen=True):
    path: str
    patch: str
    additions: int
    deletions: int
    old_path: str = ""  # of a file that was moved
    replaces: bool = False  # the file existed, and the call does not say what it held


ToolStatus = Literal["running", "completed", "failed", "rejected", "stopped"]


class Todo(Struct, frozen=True):
    text: str
    status: str  # pending, in_progress, completed or cancelled


class AskedQuestion(Struct, frozen=True):
    text: str
    options: tuple[str, ...]
    answer: str | None


class Amount(Struct, frozen=True):
    """What a call has found: lines read, files listed, matches, or a language server's errors."""

    number: int
    noun: Literal["line", "entry", "file", "match", "error"]
    total: int | None = None
    has_more: bool = False


class Tool(Struct, frozen=True, tag=True, kw_only=True):
    """A tool call. `name` and `input` are the source's own, and are only shown or searched, never interpreted."""

    call_id: str
    name: str
    kind: ToolKind
    status: ToolStatus
    input: dict[str, Any]
    target: str  # what the call is about: a command, a path, a pattern
    output: str = ""  # without wrappers; the lines of a file that was read are numbered, as in "12: text"
    amount: Amount | None = None
    error: str = ""  # for a rejected call, the user's reason
    exit_code: int | None = None
    changes: tuple[FileChange, ...] = ()
    child_id: str | None = None
    own_name: str = ""  # where it is one of Threadrail's tools, such as post_report
    description: str = ""  # the model's own words for the call
    paths: tuple[str, ...] = ()  # the files and folders that it names
    task: str = ""  # for a subagent
    plan: str = ""  # in Markdown
    todos: tuple[Todo, ...] = ()
    questions: tuple[AskedQuestion, ...] = ()
    ended: int | None = None
    by_user: bool = False  # a command that the user ran, not the model


NoticeKind = Literal[
    "context",
    "command",
    "compaction",
    "switch",
    "done",
    "stopped",
    "cut",
    "error",
    "unknown",
    "oversized",
    "unreadable",
]


class Notice(Struct, frozen=True, tag=True):
    """Anything in a transcript that neither the user nor the model said."""

    kind: NoticeKind
    title: str
    text: str = ""


class ReportNotice(Struct, frozen=True, tag=True):
    """A child's report, as it was delivered to its parent."""

    report_id: str
    child_id: str
    title: str
    status: str
    text: str  # what the parent's model was given
    whole: Submission | None = None  # None once the report has been deleted


Part = Text | Reasoning | Attachment | Tool | Notice | ReportNotice


class Retry(Struct, frozen=True):
    """The provider has refused a step, which the agent will try again."""

    cause: str
    at: int


class StepSnapshots(Struct, frozen=True):
    """The agent's own git trees from before and after a step that changed files. A stopped step may lack the second."""

    before: str
    after: str | None
    files: tuple[str, ...]


class Message(Struct, frozen=True, kw_only=True):
    header: Header
    role: Literal["user", "assistant", "system"]
    parts: list[Part]
    created: int = 0
    completed: int | None = None
    finished: bool = True
    agent: str | None = None
    model: ModelChoice | None = None
    usage: Usage | None = None
    origin: str = ""  # names the model's call, where other sessions' files may have copies of the message
    mentions: tuple[str, ...] = ()  # the agents that a prompt names
    retry: Retry | None = None
    snapshots: StepSnapshots | None = None

    @property
    def id(self) -> str:
        return self.header.id

    @property
    def tools(self) -> list[Tool]:
        return [part for part in self.parts if isinstance(part, Tool)]

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text) and part.text)

    def changes(self, directory: str) -> list[FileChange]:
        """Tools name one file in several ways; here it is always relative to the session's folder."""
        return [
            replace(change, path=name_within(change.path, directory), old_path=name_within(change.old_path, directory))
            for tool in self.tools
            for change in tool.changes
        ]


class Queued(Struct, frozen=True):
    """A prompt that the agent has accepted but not yet taken into the transcript."""

    id: str
    text: str
    is_report: bool
    steers: bool
