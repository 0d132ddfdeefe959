"""Text measured in UTF-16 code units, as the agents' JavaScript host counts it."""

from typing import NamedTuple

_ENCODING = "utf-16-le"


class Slice(NamedTuple):
    text: str
    start: int
    end: int
    total: int


def length(text: str) -> int:
    return len(text.encode(_ENCODING)) // 2


def take(text: str, offset: int, count: int) -> Slice:
    """Cuts a slice without splitting a pair: a start inside one backs up, and an end inside one leaves it out.

    A slice that would then be empty takes the whole pair, so that paging always advances.
    """
    if offset < 0 or count < 1:
        raise ValueError("A slice needs an offset of at least 0 and a count of at least 1")
    units = text.encode(_ENCODING)
    total = len(units) // 2

    def inside_pair(index: int) -> bool:
        return index < total and 0xDC <= units[2 * index + 1] <= 0xDF

    start = min(offset, total)
    start -= inside_pair(start)
    end = min(start + count, total)
    if inside_pair(end):
        end += 1 if end - 1 == start else -1
    return Slice(units[2 * start : 2 * end].decode(_ENCODING), start, end, total)
