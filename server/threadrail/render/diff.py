"""Splits a patch into blocks that CSS can show unified or side by side."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

MAX_DIFF_LINES = 3000
MAX_LINE_CHARS = 2000
MAX_COMPARED_LINE_CHARS = 300
MIN_SIMILARITY = 0.4

_HUNK = re.compile(r"@@ -(\d{1,9})\S* \+(\d{1,9})")
_WORDS = re.compile(r"\w+|\s+|.")


class Line(NamedTuple):
    number: int
    html: str


class Block(NamedTuple):
    kind: str  # hunk, same or change
    old: list[Line]
    new: list[Line]


def diff_blocks(patch: str) -> Iterator[Block]:
    lines = [line[:MAX_LINE_CHARS] for line in patch.removesuffix("\n").split("\n") if not line.startswith("\\")]
    old_number = new_number = 1
    kinds = {"@": "hunk", "+": "change", "-": "change"}
    for kind, group in groupby(lines[:MAX_DIFF_LINES], lambda line: kinds.get(line[:1], "same")):
        run = list(group)
        if kind == "hunk":
            found = _HUNK.match(run[-1])
            if found:
                old_number, new_number = int(found[1]), int(found[2])
            yield Block(kind, [Line(0, run[-1])], [])
            continue
        old = [line[1:] for line in run if not line.startswith("+")]
        new = [line[1:] for line in run if not line.startswith("-")]
        if kind == "change" and len(old) == len(new):
            old, new = map(list, zip(*map(_mark_words, old, new), strict=True))
        yield Block(kind, _numbered(old, old_number), _numbered(new, new_number))
        old_number, new_number = old_number + len(old), new_number + len(new)
    if len(lines) > MAX_DIFF_LINES:
        yield Block("hunk", [Line(0, f"{len(lines) - MAX_DIFF_LINES:,} more lines are not shown")], [])


def _numbered(lines: list[str], first: int) -> list[Line]:
    return [Line(number, line) for number, line in enumerate(lines, first)]


def _mark_words(old: str, new: str) -> tuple[str, str]:
    if max(len(old), len(new)) > MAX_COMPARED_LINE_CHARS:
        return old, new
    before, after = _WORDS.findall(old), _WORDS.findall(new)
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    if matcher.ratio() < MIN_SIMILARITY:
        return old, new
    old_html = new_html = Markup()
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        removed, added = "".join(before[old_start:old_end]), "".join(after[new_start:new_end])
        same = operation == "equal"
        old_html += removed if same or not removed else Markup("<del>{}</del>").format(removed)
        new_html += added if same or not added else Markup("<ins>{}</ins>").format(added)
    return old_html, new_html
