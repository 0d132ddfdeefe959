"""The messages of a session that a query matches."""

import json
from typing import NamedTuple

from threadrail_shared.words import Phrase

HIT = 1


class Matches(NamedTuple):
    """One byte for each entry of the outline, so that 80,000 hits cost no more than eight."""

    flags: bytes = b""
    phrases: tuple[Phrase, ...] = ()

    @classmethod
    def decode(cls, answer: bytes) -> "Matches":
        head, _, flags = answer.partition(b"\n")
        return cls(flags, tuple(map(Phrase._make, json.loads(head))))

    @property
    def total(self) -> int:
        return self.flags.count(HIT)

    def has(self, entry: int) -> bool:
        return 0 <= entry < len(self.flags) and self.flags[entry] == HIT

    def number_of(self, entry: int) -> int:
        return self.flags.count(HIT, 0, entry + 1)

    def nearest(self, entry: int) -> int:
        """Finds the first hit from `entry` on, else the last before it; -1 if there is none."""
        found = self.flags.find(HIT, entry)
        return found if found >= 0 else self.flags.rfind(HIT)

    def following(self, entry: int, direction: int) -> int:
        """Finds the next hit in a direction, going round at the ends."""
        if direction > 0:
            found, wrapped = self.flags.find(HIT, entry + 1), self.flags.find(HIT)
        else:
            found, wrapped = self.flags.rfind(HIT, 0, max(0, entry)), self.flags.rfind(HIT)
        return found if found >= 0 else wrapped
