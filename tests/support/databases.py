"""Real SQLite files in OpenCode's schemas, and writes to them as OpenCode makes them."""

import gzip
import json
from pathlib import Path

import apsw

from threadrail.demo.rows import insert

SAMPLES = Path(__file__).parent.parent / "samples"
START_MS = 1_790_000_000_000


def sample_messages(major):
    return json.loads(gzip.decompress((SAMPLES / f"messages-{major}.json.gz").read_bytes()))


def restore_sample(path, major):
    connection = apsw.Connection(str(path))
    connection.pragma("journal_mode", "wal")
    connection.pragma("synchronous", "off")
    connection.execute(gzip.decompress((SAMPLES / f"opencode-{major}.sql.gz").read_bytes()).decode())
    connection.close()
    return path


class Writer:
    """Message `n` of session `ses_x` is `msg_x_<n>`. Every write moves the session's counter."""

    def __init__(self, path, major=2):
        self.path, self.major = Path(path), major
        self.db = apsw.Connection(str(path))
        self.db.set_busy_timeout(5000)
        self.db.pragma("synchronous", "off")
        self.sessions_table = "session_v2" if major == 2 else "session"
        self.messages_table = "session_message" if major == 2 else "message"
        self._next = {}

    @classmethod
    def empty(cls, path, major=2):
        writer = cls(restore_sample(path, major), major)
        tables = [writer.sessions_table, "session_message", "event_sequence", *(["message", "part"] * (major == 1))]
        for table in tables:
            writer.db.execute(f"delete from {table}")
        return writer

    def close(self):
        self.db.close()

    def session(self, session_id="ses_a", messages=0, **columns):
        project = self.db.execute("select id from project where worktree != '/'").get
        defaults = {"project_id": project, "slug": session_id, "directory": "/work/project", "title": session_id}
        times = {"time_created": START_MS, "time_updated": START_MS}
        with self.db:
            insert(self.db, self.sessions_table, id=session_id, version="test", **defaults | times | columns)
            insert(self.db, "event_sequence", aggregate_id=session_id, seq=0)
            return [self.say(session_id, f"message {n}", "assistant" if n % 4 else "user") for n in range(messages)]

    def say(self, session_id, text, role="assistant", tools=(), message_id=None, time=None, reasoning=None):
        """`tools` are triples of a name, an input and an output."""
        number = self._next[session_id] = self._next.get(session_id, -1) + 1
        message_id = message_id or f"msg_{session_id[4:]}_{number}"
        time = time or START_MS + number * 1000
        times = {"session_id": session_id, "time_created": time, "time_updated": time}
        spoken = [{"type": kind, "text": said} for kind, said in (("reasoning", reasoning), ("text", text)) if said]
        info = {"time": {"created": time, "completed": time}}
        with self.db:
            seq = self.touch(session_id, 1 + number % 3)
            if self.major == 2:
                content = spoken + [self._tool(*call) for call in tools]
                data = info | ({"text": text} if role == "user" else {"content": content})
                insert(self.db, "session_message", id=message_id, type=role, seq=seq, data=data, **times)
            else:
                insert(self.db, "message", id=message_id, data=info | {"role": role}, **times)
                for index, part in enumerate(spoken + [self._tool(*call) for call in tools]):
                    insert(
                        self.db, "part", id=f"prt_{message_id}_{index:05}", message_id=message_id, data=part, **times
                    )
        return message_id

    def deliver(self, session_id, report_id, title, status):
        """A child's report, as it arrives in its parent."""
        key = self.say(session_id, "An envelope", "user")
        stamp = {"threadrailReport": {"reportId": report_id, "threadId": "ses_child", "title": title, "status": status}}
        if self.major == 2:
            change = "json_set(data, '$.metadata', json(?))"
            sql = f"update session_message set type = 'synthetic', data = {change} where id = ?"
        else:
            change = "json_set(data, '$.synthetic', json('true'), '$.metadata', json(?))"
            sql = f"update part set data = {change} where message_id = ?"
        self.db.execute(sql, (json.dumps(stamp), key))
        return key

    def rewrite(self, message_id, text):
        """In 1.x the part changes, and its message's row does not."""
        with self.db:
            if self.major == 2:
                content = json.dumps([{"type": "text", "text": text}])
                change = "iif(type = 'user', json_set(data, '$.text', ?2), json_set(data, '$.content', json(?3)))"
                sql = f"update session_message set time_updated = time_updated + 1, data = {change} where id = ?1"
                self.db.execute(sql, (message_id, text, content))
            else:
                sql = "update part set time_updated = time_updated + 1, data = json_set(data, '$.text', ?2)"
                self.db.execute(f"{sql} where message_id = ?1 and data ->> 'type' = 'text'", (message_id, text))
            self.touch(self._owner(message_id))

    def set_raw(self, message_id, data):
        with self.db:
            self.db.execute(f"update {self.messages_table} set data = cast(? as text) where id = ?", (data, message_id))
            self.touch(self._owner(message_id))

    def delete(self, *message_ids):
        with self.db:
            for message_id in message_ids:
                self.touch(self._owner(message_id))
                self.db.execute(f"delete from {self.messages_table} where id = ?", (message_id,))
                if self.major == 1:
                    self.db.execute("delete from part where message_id = ?", (message_id,))

    def update(self, session_id, **columns):
        with self.db:
            assignments = ", ".join(f"{name} = ?" for name in columns)
            sql = f"update {self.sessions_table} set {assignments} where id = ?"
            self.db.execute(sql, (*columns.values(), session_id))
            self.touch(session_id)

    def stage_undo(self, session_id, message_id):
        self.update(session_id, revert=message_id and json.dumps({"messageID": message_id}))

    def remove_session(self, session_id):
        with self.db:
            for table in (self.messages_table, *(["part"] * (self.major == 1))):
                self.db.execute(f"delete from {table} where session_id = ?", (session_id,))
            self.db.execute(f"delete from {self.sessions_table} where id = ?", (session_id,))
            self.db.execute("delete from event_sequence where aggregate_id = ?", (session_id,))

    def touch(self, session_id, by=1):
        sql = "update event_sequence set seq = seq + ? where aggregate_id = ? returning seq"
        return self.db.execute(sql, (by, session_id)).get

    def _owner(self, message_id):
        return self.db.execute(f"select session_id from {self.messages_table} where id = ?", (message_id,)).get

    def _tool(self, name, arguments, output):
        state = {"status": "completed", "input": arguments}
        if self.major == 2:
            return {
                "type": "tool",
                "id": "call",
                "name": name,
                "state": state | {"content": [{"type": "text", "text": output}]},
            }
        return {"type": "tool", "callID": "call", "tool": name, "state": state | {"output": output}}
