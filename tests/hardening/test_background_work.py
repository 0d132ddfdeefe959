"""One fault stops nothing else, is seen, and leaves no value in the log."""

import asyncio
import json
import logging
import shutil
import sys

import pytest
from websockets.sync.client import connect

from tests.support.databases import Writer
from tests.support.server import BEARER, Server, application, run_command
from tests.support.waiting import eventually
from threadrail.domain.logs import ValueFreeFormatter
from threadrail.pages.assets import Assets

SECRET = "a private prompt"


def with_fault(*lines):
    """The command, after these lines have run in its process."""
    return [sys.executable, "-c", "\n".join([*lines, "from threadrail.cli.main import main", "main()"])]


def tasks(http):
    return {task.pop("name"): task for task in http.get("/api/status").json()["tasks"]}


@pytest.mark.parametrize("major", [2])
def test_a_failing_task_is_restarted_alone_and_shown(writer, tmp_path):
    writer.session(messages=2)
    fault = tmp_path / "fault"
    fault.write_text(SECRET)
    command = with_fault(
        "import pathlib",
        "from threadrail.live.watcher import Watcher",
        "async def faulty(self, run=Watcher.run, fault=pathlib.Path('fault')):",
        "    if fault.exists(): raise KeyError(fault.read_text())",
        "    await run(self)",
        "Watcher.run = faulty",
    )
    with Server(tmp_path, "--db", writer.path, command=command) as server:
        server.expects_errors = True
        eventually(lambda: tasks(server.http)["watcher"]["failures"] > 1)
        assert (tasks(server.http)["watcher"]["error"], tasks(server.http)["index"]["state"]) == ("KeyError", "running")
        report = {"title": "T", "status": "success", "summary": "S"}
        assert server.http.post("/api/sessions/ses_a/reports", json=report).status_code == 201
        doctor = run_command(tmp_path, "doctor", "--db", writer.path, "--data-dir", server.data)
        assert (doctor.returncode, "The background task “watcher” has failed" in doctor.stdout) == (1, True)
        fault.unlink()
        eventually(lambda: tasks(server.http)["watcher"]["state"] == "running")
        assert ("in faulty" in server.log, SECRET in server.log) == (True, False)


def test_a_log_has_the_frames_of_every_cause_and_no_values():
    def fail():
        try:
            int(SECRET)
        except ValueError as error:
            raise ExceptionGroup(SECRET, [KeyError(SECRET)]) from error

    with pytest.raises(ExceptionGroup) as caught:
        fail()
    failure = caught.type, caught.value, caught.tb
    own = logging.LogRecord("threadrail.x", logging.ERROR, "x.py", 1, "It failed.", (), failure)
    foreign = logging.LogRecord("asyncio", logging.ERROR, "x.py", 1, f"Lost: {SECRET}", (), failure)
    text = "\n".join(map(ValueFreeFormatter().format, (own, foreign)))
    assert SECRET not in text
    assert [
        words for words in ("It failed.", "in fail", "ValueError", "KeyError", "asyncio") if words not in text
    ] == []


@pytest.mark.parametrize("major", [1])
def test_a_session_is_followed_through_a_migration(writer, tmp_path):
    def next_settled_version(earlier):
        while True:
            news = json.loads(tab.recv(30))
            if news["type"] == "session" and news["settledVersion"] != earlier:
                return news["settledVersion"]

    messages = writer.session(messages=300)
    migrated = Writer.empty(tmp_path / "migrated.db", 2)
    migrated.session(messages=301)
    with (
        Server(tmp_path, "--db", writer.path) as server,
        connect(f"ws://127.0.0.1:{server.port}/ui/live", additional_headers=BEARER) as tab,
    ):
        tab.send(json.dumps({"type": "watch", "sessionID": "ses_a"}))
        generation = next_settled_version(None)
        writer.delete(messages[3])
        generation = next_settled_version(generation)  # so the server has summed up the session in its old tables
        with writer.db.backup("main", migrated.db, "main") as copying:
            copying.step()
        next_settled_version(generation)
        assert tasks(server.http)["watcher"]["failures"] == 0
    migrated.close()


@pytest.mark.parametrize("major", [2])
def test_a_deleted_folder_a_clock_set_back_and_an_emptied_index_are_outlived(writer, tmp_path):
    def found(word):
        answer = server.http.get("/api/search", params={"q": word}).json()
        return answer["complete"] and answer["hits"]

    writer.session()
    writer.say("ses_a", "Aardvark")
    (tmp_path / "gone").mkdir()
    # The indexer's process has the true time, which for the server is an hour ago.
    command = with_fault("import os, time", "os.chdir('gone')", "time.time = lambda now=time.time: now() + 3600")
    with Server(tmp_path, "--db", writer.path, command=command) as server:
        eventually(lambda: found("aardvark"))
        shutil.rmtree(tmp_path / "gone")
        assert server.http.get("/s/ses_a").status_code == 200
        for file in server.data.glob("index.db*"):
            if not file.name.endswith("-shm"):
                file.write_bytes(b"")
        eventually(lambda: found("aardvark"))


@pytest.mark.parametrize("major", [2])
def test_files_are_not_read_on_the_event_loop(writer, tmp_path, monkeypatch):
    def read_files(*_):
        on_loop.append(asyncio._get_running_loop() is not None)
        return "content"

    on_loop = []
    monkeypatch.setattr("threadrail.pages.assets.stylesheet", read_files)
    monkeypatch.setattr(Assets, "build", property(read_files))
    with application(writer.path, tmp_path) as http:
        for path in ("/static/app.css", "/static/app.zip", "/"):
            http.get(path)
        with http.websocket_connect("ws://127.0.0.1:4747/ui/live") as tab:
            tab.receive_json()
    assert on_loop == [False] * 4
