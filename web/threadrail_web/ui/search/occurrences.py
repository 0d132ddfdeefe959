"""Finds a text in what a message shows."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import js

from threadrail_shared.words import starts_of
from threadrail_web.ui.browser import dom

SHOW_TEXT = 4


class Found(NamedTuple):
    block: dom.Element
    start: int  # in code points of its text
    end: int


def occurrences(root: dom.Element, text: str, *, overlapping: bool = False) -> list[Found]:
    blocks = [root] if root.hasAttribute("data-said") else dom.find_all("[data-said]", root)
    return [
        Found(block, start, start + len(text))
        for block in blocks
        for start in starts_of(text, block.textContent, overlapping=overlapping)
    ]


def ranges_of(found: Sequence[Found]) -> list[Any]:
    """Turns occurrences, which are in order, into the browser's ranges."""
    ranges = []
    for _, group in groupby(found, lambda each: id(each.block)):
        within = list(group)
        points = _points(within[0].block, [offset for each in within for offset in (each.start + 1, each.end)])
        for (first_node, first), (last_node, last) in zip(points[::2], points[1::2], strict=True):
            ranges.append(js.Range.new())
            ranges[-1].setStart(first_node, dom.units(first[:-1]))
            ranges[-1].setEnd(last_node, dom.units(last))
    return ranges


def _points(block: dom.Element, offsets: list[int]) -> list[tuple[Any, str]]:
    """Gives, for each rising offset, the text node that has the character before it, and its text up to there."""
    walker = js.document.createTreeWalker(block, SHOW_TEXT)
    points, node, text, start = [], None, "", 0
    for offset in offsets:
        while offset > start + len(text):
            start += len(text)
            node = walker.nextNode()
            text = node.data
        points.append((node, text[: offset - start]))
    return points
