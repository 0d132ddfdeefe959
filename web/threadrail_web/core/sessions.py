"""What the page knows of the session that it shows, and how requests about it can fail."""

from dataclasses import dataclass
from typing import Any

from threadrail_shared.replies import ScopeFields

Json = dict[str, Any]


class RequestFailed(Exception):
    """`reason` is the server's, or "offline" where there was no answer."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message


@dataclass(frozen=True)
class SessionHead:
    id: str
    title: str
    source: str
    scope: ScopeFields
    undo: str = ""
    html: str = ""

    @property
    def address(self) -> Json:
        """The fields with which every history request names its session."""
        return {"sessionID": self.id, "scope": self.scope}

    @property
    def identity(self) -> list[str | None]:
        """An outline kept under another identity says nothing about this session."""
        return [self.id, self.scope["directory"], self.scope["projectID"], self.undo]
