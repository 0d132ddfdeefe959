"""How an attempt to send a prompt can end."""

from typing import Literal

from threadrail.domain.errors import Reason, Refusal
from threadrail.domain.wire import Wire
from threadrail.state.journal import Operation

Phase = Literal["validate", "conflict", "unavailable", "create", "prompt", "internal"]


class SessionOfPrompt(Wire, omit_defaults=True):
    """A session that has since been deleted has only its ID."""

    id: str
    title: str | None = None
    directory: str | None = None
    project_id: str | None = None
    parent_id: str | None = None
    created: int | None = None


class Result(Wire, kw_only=True, omit_defaults=True):
    """`ambiguous` says that the prompt may have been accepted: send the same request again to find out."""

    ok: bool
    phase: Phase | None = None
    error: str | None = None
    errors: list[str] | None = None
    ambiguous: bool | None = None
    session: SessionOfPrompt | None = None
    message_id: str | None = None
    stored_message_id: str | None = None


class PromptFailure(Refusal):
    """A refusal that also says how far the prompt got. With `operation`, its session exists."""

    def __init__(
        self,
        reason: Reason,
        phase: Phase,
        summary: str,
        errors: list[str] | None = None,
        operation: Operation | None = None,
    ) -> None:
        super().__init__(reason, "; ".join(errors or [summary]))
        self.operation = operation
        self.result = Result(ok=False, phase=phase, error=summary, errors=errors)
        if operation:
            self.result.ambiguous = self.is_temporary


def invalid(errors: list[str], reason: Reason = "invalid") -> PromptFailure:
    return PromptFailure(reason, "validate", "The request is not valid.", errors)


def key_conflict() -> PromptFailure:
    return PromptFailure("conflict", "conflict", "This messageID was already used for another request.")
