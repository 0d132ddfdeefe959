"""What is sent to a session, and the choices that a source offers for it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from threadrail.domain.model import Attachment, ModelChoice


class Rule(NamedTuple):
    """A permission rule. Of several, the last one that matches decides."""

    action: str
    resource: str
    effect: str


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
    source: str | None = None  # None for the default one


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
    advice: str  # what the user is to do if there are no models


class OfferedCommand(Struct, frozen=True):
    name: str
    description: str
