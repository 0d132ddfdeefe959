"""Reads sessions from the tables of both generations, and decides which copy of a session is the real one."""

import re
from typing import Any, NamedTuple

from msgspec.json import Decoder
from msgspec.structs import replace

from threadrail.domain.model import Branch, Session, Usage
from threadrail.domain.paths import normal_path
from threadrail.sources.common.decoding import OBJECT, decode
from threadrail.sources.opencode import NAME
from threadrail.sources.opencode.storage.database import Connection
from threadrail.sources.opencode.storage.rows_v2 import StoredModel

V2, V1, V1_SECOND_ENGINE = "2.x", "1.x", "1.x-next"
BRANCH_SEPARATOR = "~"

_LABELS = {V2: "OpenCode 2.x", V1: "OpenCode 1.x", V1_SECOND_ENGINE: "the second engine of OpenCode 1.x"}
_MODEL = Decoder(StoredModel)
_TOKEN_COLUMNS = [f"tokens_{kind}" for kind in ("input", "output", "reasoning", "cache_read", "cache_write")]
_OPTIONAL_COLUMNS = ("workspace_id", "parent_id", "fork_session_id", "time_archived", "agent", "cost", "idle_outcome")


def read_sessions(connection: Connection, only: str | None = None) -> list[Session]:
    """Each session once, followed by its other branches if it has any."""
    current = {s.id: [s] for s in _select(connection, "session_v2", V2, only)}
    for old in _sessions_v1(connection, only):
        copies = current.setdefault(old.id, [])
        if not copies or copies[0].layout != V2:
            copies.append(old)
        elif _went_on(connection, old.id, V1):
            current[old.id] = [*copies, old] if _went_on(connection, old.id, V2) else [old]
    sessions = []
    for copies in current.values():
        sessions += _as_branches(copies) if len(copies) > 1 else copies
    return sessions


def find_session(connection: Connection, session_id: str) -> Session | None:
    for stored_id in dict.fromkeys((session_id, session_id.rpartition(BRANCH_SEPARATOR)[0])):
        for session in read_sessions(connection, stored_id):
            if session.id == session_id:
                return session
    return None


class StagedUndo(NamedTuple):
    files: list[str]  # those that OpenCode has taken back
    tree: str | None  # its snapshot from before


def staged_undo(connection: Connection, session: Session) -> StagedUndo:
    """Reads a staged undo. 2.x lists the files that it has taken back; 1.x keeps one diff of them all."""
    table = "session_v2" if session.layout == V2 else "session"
    undo = (
        decode(OBJECT, connection.value(f"select cast(revert as blob) from {table} where id = ?", (session.stored_id,)))
        or {}
    )
    files = [each["file"] for each in undo.get("files", ())] or re.findall(
        r"^diff --git .* b/(.*)$", undo.get("diff", ""), re.MULTILINE
    )
    return StagedUndo(files, undo.get("snapshot"))


def native_info(connection: Connection, session: Session) -> dict[str, Any]:
    """What OpenCode's import needs to know of a session. Its parent is left out, since it may not be there."""
    table = "session_v2" if session.layout == V2 else "session"
    names = ["slug", "version", *_TOKEN_COLUMNS]
    columns = ", ".join(name if name in connection.columns[table] else "0" for name in names)
    slug, version, *tokens, read, write = connection.value(
        f"select {columns} from {table} where id = ?", (session.stored_id,)
    )
    info: dict[str, Any] = {
        "id": session.stored_id,
        "projectID": session.project_id,
        "title": session.title,
        "cost": session.cost,
        "tokens": dict(
            zip(("input", "output", "reasoning"), tokens, strict=True), cache={"read": read, "write": write}
        ),
        "time": {"created": session.created, "updated": session.updated},
    }
    if session.agent:
        info["agent"] = session.agent
    if session.model:
        info["model"] = {
            "providerID": session.model.provider,
            "id": session.model.model,
            "variant": session.model.variant or "default",
        }
    if session.layout == V1:
        return info | {"slug": slug, "version": version, "directory": session.directory}
    return info | {"location": {"directory": session.directory}}


