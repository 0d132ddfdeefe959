"""What counts as the same word. The index, queries, snippets and the page's highlights all ask here."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "IDEOGRAPHIC", "THAI", "LAO", "KHMER", "MYANMAR")
_HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)  # each is a word, since Korean joins its endings to the noun
_VOICING = "\u3099\u309a"  # these make another kana, not an accented one
_SPELLINGS = str.maketrans("ıøłđىةٱ", "ioldيها", "ـ")
_SEPARATORS_TO_SPACES = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()


class Phrase(NamedTuple):
    words: Sequence[str]
    open_ended: bool = False  # its last word is still being typed


def fold(text: str) -> str:
    """Drops the differences that people do not type: letter case, accents, width."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return "".join(char for char in decomposed if char in _VOICING or not unicodedata.combining(char)).translate(
        _SPELLINGS
    )


def _spread_char(char: str) -> str:
    category = unicodedata.category(char)
    if category == "Cf" or "\ufe00" <= char <= "\ufe0f":  # invisible
        return ""
    if category == "So" and unicodedata.east_asian_width(char) == "W":  # an emoji
        return f" {char} "
    if category[0] not in "LNM":
        return " "
    name = unicodedata.name(char, "")
    if name.startswith("HANGUL CHOSEONG"):  # it begins a syllable
        return f" {char}"
    return f" {char} " if char in _VOICING or name.startswith(_UNSPACED_SCRIPTS) else char


class _Spreadings(dict[int, str]):
    def __missing__(self, code: int) -> str:
        spread = chr(code) if code < 128 else "".join(map(_spread_char, fold(chr(code))))
        self[code] = f"{spread} " if code in _HANGUL_SYLLABLES else spread
        return self[code]


class _SingleFoldings(dict[int, str]):
    def __missing__(self, code: int) -> str:
        choices = (fold(chr(code)), chr(code).lower(), chr(code))
        self[code] = next(choice for choice in choices if len(choice) == 1)
        return self[code]


_SPREADINGS, _SINGLE_FOLDINGS = _Spreadings(), _SingleFoldings()


def flatten(text: str) -> str:
    """Folds text for finding a substring. Each character stays in its place, and line breaks and tabs are spaces."""
    if not text.isascii():
        text = _NON_ASCII.sub(lambda run: run[0].translate(_SINGLE_FOLDINGS), text)
    return text.lower().replace("\n", " ").replace("\t", " ")


def starts_of(needle: str, text: str, *, overlapping: bool) -> Iterator[int]:
    """Finds a substring as find does."""
    needle, text = flatten(needle), flatten(text)
    start = text.find(needle) if needle else -1
    while start >= 0:
        yield start
        start = text.find(needle, start + (1 if overlapping else len(needle)))


def spread(text: str) -> str:
    """Folds all that is not ASCII, and makes a word of each character in Korean and in scripts that have no spaces."""
    return text if text.isascii() else _NON_ASCII.sub(lambda run: run[0].translate(_SPREADINGS), text)


def split(spread_text: str) -> list[str]:
    """Splits text into words, as SQLite's `simple` tokenizer does."""
    return spread_text.encode().translate(_SEPARATORS_TO_SPACES).decode().split()


def locate(text: str, phrases: Iterable[Phrase]) -> Iterator[tuple[int, int]]:
    """The spans of `text` that the phrases match, in order."""
    choices = sorted((_pattern(phrase) for phrase in phrases), key=len, reverse=True)
    spread_text = spread(text)
    ends: list[int] = []
    for found in re.finditer("|".join(choices), spread_text.encode().lower().decode()) if choices else ():
        start, end = found.span()
        if _is_boundary(spread_text, start) and _is_boundary(spread_text, end):
            if not text.isascii():
                ends = ends or list(accumulate(len(_SPREADINGS[ord(char)]) for char in text))
                start, end = bisect_right(ends, start), bisect_right(ends, ends[bisect_left(ends, end)])
            yield start, end


def _pattern(phrase: Phrase) -> str:
    return r"[\x00-/:-`{-\x7f]+".join(phrase.words) + ("[0-9a-z]*" if phrase.open_ended else "")


def _is_boundary(text: str, index: int) -> bool:
    pair = text[max(0, index - 1) : index + 1]
    if len(pair) < 2 or not (pair.isascii() and pair.isalnum()):
        return True
    return pair[1].isupper() and (not pair[0].isupper() or text[index + 1 : index + 2].islower())


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
