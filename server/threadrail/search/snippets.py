"""Cuts the passage that shows why something is a hit. The index keeps no text, so it comes from the source."""

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from threadrail.domain.model import Message, Tool
from threadrail.index.documents import changed_lines, paths_of, texts_of
from threadrail.search.query import Query
from threadrail_shared.words import Phrase, locate

SNIPPET_CHARS = 200
COMPARED_MATCHES = 4

Passage = tuple[int | None, str, list[Phrase]]  # the index of its part, its text, and what to look for in it


class Snippet(NamedTuple):
    part: int | None
    text: str
    matches: list[tuple[int, int]]


def message_snippet(message: Message, query: Query, chars: int = SNIPPET_CHARS) -> Snippet:
    def passages() -> Iterator[Passage]:
        parts = list(enumerate(message.parts))
        changed = query.phrases("changed")
        if changed:
            edits = ((index, change) for index, part in parts if isinstance(part, Tool) for change in part.changes)
            yield from ((index, changed_lines(change), changed) for index, change in edits)
        yield from ((index, text, query.phrases()) for index, part in parts for text in texts_of(part))
        yield from ((index, path, query.phrases("file")) for index, part in parts for path in paths_of(part))

    return _best(passages(), query, chars)


def plain_snippet(texts: list[str], query: Query, chars: int) -> Snippet:
    return _best(((None, text, query.phrases()) for text in texts), query, chars)


def _best(passages: Iterable[Passage], query: Query, chars: int) -> Snippet:
    """The first passage that has the most of its phrases, where it has them closest together."""
    best: tuple[int, int | None, str, int] = (-1, None, "", 0)
    for part, text, phrases in passages:
        found = ([start for start, _ in islice(locate(text, [phrase]), COMPARED_MATCHES)] for phrase in phrases)
        starts = list(filter(None, found))
        if len(starts) > best[0]:
            best = len(starts), part, text, _densest(starts, chars // 2)
        if starts and len(starts) == len(phrases):
            break
    _, part, text, match = best
    start = max(0, match - chars // 5)
    if start:  # leave out the rest of a word
        start += sum(1 for _ in takewhile(str.isalnum, text[start : match - chars // 10]))
    cut = " ".join(text[start : start + chars].replace("\0", " ").split())
    cut = f"{'…' if start else ''}{cut}{'…' if start + chars < len(text) else ''}"
    return Snippet(part, cut, list(locate(cut, query.highlights)))


def _densest(starts: list[list[int]], reach: int) -> int:
    def phrases_after(place: int) -> int:
        return sum(any(place <= start < place + reach for start in each) for each in starts)

    return max(sorted(start for each in starts[:COMPARED_MATCHES] for start in each), key=phrases_after, default=0)