def _sessions_v1(connection: Connection, only: str | None) -> list[Session]:
    def has_rows(table: str, condition: str = "1") -> str:
        return f"exists (select 1 from {table} where session_id = s.id and {condition})"

    if "session_v2" in connection.columns:
        # 2.x copies 1.x's sessions once. One that 1.x has not touched since is the copy's to keep or delete.
        copied = _time_of_copy(connection)
        touched = f"(s.time_created > {copied} or {has_rows('message', f'time_created > {copied}')})"
        return _select(connection, "session", V1, only, touched)
    if "seq" not in connection.columns.get("session_message", ()):
        return _select(connection, "session", V1, only)
    # In older releases, the classic engine also noted each switch of agent or model there.
    second = has_rows("session_message", "type in ('user', 'assistant')")
    return [
        *_select(connection, "session", V1, only, f"(not {second} or {has_rows('message')})"),
        *_select(connection, "session", V1_SECOND_ENGINE, only, second),
    ]


def _time_of_copy(connection: Connection) -> int:
    sql = "select time_created from kv where key = 'migration.v1-v2' and value like '%\"completed\"%'"
    return int(("kv" in connection.columns and connection.value(sql)) or -1)


def _went_on(connection: Connection, session_id: str, tables: str) -> bool:
    """Whether the session's last message in these tables is missing from the other generation's."""
    if tables == V1:
        last = "select id from message where session_id = ?1 order by time_created desc, id desc limit 1"
    else:
        last = "select id from session_message where session_id = ?1 and type = 'user' order by seq desc limit 1"
    other = "session_message" if tables == V1 else "message"
    sql = f"select exists (select 1 from ({last}) l where not exists (select 1 from {other} where id = l.id))"
    return bool(connection.value(sql, (session_id,)))


def _as_branches(copies: list[Session]) -> list[Session]:
    main, *others = copies
    named = [main]
    for other in others:
        named.append(replace(other, id=f"{other.id}{BRANCH_SEPARATOR}{other.layout}", is_branch=True))
    branches = [Branch(session.id, _LABELS[session.layout]) for session in named]
    return [replace(session, branches=tuple(b for b in branches if b.id != session.id)) for session in named]


def _select(connection: Connection, table: str, tables: str, only: str | None, condition: str = "1") -> list[Session]:
    present = connection.columns.get(table)
    if present is None:
        return []
    optional = ", ".join(f"s.{name}" if name in present else "null" for name in _OPTIONAL_COLUMNS)
    tokens = ", ".join(f"cast(s.{name} as integer)" if name in present else "0" for name in _TOKEN_COLUMNS)
    undo = "iif(json_valid(s.revert), s.revert ->> '{}', null)".format
    sql = f"""
        select s.id, cast(s.title as blob), cast(s.directory as blob), s.project_id, p.worktree,
            s.time_created, s.time_updated, {undo("messageID")}, {undo("partID")},
            {"cast(s.model as blob)" if "model" in present else "null"}, {optional}, {tokens}
        from {table} s left join project p on p.id = s.project_id
        where {condition} {"" if only is None else "and s.id = :id"}
    """
    return [_session(tables, *row) for row in connection.rows(sql, {"id": only})]


def _session(tables: str, *row: Any) -> Session:
    key, title, folder, project, root, created, updated, undo_message, undo_part, stored_model, *others = row
    workspace, parent, fork_of, archived, agent, cost, outcome, *tokens = others
    directory = normal_path(folder.decode(errors="replace"))
    model = decode(_MODEL, stored_model)
    return Session(
        id=key,
        stored_id=key,
        layout=tables,
        source=NAME,
        title=(title or b"").decode(errors="replace").strip() or "Untitled session",
        directory=directory,
        project_id=project,
        # 1.x files every folder outside Git under "/".
        project_root=directory if root in (None, "/") else normal_path(root),
        workspace_id=workspace,
        parent_id=parent,
        fork_of=fork_of,
        created=created,
        updated=updated,
        archived=bool(archived),
        agent=agent,
        model=model.choice() if model else None,
        spent=Usage(cost or 0, *(count or 0 for count in tokens)),
        failed=outcome == "failed",
        undo_message_id=undo_message,
        undo_part_id=undo_part,
    )
