"""How an attempt to send a prompt can end."""

from typing import Literal

from threadrail.errors import Reason, Refusal
from threadrail.wire import Wire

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


class Failure(Exception):
    def __init__(self, status: int, phase: Phase, error: str, errors: list[str] | None = None) -> None:
        super().__init__(error)
        self.status = status
        self.result = Result(ok=False, phase=phase, error=error, errors=errors)

    @property
    def cause(self) -> str:
        return "; ".join(self.result.errors or [str(self)])

    def as_refusal(self) -> Refusal:
        reasons: dict[int, Reason] = {400: "invalid", 404: "session_missing", 409: "conflict", 502: "upstream"}
        return Refusal(reasons.get(self.status, "unavailable"), self.cause)


def invalid(errors: list[str], status: int = 400) -> Failure:
    return Failure(status, "validate", "The request is not valid.", errors)


def key_conflict() -> Failure:
    return Failure(409, "conflict", "This messageID was already used for another request.")
