"""Builds messages, and writes sessions, in the form that OpenCode 2.x stores."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import msgspec

from threadrail.sources.common.tools import make_patch

Json = dict[str, Any]

MODEL = {"id": "scripted", "providerID": "demo"}
PROJECT_ID = "demo"


class Row(NamedTuple):
    type: str
    data: Json


def prompt(text: str, **fields: Any) -> Row:
    return Row("user", {"text": text, **fields})


def step(text: str = "", *tools: Json, thinking: str = "", **fields: Any) -> Row:
    spoken = [{"type": kind, "text": said} for kind, said in (("reasoning", thinking), ("text", text)) if said]
    size = len(text) + len(thinking) + len(str(tools))
    tokens = {"input": 900 + size // 3, "output": 20 + size // 5, "reasoning": 0, "cache": {"read": 31_000, "write": 0}}
    data = {"agent": "build", "model": MODEL, "content": [*spoken, *tools], "finish": "tool-calls" if tools else "stop"}
    return Row("assistant", data | {"cost": round(0.004 + size / 60_000, 5), "tokens": tokens} | fields)


def idle(outcome: str = "succeeded", **fields: Any) -> Row:
    return Row("idle", {"outcome": outcome, **fields})


def tool(name: str, arguments: Json, output: str = "", *, error: str = "", **metadata: Any) -> Json:
    done = {"status": "completed", "content": [{"type": "text", "text": output}], "metadata": metadata}
    state = {"status": "error", "error": {"type": "tool.execution", "message": error}} if error else done
    return {"type": "tool", "id": "", "name": name, "state": {"input": arguments, **state}}


def shell(command: str, output: str, exit_code: int = 0) -> Json:
    return tool("shell", {"command": command}, output, exit=exit_code)


def read(path: str, source: str) -> Json:
    lines = source.splitlines()
    numbered = "\n".join(f"{number}: {line}" for number, line in enumerate(lines, 1))
    return tool("read", {"path": path}, f"Read file {path}, lines 1-{len(lines)}\n{numbered}")


def edit(path: str, source: str, old: str, new: str) -> Json:
    change = {"file": path, "status": "modified", "patch": make_patch(source, source.replace(old, new, 1))}
    return tool("edit", {"path": path, "oldString": old, "newString": new}, f"Edited {path}", files=[change])


def write(path: str, content: str) -> Json:
    return tool("write", {"path": path, "content": content}, f"Created file successfully: {path}")


def insert(database: apsw.Connection, table: str, **columns: Any) -> None:
    values = [msgspec.json.encode(v).decode() if isinstance(v, dict | list) else v for v in columns.values()]
    database.execute(f"insert into {table} ({', '.join(columns)}) values ({', '.join('?' * len(values))})", values)


def create_database(path: Path, directory: Path) -> apsw.Connection:
    database = apsw.Connection(str(path))
    database.pragma("journal_mode", "wal")
    with database:
        database.execute(files(__package__).joinpath("schema.sql").read_text())
        times = {"time_created": 0, "time_updated": 0}
        insert(database, "project", id=PROJECT_ID, worktree=str(directory), sandboxes=[], **times)
    return database


def write_session(
    database: apsw.Connection, session_id: str, title: str, rows: Iterable[Row], start: int, pace: int, **columns: Any
) -> None:
    """Messages come `pace` milliseconds apart, and are named after the session and their index."""
    now, seq, cost = start, 0, 0.0
    for index, (kind, data) in enumerate(rows):
        now, seq, cost = start + index * pace, seq + 1 + index % 5, cost + data.get("cost", 0)
        time = {"created": now, "completed": now + pace // 2} if kind == "assistant" else {"created": now}
        for number, part in enumerate(data.get("content", ())):
            if part["type"] == "tool":
                part.update(id=f"call_{index}_{number}", time=time)
        row = {"id": f"msg_{session_id[4:]}_{index:07d}", "session_id": session_id, "type": kind, "seq": seq}
        insert(database, "session_message", **row, time_created=now, time_updated=now, data={"time": time} | data)
    directory = database.execute("select worktree from project").get
    session = {"id": session_id, "project_id": PROJECT_ID, "slug": session_id, "directory": directory, "path": ""}
    details = {"title": title, "version": "2.2.5", "cost": cost, "time_created": start, "time_updated": now}
    insert(database, "session_v2", **session | details | columns)
    insert(database, "event_sequence", aggregate_id=session_id, seq=seq)
