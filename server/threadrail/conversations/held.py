"""Prompts that wait for a run to end, in state.db.

They wait here and not with the agent, which would run them with whatever agent and model it has by then.
"""

from typing import NamedTuple

import msgspec

from threadrail.domain.prompts import Prompt, ShellCommand, SlashCommand
from threadrail.state.database import StateDatabase

HEADLINE_CHARS = 500
_COLUMNS = "key, fingerprint, session_id, message_id, headline, problem"


class Held(NamedTuple):
    key: str  # in the journal
    fingerprint: str
    session_id: str
    message_id: str
    headline: str
    problem: str | None = None  # why it now waits for the user instead


class HeldPrompts:
    def __init__(self, state: StateDatabase) -> None:
        self._state = state

    def add(self, key: str, fingerprint: str, session_id: str, message_id: str, prompt: Prompt) -> None:
        held = Held(key, fingerprint, session_id, message_id, _headline(prompt)[:HEADLINE_CHARS])
        sql = f"insert into held_prompt ({_COLUMNS}, prompt) values (?, ?, ?, ?, ?, ?, ?)"
        self._state.execute(sql, *held, msgspec.json.encode(prompt).decode())

    def all(self) -> list[Held]:
        """Lists every held prompt, oldest first."""
        return list(map(Held._make, self._state.execute(f"select {_COLUMNS} from held_prompt order by rowid")))

    def of_session(self, session_id: str) -> list[Held]:
        return [held for held in self.all() if held.session_id == session_id]

    def prompt(self, held: Held) -> Prompt | None:
        rows = self._state.execute("select prompt from held_prompt where key = ?", held.key)
        return msgspec.json.decode(rows[0][0], type=Prompt) if rows else None

    def pause(self, session_id: str, problem: str) -> None:
        self._state.execute("update held_prompt set problem = ? where session_id = ?", problem, session_id)

    def remove(self, held: Held) -> None:
        self._state.execute("delete from held_prompt where key = ?", held.key)


def _headline(prompt: Prompt) -> str:
    match prompt.command:
        case ShellCommand(line):
            return f"!{line}"
        case SlashCommand(name, arguments):
            return f"/{name} {arguments}"
    return " ".join(part for part in prompt.parts if isinstance(part, str)) or "Attached files"
