"""Syntax highlighting, with few classes and no element for plain tokens."""

from contextlib import suppress
from functools import cache, lru_cache
from itertools import groupby
from pathlib import PurePath

from markupsafe import Markup
from pygments.lexer import Lexer
from pygments.lexers import get_all_lexers, get_lexer_by_name
from pygments.token import Token, _TokenType

from threadrail.render.budget import Budget, OverBudget
from threadrail.render.styled import Run, between, html_of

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
    return Markup(html_of(coloured(code, language, budget)))


def coloured(code: str, language: str, budget: Budget | None = None) -> list[Run]:
    """Colours code. It stays plain where the language is unknown or the code is past a bound."""
    lexer = _lexer(language.lower())
    if lexer and len(code) <= MAX_HIGHLIGHTED_CHARS and max(map(len, code.split("\n"))) <= MAX_HIGHLIGHTED_LINE_CHARS:
        with suppress(OverBudget):
            runs = _lexed(lexer, code, budget or Budget())
            if "".join(text for _, text in runs) == f"{code}\n":  # some lexers drop what they do not expect
                return between(runs, 0, len(code))
    return [("", code)]


def _lexed(lexer: Lexer, code: str, budget: Budget) -> list[Run]:
    runs = []
    tokens = lexer.get_tokens_unprocessed(f"{code}\n")  # lexers need the last line ended
    for name, group in groupby(tokens, lambda token: _class_of(token[1])):
        pieces = []
        for _, _, piece in group:
            budget.check()
            pieces.append(piece)
        runs.append((name, "".join(pieces)))
    return runs


@cache
def _class_of(token: _TokenType) -> str:
    return _CLASSES.get(token) or (_class_of(token.parent) if token.parent is not None else "")


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    alias = _aliases().get(language)
    return get_lexer_by_name(alias) if alias else None


@cache
def _aliases() -> dict[str, str]:
    """Names and file suffixes alike. Pygments' own look-up searches all installed packages on a miss."""
    known = [lexer for lexer in get_all_lexers(plugins=False) if lexer[1]]
    suffixes = {pattern.removeprefix("*."): aliases[0] for _, aliases, patterns, _ in known for pattern in patterns}
    return suffixes | {alias: alias for _, aliases, _, _ in known for alias in aliases} | _AMBIGUOUS_SUFFIXES
