"""Text in runs that each have one CSS class, as lexers and terminals give it."""

from collections.abc import Iterable
from html import escape

Run = tuple[str, str]  # classes, or none, and text


def html_of(runs: Iterable[Run]) -> str:
    pieces = []
    for classes, text in runs:
        escaped = escape(text, quote=False)
        pieces.append(f'<span class="{classes}">{escaped}</span>' if classes else escaped)
    return "".join(pieces)


def lines_of(runs: Iterable[Run]) -> list[list[Run]]:
    lines: list[list[Run]] = [[]]
    for classes, text in runs:
        for number, piece in enumerate(text.split("\n")):
            if number:
                lines.append([])
            if piece:
                lines[-1].append((classes, piece))
    return lines


def between(runs: Iterable[Run], start: int, end: int) -> list[Run]:
    """Cuts out the characters from `start` to `end`."""
    kept, offset = [], 0
    for classes, text in runs:
        piece = text[max(0, start - offset) : max(0, end - offset)]
        if piece:
            kept.append((classes, piece))
        offset += len(text)
    return kept
