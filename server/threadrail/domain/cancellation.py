"""Stops blocking work whose result nobody waits for any more."""

import asyncio
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

STEPS_BETWEEN_CHECKS = 20_000  # of SQLite's virtual machine

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class Abandoned(Exception):
    """Unwinds a worker thread after its caller has gone."""


def is_abandoned() -> bool:
    flag = _abandoned.get()
    return flag is not None and flag.is_set()


def stop_if_abandoned() -> None:
    if is_abandoned():
        raise Abandoned


async def in_thread(work: Callable[[], T]) -> T:
    """Runs `work` in a thread. Cancelling the call stops the work at its next check."""
    flag = threading.Event()

    def run() -> T:
        _abandoned.set(flag)
        return work()

    try:
        return await asyncio.to_thread(run)
    finally:
        flag.set()
