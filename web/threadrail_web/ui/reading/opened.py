"""What the reader has opened and scrolled inside messages, which is part of their place."""

from collections.abc import Iterable

from threadrail_shared.places import Opened
from threadrail_web.ui.browser import dom

OPENED_PARTS = "[data-part][open], [data-whole]:not(details), [data-part]:has(details[open])"
_BOXES = "pre, .diff, .table"


def opened_in(messages: Iterable[dom.Element]) -> tuple[Opened, ...]:
    return tuple(describe(part) for message in messages for part in dom.find_all(OPENED_PARTS, message))


def describe(part: dom.Element) -> Opened:
    return Opened(
        message_id=dom.data(dom.required(part.parentElement), "message-id"),
        part=dom.data(part, "part"),
        height=part.getBoundingClientRect().height,
        is_whole=part.hasAttribute("data-whole"),
        folds=[index for index, fold in enumerate(dom.find_all("details", part)) if fold.open],
        scrolls=[(box.scrollLeft, box.scrollTop) for box in dom.find_all(_BOXES, part)],
    )


def arrange(part: dom.Element, opened: Opened) -> None:
    """Opens and scrolls what lies inside a part as it was."""
    for index, fold in enumerate(dom.find_all("details", part)):
        fold.open = index in opened.folds
    for box, (left, top) in zip(dom.find_all(_BOXES, part), opened.scrolls, strict=False):
        box.scrollLeft, box.scrollTop = left, top
