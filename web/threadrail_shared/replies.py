"""The replies and live updates that the page reads. The server builds them from these same types."""

from typing import Literal, TypedDict

from threadrail_shared.leaf import Position

Capability = Literal["commands", "queue", "fork", "undo", "compact", "rename", "archive", "delete"]
ConnectionState = Literal["connected", "connecting", "absent"]
RunKind = Literal[
    "waiting",  # for a permission or an answer
    "retrying",
    "running",
    "succeeded",
    "cut_off",  # the answer reached the model's limit
    "failed",
    "stopped",  # by someone
    "unfinished",  # it has no end, and nothing runs it, as after a crash
]

# Reading


class ScopeFields(TypedDict):
    directory: str
    projectID: str
    workspaceID: str | None


class SessionHeadFields(TypedDict):
    id: str
    title: str
    source: str
    scope: ScopeFields
    undo: str
    html: str


class RenderedWindow(TypedDict):
    session: SessionHeadFields
    rows: list[tuple[str, Position, str, str]]  # ID, position, stamp, HTML
    hasOlder: bool
    hasNewer: bool
    version: str


class LaunchFields(TypedDict):
    origin: str
    id: str


class PageState(TypedDict):
    """What a page arrives with. The rows of its window have no HTML, since that is in the page."""

    build: str
    launch: LaunchFields
    folder: str
    defaultSource: str
    sidebarRows: int
    window: RenderedWindow | None


class SidebarSlab(TypedDict):
    html: str
    total: int
    first: int  # the index of its first row
    revealed: int | None  # the row of the session that was asked for
    expanded: str | None  # the project that had to be shown whole for that


class MessagePreview(TypedDict):
    id: str
    text: str
    tools: str
    html: str


class Previews(TypedDict):
    status: Literal["previews"]
    entries: list[MessagePreview]


class AboutMessage(TypedDict):
    caption: str
    markdown: str
    text: str
    attachments: list[tuple[int, str, str]]  # the index of the part, its name and its type
    mentions: dict[str, dict[str, str]]  # the part for each @word


class FoundMessage(TypedDict):
    messageID: str | None
    note: str  # what the reader has landed on


class RenderedResults(TypedDict):
    html: str
    reading: str  # how the query was read, as HTML
    status: str
    hasMore: bool
    complete: bool


class Occurrence(TypedDict):
    """A text in one part of a message, and how often it begins there before."""

    part: int | None
    text: str
    number: int


class Counts(TypedDict):
    """Occurrences in each message of some stretches of a session, by the index of a stretch's first message."""

    stretches: list[tuple[int, list[int]]]
    done: int
    total: int


# Prompting


class Choices(TypedDict, total=False):
    agent: str
    model: str  # as provider/model
    variant: str  # empty for the model's default


class PanelState(TypedDict):
    problem: str | None  # why nothing can be sent
    run: RunKind
    busy: bool
    busyDescendants: int
    choices: Choices
    contextTokens: int
    archived: bool
    resumeCommand: str
    html: str


class ModelInfo(TypedDict):
    providerID: str
    modelID: str
    name: str
    variants: list[str]
    contextTokens: int
    inputs: list[str]


class AgentInfo(TypedDict):
    name: str
    description: str
    mode: str


class Models(TypedDict):
    """`directory` is null where these are the ones for every folder. Without models, `problem` says what to do."""

    models: list[ModelInfo]
    agents: list[AgentInfo]
    directory: str | None
    problem: str | None


class InboxItem(TypedDict):
    id: str
    lineage: list[str]  # the asking session and its ancestors
    title: str
    program: str
    html: str


class Suggestion(TypedDict):
    text: str
    hint: str
    part: dict[str, str] | None


class CalledOff(TypedDict):
    arrivedIn: str | None


class MadeSession(TypedDict):
    """The one field that the page reads of a session in the public API."""

    id: str


class StartedConversation(TypedDict):
    session: MadeSession


# Files


class ShownPlan(TypedDict):
    messageID: str
    state: str
    movesFiles: bool
    overlaps: bool
    html: str


class Staying(TypedDict):
    path: str
    reason: str


class Moved(TypedDict):
    """`files` are those that differ now. `binID` names the copies of what was overwritten."""

    ok: bool
    files: list[str]
    staying: list[Staying]
    binID: str | None


class Merged(TypedDict):
    """`files` are those that the merge has changed in the parent's checkout."""

    ok: bool
    branch: str | None
    commit: str
    files: list[str]


class Restored(TypedDict):
    """`files` are those that differ now, and null for a worktree. `binID` names the copies of what they held."""

    ok: bool
    checkout: str
    files: list[str] | None
    binID: str | None


class Deleted(TypedDict):
    """`binID` names the session's worktree, if it had one."""

    ok: bool
    deleted: list[str]
    binID: str | None


# Over the WebSocket, each with its `type`


class Hello(TypedDict):
    build: str


class SourceState(TypedDict):
    state: ConnectionState
    problem: str | None  # why no prompt can be sent


class SourceDetails(SourceState):
    capabilities: list[Capability]


class SourceStates(TypedDict):
    sources: dict[str, SourceDetails]


class IndexStatus(TypedDict):
    ready: bool
    done: int
    total: int


class SessionChanged(TypedDict):
    sessionID: str
    version: str
    settledVersion: str  # stays the same while only the session's tail changes


class StreamUpdate(TypedDict):
    """Text that is being written: finished blocks from number `first` on, and the block that still grows."""

    sessionID: str
    messageID: str
    key: str
    first: int
    blocks: list[str]
    tail: str
