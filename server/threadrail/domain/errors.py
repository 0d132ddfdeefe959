"""The one family of exceptions that callers branch on."""

from typing import Literal

Reason = Literal[
    "invalid",
    "unauthorized",
    "forbidden",
    "not_found",
    "session_missing",
    "anchor_missing",
    "conflict",
    "too_large",
    "upstream",
    "unavailable",
    "storage",
]


class Refusal(Exception):
    """A request that cannot be served. The message names the cause and is safe to show."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason: Reason = reason
        self.message = message

    @property
    def is_temporary(self) -> bool:
        """Whether the same request may succeed later."""
        return self.reason in ("upstream", "unavailable", "storage")


class UpstreamError(Refusal):
    """A call to a source's program has failed. Its own words are left out, since they may hold paths and secrets."""

    def __init__(self, program: str, status: int | None) -> None:
        """`status` is as in HTTP, and None where there was no answer."""
        self.status = status
        if status == 409:
            cause = f"{program} cannot do that while the session is running. Stop the run first."
            super().__init__("conflict", cause)
        elif self.ambiguous:
            super().__init__("upstream", f"{program} did not answer.")
        else:
            super().__init__("upstream", f"{program} refused that (status {status}).")

    @property
    def ambiguous(self) -> bool:
        """Whether the call may have taken effect all the same. 499 means that the program's work was interrupted."""
        return self.status is None or self.status in (408, 429, 499) or not 400 <= self.status < 500


class NoDriver(Refusal):
    """A source's program cannot be driven. The message says what to do."""

    def __init__(self, message: str) -> None:
        super().__init__("unavailable", message)


def no_such_session() -> Refusal:
    return Refusal("session_missing", "There is no such session. It may have been deleted.")
