"""The time zone of whoever a request is for. Without one, this machine's own counts."""

import re
from contextlib import suppress
from contextvars import ContextVar
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

FOREVER_MS = 1 << 62

_AGE = re.compile(r"(\d{1,4})(h|d|w|mo?|y)")
_AGE_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24, "y": 365 * 24}

_zone: ContextVar[ZoneInfo | None] = ContextVar("zone", default=None)


def use_zone(name: str) -> None:
    """Sets the zone for the rest of this task. A browser can name one that we do not know yet."""
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        _zone.set(ZoneInfo(name))


def local(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, _zone.get())


def now() -> datetime:
    return datetime.now(_zone.get())


def milliseconds_at(moment: datetime) -> int:
    """Reads a time, which is local unless it has a zone of its own."""
    return int(moment.replace(tzinfo=moment.tzinfo or _zone.get()).timestamp() * 1000)


def start_of(day: date) -> int:
    return milliseconds_at(datetime.combine(day, time()))


def read_time(text: str) -> int | None:
    """Reads a time, a day or an age. A day stands for its start, in the reader's zone."""
    text, present = text.lower(), now()
    midnight = present.replace(hour=0, minute=0, second=0, microsecond=0)
    with suppress(ValueError, OverflowError, OSError):
        age = _AGE.fullmatch(text)
        if age:
            moment = present - timedelta(hours=int(age[1]) * _AGE_HOURS[age[2][0]])
        elif text in ("today", "yesterday"):
            moment = midnight - timedelta(days=text == "yesterday")
        elif day := re.fullmatch(r"(\d{4})(?:[-/.](\d\d?))?(?:[-/.](\d\d?))?", text):
            moment = datetime(int(day[1]), int(day[2] or 1), int(day[3] or 1))
        else:
            moment = datetime.fromisoformat(text.upper())
        return milliseconds_at(moment)
    return None
