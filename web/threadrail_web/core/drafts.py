"""What the user has typed and not yet seen acknowledged, and the one ID under which it is sent."""

import re
import secrets
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from threadrail_web.core.sessions import Json

DRAFT_FORMAT = "draft.v1"  # stored drafts must open in every later release


class Attached(NamedTuple):
    """Its content is stored apart, under its key."""

    key: str
    name: str
    mime: str
    size: int


@dataclass(frozen=True)
class Draft:
    text: str = ""
    attached: tuple[Attached, ...] = ()
    mentions: Json = field(default_factory=dict)  # the part for each completed @word
    attempt: Json | None = None  # the request that may have arrived, and the content that it carried

    @classmethod
    def decode(cls, stored: Json) -> "Draft":
        attached = tuple(map(Attached._make, stored.get("attached", ())))
        return cls(stored.get("text", ""), attached, stored.get("mentions", {}), stored.get("attempt"))

    @property
    def is_empty(self) -> bool:
        return not self.text.strip() and not self.attached

    @property
    def content(self) -> list[str]:
        return [self.text, *(each.key for each in self.attached)]

    def plus(self, attached: Attached) -> "Draft":
        return replace(self, attached=(*self.attached, attached))

    def parts(self) -> list[Json]:
        """All but the attachments."""
        words = {word.rstrip(".,;:!?)") for word in self.text.split()}
        mentioned = [
            part for word, part in self.mentions.items() if word in words or (" " in word and word in self.text)
        ]
        return [{"type": "text", "text": self.text}] * bool(self.text.strip()) + mentioned

    def attempting(self, fields: Json) -> tuple["Draft", Json]:
        """Unchanged content goes out as the very same request, so that it cannot arrive twice."""
        if self.attempt and self.attempt["content"] == self.content:
            return self, self.attempt["fields"]
        fields = fields | {"messageID": f"ui_{secrets.token_hex(12)}"}
        return replace(self, attempt={"content": self.content, "fields": fields}), fields

    def settled(self, sent: "Draft", *, accepted: bool) -> "Draft":
        """After a definite answer. Whatever was typed since the request left is kept."""
        if accepted and self.content == sent.content:
            return Draft()
        return replace(self, attempt=None) if self.attempt == sent.attempt else self


def word_at_caret(text: str, caret: int) -> str:
    """The @word or the opening /word that is being typed, if any."""
    before = text[:caret]
    word = before.split()[-1] if before and not before[-1].isspace() else ""
    return word if word.startswith("@") or (word.startswith("/") and word == before) else ""


def quoted(text: str, *, code: bool) -> str:
    lines = text.strip("\n").splitlines()
    return (fenced(text) if code else "\n".join(f"> {line}".rstrip() for line in lines)) + "\n\n"


def fenced(code: str, language: str = "") -> str:
    fence = "`" + max(re.findall("```+", code), key=len, default="``")
    return "\n".join([fence + language, code.strip("\n"), fence])
