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
