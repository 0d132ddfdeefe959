"""Syntax highlighting, with few classes and no element for plain tokens."""

from functools import cache, lru_cache
from html import escape
from itertools import groupby
from pathlib import PurePath

from markupsafe import Markup
from pygments.lexer import Lexer
from pygments.lexers import get_all_lexers, get_lexer_by_name
from pygments.token import Token, _TokenType

from threadrail.render.budget import Budget, OverBudget

MAX_HIGHLIGHTED_CHARS = 40_000
MAX_HIGHLIGHTED_LINE_CHARS = 500  # a lexer's worst cases are within one regular expression, which cannot be stopped

_CLASSES = {
    Token.Keyword: "k",
    Token.Operator.Word: "k",
    Token.Name.Tag: "k",
    Token.String: "s",
    Token.Number: "n",
    Token.Comment: "c",
    Token.Name.Function: "f",
    Token.Name.Class: "f",
    Token.Name.Decorator: "f",
    Token.Generic.Inserted: "gi",
    Token.Generic.Deleted: "gd",
}
_AMBIGUOUS_SUFFIXES = {"h": "c", "m": "objective-c", "sql": "sql", "ts": "typescript", "html": "html", "pl": "perl"}


def language_of(path: str) -> str:
    return PurePath(path).suffix.lstrip(".").lower()


def highlight(code: str, language: str, budget: Budget | None = None) -> Markup:
    """Colours code. It stays plain where the language is unknown or the code is past a bound."""
    small = len(code) <= MAX_HIGHLIGHTED_CHARS and max(map(len, code.split("\n"))) <= MAX_HIGHLIGHTED_LINE_CHARS
    lexer = _lexer(language.lower())
    if small and lexer:
        try:
            return Markup("".join(_spans(lexer, code, budget or Budget())))
        except OverBudget:
            pass
    return Markup.escape(code)


def _spans(lexer: Lexer, code: str, budget: Budget) -> list[str]:
    spans = []
    # Lexers need the last line ended, and a final line break shows as nothing.
    for name, tokens in groupby(lexer.get_tokens(code), lambda token: _class_of(token[0])):
        pieces = []
        for _, piece in tokens:
            budget.check()
            pieces.append(piece)
        text = escape("".join(pieces), quote=False)
        spans.append(f'<span class="{name}">{text}</span>' if name else text)
    return spans


@cache
def _class_of(token: _TokenType) -> str:
    return _CLASSES.get(token) or (_class_of(token.parent) if token.parent is not None else "")


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    alias = _aliases().get(language)
    return get_lexer_by_name(alias, stripnl=False) if alias else None


@cache
def _aliases() -> dict[str, str]:
    """Names and file suffixes alike. Pygments' own look-up searches all installed packages on a miss."""
    known = [lexer for lexer in get_all_lexers(plugins=False) if lexer[1]]
    suffixes = {pattern.removeprefix("*."): aliases[0] for _, aliases, patterns, _ in known for pattern in patterns}
    return suffixes | {alias: alias for _, aliases, _, _ in known for alias in aliases} | _AMBIGUOUS_SUFFIXES
