"""Finds what lies at the top edge of the view."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import js

from threadrail_web.core.anchor import SLACK_PX
from threadrail_web.ui.browser import dom

TEXT_NODE = 3
MAX_SKIPPED = 8


def first_child_reaching(parent: dom.Element, edge: float) -> dom.Element | None:
    """Finds the first child whose bottom lies below an edge."""
    children = parent.children
    index = _first_reaching(children.length, lambda each: dom.required(children.item(each)), edge)
    return children.item(index) or None


def first_character_reaching(parent: dom.Element, edge: float) -> Any:
    """Gives a range around the first character whose bottom lies below an edge, or else around the nearest element."""
    node: Any = parent
    found = js.Range.new()

    def child(index: int) -> Any:
        found.selectNode(node.childNodes.item(index))
        return found

    def character(index: int) -> Any:
        found.setStart(node, index)
        found.setEnd(node, index + 1)
        return found

    while node.nodeType != TEXT_NODE:
        index = _first_reaching(node.childNodes.length, child, edge)
        if index == node.childNodes.length:
            found.selectNode(node)
            return found
        node = node.childNodes.item(index)
    return character(min(_first_reaching(node.length, character, edge), node.length - 1))


def _first_reaching(count: int, item: Callable[[int], Any], edge: float) -> int:
    def bottom_of(index: int) -> float:
        """What is not displayed has no place of its own, and counts as part of what comes before it."""
        for earlier in range(index, max(-1, index - MAX_SKIPPED), -1):
            box = item(earlier).getBoundingClientRect()
            if box.height:
                return float(box.bottom)
        return edge

    return bisect_left(range(count), edge + SLACK_PX, key=bottom_of)
