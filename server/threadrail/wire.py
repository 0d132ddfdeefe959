"""The base of the types that cross HTTP, and the limits that they share."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

Identifier = Annotated[str, Meta(min_length=1, max_length=256)]
PathText = Annotated[str, Meta(min_length=1, max_length=4096)]
QueryText = Annotated[str, Meta(max_length=2000)]


def typed_path(text: str) -> str:
    """A path as people paste it: with spaces or quotes around it, a tilde, a trailing slash."""
    path = Path(text.strip().strip("\"'"))
    return str(Path.home().joinpath(*path.parts[1:]) if path.parts[:1] == ("~",) else path)


def _wire_name(field: str) -> str:
    """session_id is sessionID, as in OpenCode's own API."""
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
