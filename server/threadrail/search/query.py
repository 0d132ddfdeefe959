"""Reads a query as people type it. Nothing is a syntax error: what is not understood is searched for."""

import re
from dataclasses import dataclass, field, replace

from threadrail.domain import zone
from threadrail.index.documents import Document
from threadrail.index.tokens import BREAK, FILTER_NAMES, MARKERS, marked, operator_tokens, without_base64
from threadrail.render.formats import moment
from threadrail_shared.words import Phrase, split, spread

MIN_PREFIX_CHARS = 3  # a shorter one stands for thousands of words
MAX_VERBATIM_PHRASES = 16  # the text itself is compared afterwards

_QUOTES = '"“”„«»「」'
_ITEM = re.compile(
    rf"""(?P<minus>-(?!-))?
    (?:(?P<filter>{"|".join(FILTER_NAMES)}):(?=\S)(?!//))?
    (?:[{_QUOTES}](?P<quoted>[^{_QUOTES}]*)(?P<closed>[{_QUOTES}])?|(?P<bare>\S+))""",
    re.VERBOSE | re.IGNORECASE,
)
_FLAG = re.compile(r"-(?:[A-Za-z]{1,2}\b|[\d\W])", re.ASCII)  # as in `rm -rf` and `exit -1`
_FILTER_LABELS = {"changed": "changed line", "tool": "tool", "file": "file", "role": "speaker"}
_SYNONYMS = {"role": {"me": "user", "prompt": "user", "agent": "assistant"}, "tool": {"bash": "shell"}}


@dataclass
class Query:
    wanted: list[Phrase] = field(default_factory=list)
    excluded: list[Phrase] = field(default_factory=list)
    places: list[tuple[str, str, bool]] = field(default_factory=list)  # a filter, its value, whether wanted
    after: int = -zone.FOREVER_MS
    before: int = zone.FOREVER_MS
    terms: list[str] = field(default_factory=list, compare=False)  # how it was read, for the user

    @property
    def is_empty(self) -> bool:
        return self == Query()

    @property
    def is_words_alone(self) -> bool:
        return bool(self.wanted) and self == Query(self.phrases())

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

    def split_by_order(self) -> "tuple[Query, Query] | None":
        """The matches that have all words in the order in which they were typed, and the others."""
        if len(self.wanted) < 2 or not self.is_words_alone:
            return None
        whole = Phrase([word for phrase in self.wanted for word in phrase.words], self.wanted[-1].open_ended)
        return Query([whole]), replace(self, excluded=[whole])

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


def parse(text: str) -> Query:
    query = Query()
    for item in _ITEM.finditer(text):
        name, value = (item["filter"] or "").lower(), item["bare"] or item["quoted"] or ""
        wanted = not item["minus"] or bool(item["bare"] and item[0].isascii() and _FLAG.match(item[0]))
        time = zone.read_time(value) if name in ("before", "after") else None
        words = _words(value if name in MARKERS else item[0])
        if time is not None and (name == "after") == wanted:
            query.after = max(query.after, time)
            query.terms.append(f"from {moment(time) or value}")
        elif time is not None:
            query.before = min(query.before, time)
            query.terms.append(f"until {moment(time) or value}")
        elif name in ("project", "session", "source"):
            query.places.append((name, value, wanted))
            query.terms.append(f"{'in' if wanted else 'not in'} the {name} {value}")
        elif words:
            typing = item.end() == len(text) and not item["closed"] and value[-1:].isalnum() and wanted
            shortest_prefix = MIN_PREFIX_CHARS if len(words) == 1 else 2
            open_ended = (typing or value.endswith("*")) and len(words[-1]) >= shortest_prefix
            term = item[0] if wanted else item[0].removeprefix("-")
            if name in MARKERS:
                words = marked(name, _SYNONYMS.get(name, {}).get(" ".join(words), " ".join(words)))
                term = f"the {_FILTER_LABELS[name]} {value}"
            (query.wanted if wanted else query.excluded).append(Phrase(words, open_ended))
            query.terms.append(term if wanted else f"without {term}")
    return query


def as_typed(text: str) -> Query:
    """Reads a query as plain text, without operators. It matches at least the messages that hold this very text."""
    phrases = [Phrase(words) for words in map(_words, text.split()) if words]
    if phrases and text[-1].isalnum() and len(phrases[-1].words[-1]) >= MIN_PREFIX_CHARS:
        phrases[-1] = phrases[-1]._replace(open_ended=True)
    operators = [Phrase([token]) for token in operator_tokens(spread(text))]
    return Query(operators[:MAX_VERBATIM_PHRASES] + phrases[:MAX_VERBATIM_PHRASES])


def _words(text: str) -> list[str]:
    kept, _, _ = without_base64(spread(text).replace("\0", " ")).partition("\0")  # the phrase ends where base64 is cut
    return split(kept)
