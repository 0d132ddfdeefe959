"""The base of the types that cross HTTP, and the limits that they share."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, ValidationError

Identifier = Annotated[str, Meta(min_length=1, max_length=256)]
PathText = Annotated[str, Meta(min_length=1, max_length=4096)]
SourceName = Literal["opencode", "claude", "codex"]
QueryText = Annotated[str, Meta(max_length=2000)]


def typed_path(text: str) -> str:
    """Reads a path as people paste it: with spaces or quotes around it, a tilde, a trailing slash."""
    if not os.path.isabs(text) or not os.path.isdir(text):  # noqa: PTH112, PTH117 - `Path` raises for overlong names
        text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    path = Path(text)
    return str(Path.home().joinpath(*path.parts[1:]) if path.parts[:1] == ("~",) else path)


def in_plain_words(error: ValidationError) -> str:
    """Rewords the faults that a person can make by typing. The others are a program's, and stay exact."""
    problem, _, place = str(error).partition(" - at `$")
    name = place.strip(".`") or "text"
    too_long = re.fullmatch(r"Expected `str` of length <= (\d+)", problem)
    if too_long:
        return f"The {name} is over the limit of {int(too_long[1]):,} characters."
    if problem in ("Expected `str` of length >= 1", r"Expected `str` matching regex '\\S'"):
        return f"The {name} must not be empty."
    return str(error)


def _wire_name(field: str) -> str:
    """Spells a field for the wire: session_id is sessionID."""
    first, *rest = field.split("_")
    return first + "".join({"id": "ID", "ids": "IDs"}.get(word, word.title()) for word in rest)


class Wire(Struct, rename=_wire_name):
    pass


class Camel(Struct, rename="camel", forbid_unknown_fields=True):
    """For the agents' tools, whose names are spelt threadId."""


class Done(Wire):
    ok: bool = True


class SessionAddress(Wire):
    session_id: Identifier


class MessageAddress(SessionAddress):
    message_id: Identifier
