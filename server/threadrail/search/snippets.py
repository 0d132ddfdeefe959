"""Finds the line that shows why something is a hit. The index keeps no text, so it comes from the source."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from threadrail.domain.model import Message
from threadrail.index.documents import paths_of
from threadrail.render.sections import Section, sections_of
from threadrail.search.query import Query
from threadrail_shared.replies import Occurrence
from threadrail_shared.words import Phrase, flatten, locate, starts_of

SNIPPET_CHARS = 200
MAX_COMPARED_MATCHES = 5000  # in one text
NEAR_CHARS = 120

# How the typed text stands in another. A loose fit begins or ends inside a word, or runs across lines.
WHOLE_LINE, WHOLE_WORDS, LOOSE = 3, 2, 1

_UNCHANGED_LINE = re.compile(r"^[^+\n-].*", re.MULTILINE)


class Sought:
    """A query, and the very text that it was read from."""

    def __init__(self, text: str, query: Query) -> None:
        self.query = query
        self._as_typed = text.split()
        self._pieces = flatten(text).split()
        self._pattern = re.compile(r"\s++".join(map(re.escape, self._pieces)))

    def as_typed_in(self, text: str) -> tuple[int, int, int]:
        """Gives how well the very text stands in another, and where. Letter case only decides between lines."""
        best, flat, start = (0, 0, 0), flatten(text), -1
        for _ in range(MAX_COMPARED_MATCHES if self._pieces else 0):
            found = self._pattern.search(flat, start + 1)
            if found is None:
                break
            start, end = found.span()
            line_start, line_end = _line_around(text, start, end, NEAR_CHARS)
            fit = WHOLE_WORDS
            if _splits_a_word(text, start) or _splits_a_word(text, end) or "\n" in text[start:end]:
                fit = LOOSE
            elif not (text[line_start:start] + text[end:line_end]).strip():
                if text[start:end].split() == self._as_typed:
                    return WHOLE_LINE, start, end
                fit = WHOLE_LINE
            if fit > best[0]:
                best = fit, start, end
        return best


class Spot(NamedTuple):
    """The best place in one section."""

    fit: int = 0
    near_words: int = 0
    words: int = 0
    start: int = 0
    end: int = 0


class Passage(NamedTuple):
    part: int | None = None
    sections: Sequence[Section] = (Section("typed", ""),)  # the part's, up to the one that has the spot
    spot: Spot = Spot()

    @property
    def text(self) -> str:
        return self.sections[-1].readable


class Snippet(NamedTuple):
    text: str
    matches: list[tuple[int, int]]
    line: str


def passage_in(message: Message, directory: str, sought: Sought) -> Passage:
    parts = ((index, sections_of(part, message, directory)) for index, part in enumerate(message.parts))
    best = best_passage(parts, sought)
    if best.spot.fit or best.spot.words:
        return best
    for index, part in enumerate(message.parts):  # only a filter has matched, or a path that its card shortens
        for path in paths_of(part):
            spot = _closest_words(path, sought.query.highlights)
            if spot.words:
                return Passage(index, [Section("title", path)], spot)
    return best


def best_passage(parts: Iterable[tuple[int | None, list[Section]]], sought: Sought) -> Passage:
    """Prefers the very text, then the line with the most words of the query, then the earliest."""
    best = None
    for part, sections in parts:
        for number, section in enumerate(sections):
            spot = _spot(section, section.readable, sought)
            if best is None or _quality(spot) > _quality(best.spot):
                best = Passage(part, sections[: number + 1], spot)
            if spot.fit == WHOLE_LINE:
                return best
    return best or Passage()


def snippet_of(passage: Passage, query: Query, chars: int = SNIPPET_CHARS) -> Snippet:
    """Cuts out the line of a spot. The following lines come too where they have more words, or it is a long one."""
    text, spot = passage.text, passage.spot
    start, _ = _line_around(text, spot.start, spot.start, chars // 5)
    _, line_end = _line_around(text, spot.start, spot.start, chars)
    is_cut = start > 0 and text[start - 1] != "\n"
    if is_cut:  # leave out the rest of a word
        start += sum(1 for _ in takewhile(str.isalnum, text[start : spot.start - chars // 10]))
    end = start + chars
    if chars <= SNIPPET_CHARS and spot.near_words == spot.words and spot.start < spot.end <= line_end:
        end = min(end, line_end)
    goes_on = text[end : end + 1] not in ("", "\n")
    cut = f"{'…' if is_cut else ''}{_one_line(text[start:end])}{'…' if goes_on else ''}"
    matches = list(locate(cut, query.highlights))
    typed = _one_line(text[spot.start : min(spot.end, end)])
    if spot.fit and not query.is_words_alone and typed in cut:
        matches = [(cut.index(typed), cut.index(typed) + len(typed))]
    return Snippet(cut, matches, _one_line(text[start:line_end]))


def occurrence_of(passage: Passage, sought: Sought) -> Occurrence:
    """Names a passage's spot in a way that the page can find in what it shows."""
    *earlier, section = passage.sections
    text, spot = passage.text, passage.spot
    *lines_before, line = section.shown.split("\n")[: text.count("\n", 0, spot.start) + 1]
    line_start = text.rfind("\n", 0, spot.start) + 1
    start, end = spot.start - line_start, spot.end - line_start
    if not text.startswith(line, line_start):  # it is shown without its number, its sign or its markup
        fit, start, end = sought.as_typed_in(line)
        if fit <= LOOSE:
            *_, start, end = _closest_words(line, sought.query.highlights)
    if start == end:
        start, end = len(line) - len(line.lstrip()), len(line.rstrip())
    needle = line[start:end][:SNIPPET_CHARS]
    before = "\0".join([*(each.shown for each in earlier), "\n".join([*lines_before, line[:start]])])
    number = sum(1 for _ in starts_of(needle, before + needle[:-1], overlapping=True))
    return Occurrence(part=passage.part, text=needle, number=number)


