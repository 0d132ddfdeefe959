"""Splits a patch into blocks that CSS can show unified or side by side."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate, groupby, islice
from os.path import commonprefix
from typing import NamedTuple

from markupsafe import Markup

from threadrail.render.budget import Budget
from threadrail.render.code import MAX_HIGHLIGHTED_CHARS, coloured
from threadrail.render.styled import Run, between, html_of, lines_of

MAX_COMPARED_LINE_CHARS = 300  # word by word; of longer lines, only the ends are compared
MAX_COMPARED_PATCH_CHARS = 200_000
CONTEXT_CHARS = 60  # what stays in view on each side of a change in a long line
MIN_SIMILARITY = 0.4

_HUNK = re.compile(r"@@ -(\d{1,9})\S* \+(\d{1,9})")
_WORDS = re.compile(r"\w+|\s+|.")
_KINDS = {"@": "hunk", "+": "change", "-": "change"}

Span = tuple[int, int]


class Line(NamedTuple):
    number: int
    html: str


class Block(NamedTuple):
    kind: str  # hunk, same or change
    old: list[Line]
    new: list[Line]


def diff_blocks(patch: str, language: str = "") -> Iterator[Block]:
    lines = [line.removesuffix("\r") for line in patch.removesuffix("\n").split("\n") if not line.startswith("\\")]
    language = language if len(patch) <= MAX_HIGHLIGHTED_CHARS else ""
    budget = Budget()
    old_number = new_number = 1
    for is_heading, group in groupby(lines, lambda line: line.startswith("@")):
        hunk = list(group)
        if is_heading:
            found = _HUNK.match(hunk[-1])
            if found:
                old_number, new_number = int(found[1]), int(found[2])
            yield Block("hunk", [Line(0, hunk[-1])], [])
            continue
        old_side = iter(lines_of(coloured("\n".join(_side(hunk, without="+")), language, budget)))
        new_side = iter(lines_of(coloured("\n".join(_side(hunk, without="-")), language, budget)))
        for kind, same_kind in groupby(hunk, lambda line: _KINDS.get(line[:1], "same")):
            block = list(same_kind)
            old = list(islice(old_side, len(_side(block, without="+"))))
            new = list(islice(new_side, len(_side(block, without="-"))))
            old_html, new_html = list(map(html_of, old)), list(map(html_of, new))
            if kind == "change":
                by_words = len(old) == len(new) and len(patch) <= MAX_COMPARED_PATCH_CHARS
                for index, pair in enumerate(zip(old, new, strict=False)):
                    old_html[index], new_html[index] = _compared(*pair, by_words)
            yield Block(kind, _numbered(old_html, old_number), _numbered(new_html, new_number))
            old_number, new_number = old_number + len(old), new_number + len(new)


def _side(lines: list[str], without: str) -> list[str]:
    return [line[1:] for line in lines if not line.startswith(without)]


def _numbered(lines: list[str], first: int) -> list[Line]:
    return [Line(number, Markup(line)) for number, line in enumerate(lines, first)]


def _compared(old: list[Run], new: list[Run], by_words: bool) -> tuple[str, str]:
    """Marks what differs between two versions of a line."""
    before, after = ("".join(text for _, text in line) for line in (old, new))
    removed: list[Span] = []
    added: list[Span] = []
    if max(len(before), len(after)) > MAX_COMPARED_LINE_CHARS:
        start = _equal_start(before, after)
        tail = _equal_start(before[start:][::-1], after[start:][::-1])
        return _folded(old, start, tail, "del"), _folded(new, start, tail, "ins")
    if by_words:
        removed, added = _changed_words(before, after)
    return _marked(old, removed, 0, len(before), "del"), _marked(new, added, 0, len(after), "ins")


def _equal_start(one: str, other: str) -> int:
    return len(commonprefix([one, other]))  # noqa: RUF071 - these are no paths


def _changed_words(old: str, new: str) -> tuple[list[Span], list[Span]]:
    before, after = _WORDS.findall(old), _WORDS.findall(new)
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    if matcher.ratio() < MIN_SIMILARITY:
        return [], []
    old_starts, new_starts = (list(accumulate(map(len, words), initial=0)) for words in (before, after))
    removed, added = [], []
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation != "equal":
            removed.append((old_starts[old_start], old_starts[old_end]))
            added.append((new_starts[new_start], new_starts[new_end]))
    return removed, added


def _marked(line: list[Run], changes: list[Span], start: int, end: int, tag: str) -> str:
    pieces = []
    for change_start, change_end in changes:
        pieces.append(html_of(between(line, start, change_start)))
        if change_start < change_end:
            pieces.append(f"<{tag}>{html_of(between(line, change_start, change_end))}</{tag}>")
        start = change_end
    return "".join(pieces) + html_of(between(line, start, end))


def _folded(line: list[Run], start: int, tail: int, tag: str) -> str:
    """Shows the change in a long line, which lies between `start` and its last `tail` characters. The rest folds."""
    length = sum(len(text) for _, text in line)
    end = length - tail
    first, last = max(0, start - CONTEXT_CHARS), min(length, end + CONTEXT_CHARS)
    return _fold(line, 0, first) + _marked(line, [(start, end)], first, last, tag) + _fold(line, last, length)


def _fold(line: list[Run], start: int, end: int) -> str:
    html = html_of(between(line, start, end))
    if end - start < CONTEXT_CHARS:
        return html
    label = f"{end - start:,} equal characters"
    return f'<button type="button" class="fold" data-action="unfold" aria-label="{label}"></button><span>{html}</span>'
