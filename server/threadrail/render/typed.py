"""Shows what a user has typed, every character of it."""

import re

from markupsafe import Markup

from threadrail.render.direction import direction

# A fenced block with its fences, or else the lines up to the next empty one or fence.
_BLOCK = re.compile(
    r"(?P<code>^ {0,3}(?P<fence>```++).*+\n(?:.*+\n)*?(?: {0,3}(?P=fence).*+\n?|.*+\Z))"
    r"|(?:.++\n?(?:(?! {0,3}```).++\n?)*+)?+\n*+",
    re.MULTILINE,
)


def typed(text: str) -> Markup:
    blocks = []
    for block in _BLOCK.finditer(text):
        if block["code"]:
            blocks.append(Markup('<p class="plain fenced" dir="ltr">{}</p>').format(block[0]))
        elif block[0]:
            blocks.append(Markup('<p class="plain" dir="{}">{}</p>').format(direction(block[0]), block[0]))
    return Markup().join(blocks)
