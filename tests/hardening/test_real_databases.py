"""What people's databases really hold, and what OpenCode does to them while Threadrail reads."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.support.databases import Writer
from tests.support.opencode import Home, OpenCode, script
from tests.support.server import Server, outline_pages, walk
from tests.support.waiting import eventually

MAX_PEAK_BYTES = 500 << 20


def peak_bytes(process):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) << 10


def hits(server, query):
    answer = server.http.get("/api/search", params={"q": query}).json()
    return answer["complete"] and [hit["messageID"] for hit in answer["hits"]]


@pytest.mark.slow
def test_monsters_leave_their_neighbours_readable(tmp_path, major):
    (folder := tmp_path / "100% ödd? folder").mkdir()
    with closing(Writer.empty(folder / "open code?.db", major)) as writer:
        writer.session("ses_empty", directory="/gone/for good")
        first, huge = writer.session(messages=1)[0], writer.say("ses_a", "Huge", "user")
        writer.set_raw(huge, json.dumps({"role": "user", "text": "Huge", "summary": {"diffs": "x" * 100_000_000}}))
        line = writer.say(
            "ses_a", "word " * 2_000_000 + "needle", tools=[("shell", {"command": "cat"}, "ab " * 1_000_000)]
        )
        crowded = writer.say("ses_a", "", tools=[("read", {"path": f"file{n}.py"}, "1: x") for n in range(5000)])
        last = writer.say("ses_a", "The last neighbour")
        event = (
            "insert into event (id, aggregate_id, seq, type, data) values (?1, 'ses_a', ?1, 'big', zeroblob(1 << 26))"
        )
        writer.db.pragma("journal_mode", "off")
        writer.db.executemany(event, [(n,) for n in range(16)])
        writer.db.pragma("journal_mode", "wal")
    with Server(tmp_path, "--db", writer.path) as server:
        http, process = server.http, psutil.Process(server.process.pid)
        assert eventually(lambda: hits(server, "needle"), 90) == [line]
        assert hits(server, "file:file4999.py") == [crowded]
        assert process.children()[0].io_counters().read_chars < 1 << 29
        assert outline_pages(http, "ses_a")[0]["total"] == 5
        assert http.get("/s/ses_empty").status_code == 200
        window = http.post("/ui/window", json={"sessionID": "ses_a"}).text
        assert all(words in window for words in ("message 0", "too large to show", "file4999.py", "The last neighbour"))
        assert len(window) < 5_000_000
        for key in (first, huge, line, crowded, last):
            for path in (
                f"/s/ses_a/m/{key}",
                *(f"/ui/s/ses_a/m/{key}/{route}" for route in ("parts/0", "about", "undo")),
            ):
                assert http.get(path).status_code == 200, path
        for path in (
            f"/ui/s/ses_a/m/{huge}/download",
            *(f"/api/sessions/ses_a/export?format={f}" for f in ("md", "json", "html")),
        ):
            assert len(http.get(path).content) > 10_000_000
        for tab in ("inspector/prompts", "panel"):
            assert http.get(f"/ui/s/ses_a/{tab}").status_code == 200
        assert max(map(peak_bytes, (process, *process.children()))) < MAX_PEAK_BYTES
    writer.path.unlink()


def test_a_migration_by_real_opencode_is_followed(tmp_path):
    home = Home(tmp_path, 1)
    with OpenCode(home) as old:
        session_id = old.create("Migrates")
        old.converse(session_id, "Said before")
    with Server(tmp_path, "--db", home.database) as server:
        assert eventually(lambda: hits(server, '"said before"'))
        assert "info" in walk(server.http, session_id)[0]
        Home(tmp_path, 2).model.close()
        with OpenCode(home, major=2) as new:
            eventually(lambda: new.http.get(f"/api/session/{session_id}").is_success)
            new.send(session_id, "Said afterwards")
            eventually(lambda: hits(server, '"said afterwards"'))
        assert len(hits(server, '"said before"')) == 1
        assert walk(server.http, session_id)[0]["text"] == "Said before"
    home.model.close()


@pytest.mark.slow_on_1x
def test_ten_writers_see_no_lock_and_their_log_stays_small(bench):
    log, largest = Path(f"{bench.home.database}-wal"), 0
    step = {"text": "Long words. " * 300, "tools": [bench.home.shell("seq 3000")]}
    with ThreadPoolExecutor(10) as pool:
        runs = [pool.submit(bench.finished, script(*[step] * 3, {"text": f"Writer{n} ends"})) for n in range(10)]
        while not all(run.done() for run in runs):
            for session in bench.sessions()[:3]:
                bench.get("/api/search", q="words", sessionID=session["id"])
                walk(bench.http, session["id"])
            largest = max(largest, log.stat().st_size)
    assert len({run.result() for run in runs}) == 10
    eventually(lambda: len(hits(bench.server, "role:assistant writer") or ()) == 10)
    assert 0 < largest < 32 << 20
    logs = [bench.server.data / "opencode.log", *bench.home.database.parent.glob("log/*")]
    assert not re.search("SQLITE_BUSY|database is locked", "".join(each.read_text() for each in logs))
