"""Shows what a user has typed, every character of it."""

import re
from itertools import groupby

from markupsafe import Markup

from threadrail.render.direction import direction, has_right_to_left

# A fenced block with its fences, or else the lines up to the next empty one or fence.
_BLOCK = re.compile(
    r"(?P<code>^ {0,3}(?P<fence>```++).*+\n(?:.*+\n)*?(?: {0,3}(?P=fence).*+\n?|.*+\Z))"
    r"|(?:.++\n?(?:(?! {0,3}```).++\n?)*+)?+\n*+",
    re.MULTILINE,
)
_LINE = re.compile(r"[^\n]+\n*")


def typed(text: str) -> Markup:
    blocks = []
    for block in _BLOCK.finditer(text):
        if block["code"]:
            blocks.append(Markup('<p class="plain fenced" dir="ltr">{}</p>').format(block[0]))
        elif block[0]:
            runs = (
                groupby(_LINE.findall(block[0]), direction) if has_right_to_left(block[0]) else [("auto", [block[0]])]
            )
            blocks += [Markup('<p class="plain" dir="{}">{}</p>').format(way, "".join(lines)) for way, lines in runs]
    return Markup().join(blocks)
