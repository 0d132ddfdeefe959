"""What old releases of OpenCode wrote is read, and one that cannot be driven is named."""

import json
from contextlib import closing

import pytest

from tests.support.bystander import Bystander
from tests.support.databases import Writer, restore_sample
from tests.support.indexing import Searcher
from tests.support.opencode import posing_as
from tests.support.server import Server, application, run_command, walk
from tests.support.waiting import eventually

TOO_OLD = "OpenCode {} is too old to send prompts through, so sessions can only be read. Upgrade it to 1.17.9 or later."


@pytest.mark.parametrize("version", ["1.2.27", "1.14.48", "1.17.11"])
def test_a_session_is_one_session_and_is_found(tmp_path, version):
    database = restore_sample(tmp_path / "opencode.db", version)
    with application(database, tmp_path) as http:
        (session,) = http.get("/api/sessions").json()["sessions"]
        assert len(walk(http, session["id"])) == 4
        assert "Also went on" not in http.get(f"/s/{session['id']}").text
    with closing(Searcher(database)) as searcher:
        assert len(searcher.catch_up().ids("aardvark")) == 1


def test_an_old_program_is_named_and_not_started(tmp_path):
    path = posing_as(tmp_path, "1.14.48")
    with Server(tmp_path, PATH=path) as server:
        eventually(lambda: server.http.get("/api/status").json()["agent"]["problem"] == TOO_OLD.format("1.14.48"))
        assert not (server.data / "opencode.log").exists()
    doctor = run_command(tmp_path, "doctor", PATH=path)
    assert (doctor.returncode, TOO_OLD.format("1.14.48") in doctor.stdout) == (1, True)


def test_an_old_server_is_named_and_asked_nothing_else(tmp_path):
    Writer.empty(tmp_path / "opencode.db", 1).close()
    health = json.dumps({"healthy": True, "version": "1.2.27"})
    with Bystander(answer=health) as old, Server(tmp_path, "--db", "opencode.db", "--opencode-url", old.url) as server:
        eventually(lambda: server.http.get("/api/status").json()["agent"]["problem"] == TOO_OLD.format("1.2.27"))
    assert {path for path, _, _ in old.requests} == {"/global/health"}
