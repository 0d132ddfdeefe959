"""The time zone of whoever a request is for. Without one, this machine's own counts."""

from contextlib import suppress
from contextvars import ContextVar
from datetime import date, datetime, time
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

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
