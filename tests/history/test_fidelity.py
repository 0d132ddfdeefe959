"""Windows give exactly what OpenCode's own API gives."""

import base64
import hashlib
import json
import re

import pytest

from tests.support.databases import Writer, restore_sample, sample_messages
from tests.support.opencode import Home, OpenCode, script
from tests.support.server import application, message_id, outline_pages, walk
from tests.support.waiting import eventually
from threadrail.demo.highlights import latency_chart
from threadrail.demo.rows import insert
from threadrail.sources.opencode import sandbox


def without_undone(messages, revert):
    if not revert:
        return messages
    cut = [message_id(message) for message in messages].index(revert["messageID"])
    if "partID" not in revert:
        return messages[:cut]
    parts = [part for part in messages[cut]["parts"] if part["id"] < revert["partID"]]
    return [*messages[:cut], messages[cut] | {"parts": parts}]


def test_recorded_sessions_equal_the_api_and_leave_the_file_untouched(tmp_path, major):
    path = restore_sample(tmp_path / "opencode.db", major)
    writer = Writer(path, major)
    reverts = dict(writer.db.execute(f"select id, revert from {writer.sessions_table}"))
    second_engine = (
        {key for (key,) in writer.db.execute("select session_id from session_message")} if major == 1 else ()
    )
    writer.close()
    before = hashlib.sha256(path.read_bytes()).digest()
    with application(path, tmp_path) as http:
        for session_id, messages in sample_messages(major).items():
            found = walk(http, session_id)
            if session_id in second_engine:
                assert [message["type"] for message in found] == ["user", "assistant"]
            else:
                assert found == without_undone(messages, json.loads(reverts[session_id] or "null")), session_id
            entries = [entry for page in outline_pages(http, session_id) for entry in page["entries"]]
            assert [entry["id"] for entry in entries] == [message_id(message) for message in found]
            page = http.get(f"/s/{session_id}").text
            assert 'class="card unknown"' not in page
            for owner, body in re.findall(r'data-message-id="(\w+)"(.*?)</article>', page, re.DOTALL):
                for index in re.findall(r'<details[^>]* data-part="(\d+)"', body):
                    assert http.get(f"/ui/s/{session_id}/m/{owner}/parts/{index}").text.strip()
    assert any(reverts.values())
    assert hashlib.sha256(path.read_bytes()).digest() == before


def test_sessions_of_real_opencode_equal_its_api(tmp_path, major):
    home = Home(tmp_path, major)
    with OpenCode(home) as opencode:
        session_id = opencode.create()
        steps = {
            "reasoning": "Hm.",
            "text": "Working 😀",
            "tools": [home.shell("echo hi"), home.write("a.txt", "one\n")],
        }
        opencode.converse(session_id, script(steps, {"text": "Done"}))
        opencode.converse(session_id, script({"http_error": 400}))
        opencode.converse(session_id, "A last one")
        with application(home.database, tmp_path) as http:
            eventually(lambda: walk(http, session_id) == opencode.messages(session_id))
            messages = walk(http, session_id)
            prompts = [m for m in messages if m.get("type", m.get("info", {}).get("role")) == "user"]
            assert len(prompts) == 3
            route = f"/api/session/{session_id}/revert/stage" if major == 2 else f"/session/{session_id}/revert"
            opencode.call("POST", route, {"messageID": message_id(prompts[1])})
            assert walk(http, session_id) == opencode.messages(session_id)[: messages.index(prompts[1])]
            if major == 1:
                other = opencode.call("POST", "/api/session", {"location": {"directory": str(home.project)}})["id"]
                opencode.call("POST", f"/api/session/{other}/prompt", {"prompt": {"text": "On the second engine"}})
                eventually(lambda: any("finish" in message for message in walk(http, other)))
                assert walk(http, other) == opencode.call("GET", f"/api/session/{other}/message", order="asc")
    home.model.close()


def test_parts_in_their_own_table_and_media_in_blobs(tmp_path):
    home = Home(tmp_path, 2, experimental={"media_blob": True})
    with OpenCode(home) as opencode, application(home.database, tmp_path) as http:
        session_id = opencode.create()
        image = {"uri": f"data:image/png;base64,{base64.b64encode(latency_chart()).decode()}", "name": "chart.png"}
        opencode.call("POST", f"/api/session/{session_id}/prompt", {"text": "Look", "files": [image]})
        opencode.call("POST", f"/api/experimental/session/{session_id}/wait")
        prompt, answer = walk(http, session_id)[:2]
        writer = Writer(home.database)
        assert writer.db.execute("select count(*) from blob").get == 1
        assert http.get(f"/ui/s/{session_id}/m/{prompt['id']}/attachments/1").content == latency_chart()

        for ordinal, text in ((1, "second"), (0, "first")):
            owner = {"message_id": answer["id"], "session_id": session_id, "time_created": 1, "time_updated": 1}
            insert(
                writer.db, "session_part", **owner, ordinal=ordinal, type="text", data={"type": "text", "text": text}
            )
        writer.close()
        own = opencode.call("GET", f"/api/session/{session_id}/message/{answer['id']}")
        assert [part["text"] for part in own["content"]] == ["first", "second"]
        assert walk(http, session_id)[1] == own
        assert '<p dir="auto">second</p>' in http.get(f"/s/{session_id}").text
    home.model.close()


@pytest.mark.timeout(300)
def test_a_file_of_both_generations_shows_each_session_once_with_its_branches(tmp_path):
    home = Home(tmp_path, 1)
    with OpenCode(home) as old:
        names = ("untouched", "only-1", "only-2", "both", "deleted")
        sessions = {name: old.create(name) for name in names}
        for session_id in sessions.values():
            old.converse(session_id, "Before")
    with application(home.database, tmp_path) as http:
        assert len(http.get("/api/sessions").json()["sessions"]) == 5
        sandbox.prepare(tmp_path / "home", 2, home.model.url)
        with OpenCode(home, 2) as new:
            eventually(lambda: "completed" in str(new.call("GET", "/api/experimental/migration/v1")))
            for name in ("only-2", "both"):
                new.converse(sessions[name], "In two")
            new.call("DELETE", f"/api/session/{sessions['deleted']}")
            in_two = {name: new.messages(sessions[name]) for name in ("untouched", "only-2", "both")}
        sandbox.prepare(tmp_path / "home", 1, home.model.url)
        with OpenCode(home, 1) as old:
            sessions["new-1"] = old.create("new-1")
            for name in ("only-1", "both", "new-1"):
                old.converse(sessions[name], "In one")
            listed = {session["title"]: session for session in http.get("/api/sessions").json()["sessions"]}
            assert sorted(listed) == ["both", "new-1", "only-1", "only-2", "untouched"]
            (branch,) = listed["both"]["branches"]
            for name, session_id in (("only-1", None), ("new-1", None), ("both", branch["id"])):
                eventually(lambda n=name, s=session_id: walk(http, s or sessions[n]) == old.messages(sessions[n]))
        for name, messages in in_two.items():
            assert walk(http, sessions[name]) == messages
        assert [name for name, session in listed.items() if session["branches"]] == ["both"]
        assert "Also went on in OpenCode 1.x" in http.get(f"/s/{sessions['both']}").text
    home.model.close()
