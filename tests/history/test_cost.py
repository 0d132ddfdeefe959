"""What a request costs follows the screen, not the session. Measured in SQLite's steps and in bytes."""

import json

import apsw
import pytest

from tests.support.databases import START_MS

SIZES = {"ses_small": 600, "ses_large": 6000}


@pytest.fixture
def steps(monkeypatch):
    counted = []

    def watch(connection):
        def note(event):
            counted.append(event["stmt_status"]["SQLITE_STMTSTATUS_VM_STEP"])

        if connection.readonly("main"):
            connection.trace_v2(apsw.SQLITE_TRACE_PROFILE, note)

    monkeypatch.setattr(apsw, "connection_hooks", [watch])
    return counted


def requests(session_id, index):
    key, address = f"msg_{session_id[4:]}_{index}", {"sessionID": session_id}
    return {
        "open": ("GET", f"/s/{session_id}", None),
        "link": ("GET", f"/s/{session_id}/m/{key}", None),
        "jump": ("POST", "/ui/window", address | {"target": {"kind": "around", "messageID": key}}),
        "page": ("POST", "/api/session-history/window", address | {"target": {"kind": "before", "messageID": key}}),
        "preview": ("POST", "/api/session-history/outlinePreview", address | {"messageIDs": [key]}),
        "panel": ("GET", f"/ui/s/{session_id}/panel", None),
        "contents": ("GET", f"/ui/s/{session_id}/inspector/prompts?around={key}", None),
        "turn": ("GET", f"/ui/s/{session_id}/m/{key}/changes", None),
        "date": ("GET", f"/ui/s/{session_id}/at?time={START_MS + index * 1000}", None),
    }


def test_a_session_ten_times_as_long_costs_the_same(writer, steps, http):
    costs = {}
    for session_id, size in SIZES.items():
        writer.session(session_id, messages=size)
    http.get("/")
    for session_id, size in SIZES.items():
        for name, (method, path, body) in requests(session_id, size // 2).items():
            steps.clear()
            sent = len(http.request(method, path, json=body).raise_for_status().content)
            costs.setdefault(name, []).append((sum(steps), sent))
    assert all(small[0] > 0 for small, _ in costs.values())
    assert {name: pair for name, pair in costs.items() if any(b > 1.2 * a for a, b in zip(*pair, strict=True))} == {}


def test_a_jump_sends_one_screen_first_and_no_message_twice(writer, http):
    messages = writer.session(messages=600)
    request = {"sessionID": "ses_a", "target": {"kind": "around", "messageID": messages[300]}}
    screen, window = (json.loads(line)["rows"] for line in http.post("/ui/window", json=request).text.splitlines())
    assert (screen[3][0], len(screen) < 50, len(window)) == (messages[300], True, 200)
    assert [row[0] for row in window if not row[3]] == [row[0] for row in screen]
