"""Turns text into what the full-text table is given."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

from threadrail_shared.words import split, spread

MIN_BASE64_CHARS = 200
MAX_JOINED_HUMPS = 6

# No text keeps these characters through `spread`, so none can pose as a filter's token.
BREAK = "¦"  # ends a phrase; every document has one
MARKERS = {"changed": "±", "tool": "§", "file": "¶", "role": "¤"}


def _table(**classes: str) -> bytes:
    return bytes(next((ord(name) for name, chars in classes.items() if chr(b) in chars), 32) for b in range(256))


# Searching a translated copy is many times faster than a pattern of character classes.
_SHAPES = _table(a=string.ascii_lowercase, A=string.ascii_uppercase, d=string.digits)
_BASE64_SHAPES = _table(b=string.ascii_letters + string.digits + "+/")
_BASE64 = re.compile(rf"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{{{MIN_BASE64_CHARS},}}")
_REST_FROM_HUMP = re.compile(rb"A(?:(?<=[ad]A)|(?<=AA)(?=a))[aAd]*")
_HUMP_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_AFTER_ARABIC_ARTICLE = re.compile(r"\b(?:[وفبك]?ال|لل)(\w{2,})")


def tokens_of(texts: list[str]) -> str:
    """The words of the texts, then the words within those, such as `user` and `username` for `getUserName`."""
    text = spread("\0".join(texts))
    if b"b" * MIN_BASE64_CHARS in text.encode().translate(_BASE64_SHAPES):
        text = _BASE64.sub("\0", text)
    inner = dict.fromkeys(map(_humps, dict.fromkeys(_camel_words(text))))
    stems = () if text.isascii() else dict.fromkeys(_AFTER_ARABIC_ARTICLE.findall(text))
    return "\0".join([text, *inner, *stems, ""]).replace("\0", f" {BREAK} ")


def marked(name: str, text: str) -> list[str]:
    """The words of a text, as only the filter of that name finds them."""
    return [MARKERS[name] + word for word in split(text)]


def _camel_words(text: str) -> Iterator[str]:
    shape = text.encode("ascii", "replace").translate(_SHAPES)
    for rest in _REST_FROM_HUMP.finditer(shape):
        yield text[shape.rfind(b" ", 0, rest.start()) + 1 : rest.end()]


@lru_cache(maxsize=4096)
def _humps(word: str) -> str:
    humps = _HUMP_START.split(word)
    if len(humps) > MAX_JOINED_HUMPS:
        return "\0".join(humps)
    runs = ("".join(humps[start:end]) for start, end in combinations(range(len(humps) + 1), 2))
    return "\0".join(run for run in runs if run != word)
