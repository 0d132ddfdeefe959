"""A place in a session, and its address."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote

ZONE_HEADER = "x-time-zone"  # the reader's, by its IANA name
ZONE_PARAMETER = "timeZone"  # the same, for a download

_PATH = re.compile(r"/s/([^/]+)(?:/m/([^/]+))?/?")


class Opened(NamedTuple):
    """A part of a message that shows more than it does at first."""

    message_id: str
    part: str
    height: float
    is_whole: bool
    folds: Sequence[int]  # which of the folds inside it are open
    scrolls: Sequence[Sequence[float]]  # of each box inside it: left and top


class Place(NamedTuple):
    """A message and how far its top lies below the top of the view. Without a message, an end of the session."""

    session_id: str
    message_id: str | None = None
    offset: float = 0
    end: Literal["latest", "oldest"] = "latest"
    saved: bool = False  # remembered for the reader rather than asked for, so it may vanish without a word
    opened: tuple[Opened, ...] = ()  # in view

    @classmethod
    def parse(cls, path: str) -> "Place | None":
        found = _PATH.fullmatch(path)
        if found is None:
            return None
        return cls(unquote(found[1]), found[2] and unquote(found[2]))

    @property
    def path(self) -> str:
        if self.message_id:
            return f"/s/{segment(self.session_id)}/m/{segment(self.message_id)}"
        return f"/s/{segment(self.session_id)}"


def segment(identifier: str) -> str:
    """Quotes an ID as one segment of a URL."""
    return quote(identifier, safe="")