def _quality(spot: Spot) -> tuple[int, int, int]:
    return spot.fit, spot.near_words, spot.words


def _spot(section: Section, text: str, sought: Sought) -> Spot:
    query = sought.query
    fit, start, end = sought.as_typed_in(text)
    if fit > LOOSE or (fit and not query.is_words_alone):
        return Spot(fit, 0, 0, start, end)
    changed = query.phrases("changed")
    if changed:
        blanked = _UNCHANGED_LINE.sub(lambda line: " " * len(line[0]), text) if section.kind == "diff" else ""
        return _closest_words(blanked, changed)
    return _closest_words(text, query.phrases())


def _closest_words(text: str, phrases: list[Phrase]) -> Spot:
    matches = list(islice(locate(text, phrases), MAX_COMPARED_MATCHES))
    words = [text[start:end].lower() for start, end in matches]
    best = Spot(words=min(len(set(words)), len(phrases)))
    for index, (start, end) in enumerate(matches):
        _, reach = _line_around(text, start, end, NEAR_CHARS)
        near: dict[str, int] = {}
        for later in range(index, len(matches)):
            if matches[later][1] > reach:
                break
            near.setdefault(words[later], matches[later][1])
        if len(near) > best.near_words:
            best = best._replace(near_words=min(len(near), len(phrases)), start=start, end=max(near.values()))
        if best.near_words == best.words:
            break
    return best


def _line_around(text: str, start: int, end: int, reach: int) -> tuple[int, int]:
    """Widens a span to its line, but by no more than `reach` on each side."""
    lowest, highest = max(0, start - reach), min(len(text), end + reach)
    line_end = text.find("\n", end, highest)
    return text.rfind("\n", lowest, start) + 1 or lowest, highest if line_end < 0 else line_end


def _splits_a_word(text: str, index: int) -> bool:
    pair = text[max(0, index - 1) : index + 1]
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


def _one_line(text: str) -> str:
    return " ".join(text.replace("\0", " ").split())
