"""Reads a query as people type it. Nothing is a syntax error: what is not understood is searched for."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from threadrail.index.documents import Document
from threadrail.index.tokens import BREAK, MARKERS, marked
from threadrail_shared.words import Phrase, split, spread

MIN_PREFIX_CHARS = 3  # a shorter one stands for thousands of words
FOREVER_MS = 1 << 62

_QUOTES = '"“”„«»「」'
_ITEM = re.compile(
    rf"""(?P<minus>-(?!-))?
    (?:(?P<filter>role|tool|file|changed|before|after|project|session):(?=\S)(?!//))?
    (?:[{_QUOTES}](?P<quoted>[^{_QUOTES}]*)(?P<closed>[{_QUOTES}])?|(?P<bare>\S+))""",
    re.VERBOSE | re.IGNORECASE,
)
_FLAG = re.compile(r"-(?:[A-Za-z]{1,2}\b|[\d\W])", re.ASCII)  # as in `rm -rf` and `exit -1`
_AGE = re.compile(r"(\d{1,4})(h|d|w|mo?|y)")
_AGE_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24, "y": 365 * 24}
_SYNONYMS = {"role": {"me": "user", "prompt": "user", "agent": "assistant"}, "tool": {"bash": "shell"}}


@dataclass
class Query:
    wanted: list[Phrase] = field(default_factory=list)
    excluded: list[Phrase] = field(default_factory=list)
    places: list[tuple[str, str, bool]] = field(default_factory=list)  # project or session, its name, whether wanted
    after: int = -FOREVER_MS
    before: int = FOREVER_MS

    @property
    def is_empty(self) -> bool:
        return self == Query()

    @property
    def is_dated(self) -> bool:
        return (self.after, self.before) != (-FOREVER_MS, FOREVER_MS)

    @property
    def expression(self) -> str:
        """For FTS4. A word holds no punctuation, and each is in quotes, so none is an operator."""

        def quoted(phrases: list[Phrase]) -> list[str]:
            return list(dict.fromkeys(f'"{" ".join(words)}{"*" * open_ended}"' for words, open_ended in phrases))

        wanted = " ".join(quoted(self.wanted or [Phrase([BREAK])]))
        return f"({wanted}) NOT ({' OR '.join(quoted(self.excluded))})" if self.excluded else wanted

    def split_by_prefix(self) -> "tuple[Query, Query] | None":
        """The matches that have the last word as it was typed, and those that only have a longer one."""
        if not self.wanted or not self.wanted[-1].open_ended:
            return None
        whole = Phrase(self.wanted[-1].words)
        return replace(self, wanted=[*self.wanted[:-1], whole]), replace(self, excluded=[*self.excluded, whole])

    def admits(self, document: Document) -> bool:
        """What the index would answer, for a message that it does not have yet."""
        lowered = document.tokens.encode().lower()
        if not all(phrase.words[0].encode() in lowered for phrase in self.wanted):
            return False
        words = f" {' '.join(split(document.tokens))} "

        def has(phrase: Phrase) -> bool:
            return f" {' '.join(phrase.words)}{'' if phrase.open_ended else ' '}" in words

        in_time = self.after <= document.created < self.before
        return in_time and all(map(has, self.wanted)) and not any(map(has, self.excluded))

    def phrases(self, name: str = "") -> list[Phrase]:
        """The wanted phrases of one filter, or those of none, as they stand in a text."""
        marker = MARKERS.get(name, "")
        return [
            Phrase([word.removeprefix(marker) for word in words], open_ended)
            for words, open_ended in self.wanted
            if (words[0][0] == marker if marker else words[0][0] not in MARKERS.values())
        ]

    @property
    def highlights(self) -> list[Phrase]:
        return [phrase for name in ("", "changed", "file") for phrase in self.phrases(name)]


def parse(text: str, now: datetime | None = None) -> Query:
    query = Query()
    for item in _ITEM.finditer(text):
        name, value = (item["filter"] or "").lower(), item["bare"] or item["quoted"] or ""
        wanted = not item["minus"] or bool(item["bare"] and item[0].isascii() and _FLAG.match(item[0]))
        moment = _moment(value, now or datetime.now()) if name in ("before", "after") else None
        words = split(spread(value if name in MARKERS else item[0]))
        if moment is not None:
            if (name == "after") == wanted:
                query.after = max(query.after, moment)
            else:
                query.before = min(query.before, moment)
        elif name in ("project", "session"):
            query.places.append((name, value, wanted))
        elif words:
            typing = item.end() == len(text) and not item["closed"] and value[-1:].isalnum() and wanted
            shortest_prefix = MIN_PREFIX_CHARS if len(words) == 1 else 2
            open_ended = (typing or value.endswith("*")) and len(words[-1]) >= shortest_prefix
            if name in MARKERS:
                words = marked(name, _SYNONYMS.get(name, {}).get(" ".join(words), " ".join(words)))
            (query.wanted if wanted else query.excluded).append(Phrase(words, open_ended))
    return query


def _moment(text: str, now: datetime) -> int | None:
    """Reads a time, a day or an age. A day stands for its start, in this machine's time zone."""
    text, midnight = text.lower(), now.replace(hour=0, minute=0, second=0, microsecond=0)
    with suppress(ValueError, OverflowError, OSError):
        age = _AGE.fullmatch(text)
        if age:
            moment = now - timedelta(hours=int(age[1]) * _AGE_HOURS[age[2][0]])
        elif text in ("today", "yesterday"):
            moment = midnight - timedelta(days=text == "yesterday")
        elif day := re.fullmatch(r"(\d{4})(?:[-/.](\d\d?))?(?:[-/.](\d\d?))?", text):
            moment = datetime(int(day[1]), int(day[2] or 1), int(day[3] or 1))
        else:
            moment = datetime.fromisoformat(text.upper())
        return int(moment.timestamp() * 1000)
    return None
