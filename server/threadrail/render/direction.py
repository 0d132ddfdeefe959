"""Decides which way a block of prose runs. A browser goes by its first letter, which is often a name from code."""

import re

MIN_RIGHT_TO_LEFT_SHARE = 0.4  # of the words

_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LETTER = re.compile(r"[^\W\d_]")
_INLINE_CODE = re.compile(r"`[^`\n]*`")


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and _RIGHT_TO_LEFT.search(text) is not None


def direction(text: str) -> str:
    """Gives the value for `dir`."""
    if not has_right_to_left(text):
        return "auto"
    words = [word for word in _INLINE_CODE.sub(" ", text).split() if _LETTER.search(word)]
    right_to_left = sum(map(has_right_to_left, words))
    return "rtl" if right_to_left and right_to_left >= MIN_RIGHT_TO_LEFT_SHARE * len(words) else "ltr"
