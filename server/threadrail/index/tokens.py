"""Turns text into what the full-text table is given."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

from threadrail_shared.words import split, spread

MIN_BASE64_CHARS = 200
KEPT_BASE64_CHARS = 64
MAX_JOINED_HUMPS = 6

# No text keeps these characters through `spread`, so none can pose as a filter's token.
BREAK = "¦"  # ends a phrase; every document has one
MARKERS = {"changed": "±", "tool": "§", "file": "¶", "role": "¤"}
FILTER_NAMES = (*MARKERS, "before", "after", "project", "session", "source")
OPERATOR = "¬"  # the text has something that a query would take for an exclusion or a filter


def _table(**classes: str) -> bytes:
    return bytes(next((ord(name) for name, chars in classes.items() if chr(b) in chars), 32) for b in range(256))


# Searching a translated copy is many times faster than a pattern of character classes.
_SHAPES = _table(a=string.ascii_lowercase, A=string.ascii_uppercase, d=string.digits)
_BASE64_SHAPES = _table(b=string.ascii_letters + string.digits + "+/")
_BASE64 = re.compile(rf"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{{{MIN_BASE64_CHARS},}}")
_DASHED_WORD = re.compile(r"-(?<![A-Za-z0-9-]-)([A-Za-z\x80-\U0010ffff][0-9A-Za-z\x80-\U0010ffff]*)")
_FILTER = re.compile(rf":(?=[^\s/])(?i:{'|'.join(f'(?<={name}:)' for name in FILTER_NAMES)})")
_REST_FROM_HUMP = re.compile(rb"A(?:(?<=[ad]A)|(?<=AA)(?=a))[aAd]*")
_HUMP_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_AFTER_ARABIC_ARTICLE = re.compile(r"\b(?:[وفبك]?ال|لل)(\w{2,})")


def tokens_of(texts: list[str]) -> str:
    """The words of the texts, then the words within those, such as `user` and `username` for `getUserName`."""
    text = without_base64(spread("\0".join(texts)))
    inner = dict.fromkeys(map(_humps, dict.fromkeys(_camel_words(text))))
    stems = () if text.isascii() else dict.fromkeys(_AFTER_ARABIC_ARTICLE.findall(text))
    return "\0".join([text, *inner, *stems, " ".join(operator_tokens(text)), ""]).replace("\0", f" {BREAK} ")


def without_base64(text: str) -> str:
    """Keeps only the start of each long run of base64, which is enough to find it by."""
    if b"b" * MIN_BASE64_CHARS not in text.encode().translate(_BASE64_SHAPES):
        return text
    return _BASE64.sub(_shortened, text)


def _shortened(run: re.Match[str]) -> str:
    is_path = "+" not in run[0] and run[0].count("/") * KEPT_BASE64_CHARS > 2 * len(run[0])
    return run[0] if is_path else f"{run[0][:KEPT_BASE64_CHARS]}\0"


def operator_tokens(spread_text: str) -> list[str]:
    """Lets a search tell `tar -xzf` from "tar xzf" without reading every message that has both words."""
    tokens = [OPERATOR + word.lower() for word in dict.fromkeys(_DASHED_WORD.findall(spread_text))]
    return [*tokens, OPERATOR] if _FILTER.search(spread_text) else tokens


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
