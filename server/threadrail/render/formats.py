"""Numbers, times and paths as people read them."""

import time
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Protocol

from threadrail.domain import zone
from threadrail.domain.paths import relative as relative

_YEAR_9999_SECONDS = 253_402_000_000
_AGES = ((365 * 86400, "y"), (30 * 86400, "mo"), (86400, "d"), (3600, "h"), (60, "m"))


def moment(milliseconds: int, pattern: str = "%d %b %Y, %H:%M") -> str:
    seconds = milliseconds / 1000
    if not 0 < seconds < _YEAR_9999_SECONDS:
        return ""
    return zone.local(milliseconds).strftime(pattern).lstrip("0")


def duration(milliseconds: int) -> str:
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours:,} h {minutes} min".removesuffix(" 0 min")
    if minutes:
        return f"{minutes} min {seconds} s".removesuffix(" 0 s")
    return f"{seconds} s" if seconds else "<1 s"


def age(milliseconds: int) -> str:
    seconds = time.time() - milliseconds / 1000
    return next((f"{int(seconds // unit)}{suffix}" for unit, suffix in _AGES if seconds >= unit), "now")


def money(dollars: float) -> str:
    return f"${dollars:,.2f}" if dollars == 0 or dollars >= 0.01 else "<$0.01"


class Priced(Protocol):
    @property
    def cost(self) -> float: ...
    @property
    def estimated(self) -> bool: ...
    @property
    def unpriced(self) -> float: ...


def price(spent: Sequence[Priced]) -> str:
    """Sums up costs, and shows where the sum is an estimate or leaves a model out."""
    cost, is_partial = sum(each.cost for each in spent), any(each.unpriced for each in spent)
    if is_partial and not cost:
        return "no price"
    is_estimate = any(each.estimated for each in spent) and cost >= 0.01
    return f"{'≈' * is_estimate}{money(cost)}{'+' * is_partial}"


def compact(count: float) -> str:
    for unit, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= unit * 0.9995:
            return f"{count / unit:.3g}{suffix}"
    return f"{count:.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return {"entry": "entries", "match": "matches"}.get(noun, f"{noun}s")


def from_home(path: str) -> str:
    inside = relative(path, str(Path.home()))
    return path if inside == path else f"~/{inside}"


def short_path(path: str) -> str:
    """Shortens a path to its end, which says more than its start."""
    parts = PurePath(from_home(path)).parts
    return from_home(path) if len(parts) <= 3 else str(PurePath("…", *parts[-2:]))


def basename(path: str) -> str:
    return PurePath(path).name or path
