"""Bounds the time that one piece of hostile or pathological text can take."""

import time

BASE_SECONDS = 0.25
SECONDS_PER_CHAR = 5e-6


class OverBudget(Exception):
    pass


class Budget:
    """Counts this thread's processor time, so that a busy machine renders the same as an idle one."""

    def __init__(self, chars: int = 0) -> None:
        self._deadline = time.thread_time() + BASE_SECONDS + chars * SECONDS_PER_CHAR
        self._calls = 0

    def check(self) -> None:
        self._calls += 1
        if self._calls % 16 == 0:
            self.check_now()

    def check_now(self) -> None:
        if time.thread_time() > self._deadline:
            raise OverBudget
