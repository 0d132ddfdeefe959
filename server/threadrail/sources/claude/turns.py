"""Works out what the user has rewound.

Each line names a parent, but parents also fork for parallel calls, and are sometimes missing. So messages are read in
the order of the file, and parents only say which turn a prompt follows.
"""

from bisect import bisect_right

from msgspec import Struct, field


class Turns(Struct):
    """Turn 0 is all that comes before the first prompt."""

    starts: list[int] = field(default_factory=lambda: [0])  # positions
    follows: list[int] = field(default_factory=lambda: [0])
    recent: dict[str, int] = {}  # for each line since the latest prompt, the turn that it descends from
    earlier: bytearray = field(default_factory=lambda: bytearray(b" "))  # the UUIDs of the other lines, between spaces
    earlier_ends: list[int] = []  # where each turn's UUIDs end

    def add_line(self, uuid: str, parent: str | None) -> bool:
        """Gives False for a line that has been seen before."""
        recent = self.recent
        if uuid in recent:
            return False
        turn = recent.get(parent) if parent else None
        if turn is None:
            if self._earlier_turn(uuid) is not None:
                return False
            turn = self._earlier_turn(parent) if parent else None
        recent[uuid] = len(self.starts) - 1 if turn is None else turn
        return True

    def add_prompt(self, uuid: str | None, position: int) -> bool:
        """Starts a turn with the latest line. Gives True if it does not follow the turn before it."""
        latest = len(self.starts) - 1
        followed = self.recent.pop(uuid or "", latest)
        self.earlier += f"{' '.join(self.recent)} ".encode()
        self.earlier_ends.append(len(self.earlier) - 1)
        self.starts.append(position)
        self.follows.append(followed)
        self.recent = {uuid or "": latest + 1}
        return followed != latest

    def rewind_to(self, leaf: str | None, position: int) -> None:
        """Starts an empty turn after the one that has this line. Without a line, all is taken back."""
        followed = self.recent.get(leaf, self._earlier_turn(leaf)) if leaf else 0
        if followed is not None:
            self.recent[""] = followed
            self.add_prompt(None, position)

    def rewound(self) -> list[tuple[int, int]]:
        """Lists the spans of the turns that the latest one does not descend from."""
        spans, turn = [], len(self.starts) - 1
        while turn:
            followed = self.follows[turn]
            if followed != turn - 1:
                spans.append((self.starts[followed + 1], self.starts[turn]))
            turn = followed
        return spans[::-1]

    def _earlier_turn(self, uuid: str) -> int | None:
        found = self.earlier.rfind(f" {uuid} ".encode())
        return None if found < 0 else bisect_right(self.earlier_ends, found)
