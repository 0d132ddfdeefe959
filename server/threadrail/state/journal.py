"""Records each step of sending a prompt before the call that it guards, so that no crash can send one twice."""

import time
from typing import Literal, NamedTuple

from threadrail.state.database import StateDatabase

Step = Literal["started", "created", "sent", "admitted", "rejected"]


class Operation(NamedTuple):
    key: str
    fingerprint: str
    step: Step
    session_id: str
    message_id: str
    attempted_at: float = 0


class Journal:
    def __init__(self, state: StateDatabase) -> None:
        self._state = state

    def find(self, key: str) -> Operation | None:
        return next(map(Operation._make, self._state.execute("select * from operation where key = ?", key)), None)

    def made(self, message_id: str) -> bool:
        return bool(self._state.execute("select 1 from operation where message_id = ?", message_id))

    def record(self, operation: Operation, step: Step) -> Operation:
        operation = operation._replace(step=step, attempted_at=time.time())
        self._state.execute("insert or replace into operation values (?, ?, ?, ?, ?, ?)", *operation)
        return operation
