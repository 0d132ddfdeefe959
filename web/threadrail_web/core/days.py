"""Dates and times for the rail, in the reader's zone."""

import time
from collections.abc import Callable, Sequence
from functools import lru_cache

MINUTES_PER_DAY = 24 * 60
LAST_MINUTE = 4_000_000_000  # a row can hold a time that no calendar has

_DAY_FIELDS = 3
_PERIODS = ((5, "%H:%M"), (4, "%H:00"), (_DAY_FIELDS, "%d %b"), (2, "%b %y"), (1, "%Y"))  # by the fields of a time


class Calendar:
    def __init__(self, offset_at: Callable[[int], int], now: Callable[[], float] = time.time) -> None:
        """`offset_at` tells how many minutes the reader's clock is ahead of UTC at some minute since 1970."""
        self._offset_in = lru_cache(maxsize=512)(lambda quarter: offset_at(quarter * 15))
        self._now = now

    def day(self, minute: int) -> int:
        return self._local(minute) // MINUTES_PER_DAY

    def date(self, minute: int) -> str:
        return self._format(minute, "%d %b").lstrip("0")

    def moment(self, minute: int) -> str:
        year = self._format(minute, " %Y")
        is_this_year = year == self._format(int(self._now() // 60), " %Y")
        return f"{self.date(minute)}{'' if is_this_year else year}, {self._format(minute, '%H:%M')}"

    def periods(self, minutes: Sequence[int], most: int) -> dict[int, str]:
        """Splits times, which are in order, by the finest unit that gives at most so many periods.

        Gives the index at which each begins, and its label.
        """
        clocks = [time.gmtime(self._local(minute) * 60) for minute in minutes]
        for fields, pattern in _PERIODS:
            starts = [n for n, clock in enumerate(clocks) if n == 0 or clock[:fields] != clocks[n - 1][:fields]]
            labels = {n: time.strftime(pattern, clocks[n]) for n in starts}
            if len(starts) <= most:
                break
        if fields > _DAY_FIELDS:  # a time of day alone does not show that the day has changed
            days = list(map(self.day, minutes))
            labels |= {n: self.date(minutes[n]) for n in starts if n == 0 or days[n] != days[n - 1]}
        return {n: label.lstrip("0") if fields == _DAY_FIELDS else label for n, label in labels.items()}

    def _local(self, minute: int) -> int:
        minute = max(MINUTES_PER_DAY, min(minute, LAST_MINUTE))
        return minute + self._offset_in(minute // 15)

    def _format(self, minute: int, pattern: str) -> str:
        return time.strftime(pattern, time.gmtime(self._local(minute) * 60))
