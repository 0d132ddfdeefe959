"""Runs the background tasks, each by itself: one that fails is started again, and stops no other."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Literal

from threadrail.domain.errors import Refusal
from threadrail.domain.wire import Wire

FIRST_PAUSE_SECONDS = 0.25
MAX_PAUSE_SECONDS = 30
STEADY_SECONDS = 60  # a task that has run this long starts again from the first pause

Work = Callable[[], Awaitable[object]]

logger = logging.getLogger(__name__)


class TaskStatus(Wire):
    name: str
    state: Literal["running", "restarting", "finished"]
    failures: int  # since the server started
    error: str | None  # the cause of the latest failure


class BackgroundTasks:
    def __init__(self, works: Mapping[str, Work]) -> None:
        """Each work is called again after it has raised, so it must be safe to repeat."""
        self._works = works
        self._statuses = {name: TaskStatus(name, "running", 0, None) for name in works}

    def statuses(self) -> list[TaskStatus]:
        return list(self._statuses.values())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self._supervise(name, work)) for name, work in self._works.items()]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _supervise(self, name: str, work: Work) -> None:
        pause, failures, cause = FIRST_PAUSE_SECONDS, 0, None
        while True:
            self._statuses[name] = TaskStatus(name, "running", failures, cause)
            started = time.monotonic()
            try:
                # In a task of its own, since a TaskGroup that fails can leave its task marked as cancelled.
                await asyncio.ensure_future(work())
            except (Exception, asyncio.CancelledError) as error:
                if _is_cancelled():
                    return
                failures, cause = failures + 1, _cause_of(error)
                frames = None if isinstance(error, Refusal) else error
                logger.error("The background task “%s” failed, and is restarted: %s", name, cause, exc_info=frames)
            else:
                self._statuses[name] = TaskStatus(name, "finished", failures, cause)
                return
            if time.monotonic() - started > STEADY_SECONDS:
                pause = FIRST_PAUSE_SECONDS
            self._statuses[name] = TaskStatus(name, "restarting", failures, cause)
            await asyncio.sleep(pause)
            pause = min(pause * 2, MAX_PAUSE_SECONDS)


def _is_cancelled() -> bool:
    """Tells the server's stopping from a cancellation that has leaked out of a work."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


def _cause_of(error: BaseException) -> str:
    """Names an error's cause. Only a refusal's message is safe to show."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, Refusal):
        return error.message
    return type(error).__name__
