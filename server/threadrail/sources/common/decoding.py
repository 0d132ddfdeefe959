"""JSON decoding for stored records, which may hold anything."""

import re
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

# Every escape is consumed from the left, so that the text of an escaped backslash is never taken for one.
_ESCAPE = re.compile(r"(\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\\\)|\\u[dD][89a-fA-F]\w\w")
_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def decode(decoder: msgspec.json.Decoder[T], data: bytes | msgspec.Raw | None) -> T | None:
    """Decodes a record, or gives None if it does not have the decoder's shape."""
    if data is None:
        return None
    try:
        return decoder.decode(data)
    except _ERRORS:
        pass
    # JavaScript cuts long output by UTF-16 unit, which can leave half of a character.
    repaired = _ESCAPE.sub(lambda found: found[1] or "\ufffd", bytes(data).decode(errors="replace"))
    try:
        return decoder.decode(repaired)
    except _ERRORS:
        return None


ANY: msgspec.json.Decoder[Any] = msgspec.json.Decoder()
OBJECT = msgspec.json.Decoder(dict[str, Any])


def text_in(value: object) -> str:
    return value if isinstance(value, str) else ""


def objects_in(value: object) -> list[dict[str, Any]]:
    """Keeps the objects of a list. A model may have passed anything where one belongs."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]
