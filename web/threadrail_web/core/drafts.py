"""What the user has typed and not yet seen acknowledged, and the one ID under which it is sent."""

import secrets
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from urllib.parse import quote

from threadrail_shared.fences import fenced
from threadrail_web.core.sessions import Json

DRAFT_FORMAT = "draft.v1"  # stored drafts must open in every later release
_OWN_FIELDS = ("messageID", "finalUndo")  # of a request; the others are what the screen showed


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

    def followed_by(self, addition: "Draft") -> "Draft":
        typed = self.text.rstrip("\n")
        text = "\n\n".join(filter(None, (typed, addition.text)))
        return Draft(text, self.attached + addition.attached, self.mentions | addition.mentions, self.attempt)

    def parts(self, directory: str) -> list[Json]:
        """Gives all parts but the attachments.

        A mentioned file is the one in `directory`, wherever it was completed.
        """
        words = {word.rstrip(".,;:!?)") for word in self.text.split()}
        parts: list[Json] = [{"type": "text", "text": self.text}] if self.text.strip() else []
        for word, part in self.mentions.items():
            if word in words or (" " in word and word in self.text):
                if "filename" in part:
                    part = part | {"url": _file_url(directory, part["filename"])}
                parts.append(part)
        return parts

    def repeats_attempt(self, fields: Json) -> bool:
        """Whether the request that may have arrived says all that this one does, so that it can go again."""
        if self.attempt is None or self.attempt["content"] != self.content:
            return False
        return all(self.attempt["fields"].get(name) == fields[name] for name in fields.keys() - _OWN_FIELDS)

    def attempting(self, fields: Json) -> tuple["Draft", Json]:
        if self.attempt and self.repeats_attempt(fields):
            return self, self.attempt["fields"]
        fields = fields | {"messageID": f"ui_{secrets.token_hex(12)}"}
        return replace(self, attempt={"content": self.content, "fields": fields}), fields

    def without(self, content: list[str]) -> "Draft":
        """What is left once that content has arrived. Text that no longer begins with it stays whole."""
        text, *keys = content
        rest = self.text.removeprefix(text).lstrip() if self.text.startswith(text) else self.text
        left = Draft(rest, tuple(each for each in self.attached if each.key not in keys), self.mentions)
        return Draft() if left.is_empty else left


def _file_url(directory: str, name: str) -> str:
    path = name if name.startswith("/") else f"{directory.rstrip('/')}/{name}"
    return f"file:///{quote(path.lstrip('/'))}"


def word_at_caret(text: str, caret: int) -> str:
    """The @word or the opening /word that is being typed, if any."""
    before = text[:caret]
    word = before.split()[-1] if before and not before[-1].isspace() else ""
    return word if word.startswith("@") or (word.startswith("/") and word == before) else ""


def quoted(text: str, *, code: bool) -> str:
    lines = text.strip("\n").splitlines()
    return (fenced(text) if code else "\n".join(f"> {line}".rstrip() for line in lines)) + "\n\n"
