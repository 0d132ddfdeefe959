"""How often a text occurs in each message of a session."""

from array import array
from typing import NamedTuple

from threadrail_shared.replies import Counts

HIT = 1


class Match(NamedTuple):
    entry: int
    number: int  # among those of its message


class Matches:
    """Five bytes for each entry of the outline, so that 80,000 occurrences cost no more than eight."""

    def __init__(self) -> None:
        self.flags = bytearray()  # `HIT` for each message that has one
        self.total = 0
        self.progress = 1.0
        self._counts = array("I")

    def add(self, found: Counts) -> None:
        if not self.flags:
            self.flags, self._counts = bytearray(found["total"]), array("I", [0]) * found["total"]
        for first, counts in found["stretches"]:
            span = slice(first, first + len(counts))
            self._counts[span], self.flags[span] = array("I", counts), bytes(map(bool, counts))
            self.total += sum(counts)
        self.progress = found["done"] / found["total"] if found["total"] else 1.0

    def correct(self, entry: int, count: int) -> None:
        """Takes the page's own count for a message that it shows. The server's is a guess where there is Markdown."""
        if entry < len(self._counts):
            self.total += count - self._counts[entry]
            self._counts[entry], self.flags[entry] = count, count > 0

    def has(self, entry: int) -> bool:
        return 0 <= entry < len(self.flags) and self.flags[entry] == HIT

    def rank(self, match: Match | None) -> int:
        """Counts the occurrences up to and including one."""
        if match is None:
            return 0
        within = min(match.number + 1, self._counts[match.entry]) if self.has(match.entry) else 0
        return sum(self._counts[: match.entry]) + within

    def nearest(self, entry: int) -> Match | None:
        """Finds the first occurrence from `entry` on, else the last before it."""
        found = self.flags.find(HIT, entry)
        return Match(found, 0) if found >= 0 else self._last_in(self.flags.rfind(HIT))

    def following(self, match: Match, direction: int) -> Match | None:
        """Finds the next occurrence in a direction, going round at the ends."""
        entry, number = match.entry, match.number + direction
        if self.has(entry) and 0 <= number < self._counts[entry]:
            return Match(entry, number)
        if direction < 0:
            found = self.flags.rfind(HIT, 0, entry)
            return self._last_in(found if found >= 0 else self.flags.rfind(HIT))
        return self.nearest(entry + 1 if self.flags.find(HIT, entry + 1) >= 0 else 0)

    def _last_in(self, entry: int) -> Match | None:
        return Match(entry, self._counts[entry] - 1) if entry >= 0 else None
