"""state.db is the user's data: every release opens it, and none damages it."""

import shutil
import tracemalloc
from contextlib import closing

import apsw
import psutil
import pytest

from tests.support.databases import SAMPLES
from tests.support.server import Server, application, run_command
from threadrail.checkouts.changes import ChangeStore
from threadrail.conversations.held import HeldPrompts
from threadrail.delegation.spawn_store import SpawnStore
from threadrail.reports.store import ReportStore
from threadrail.state.database import StateDatabase
from threadrail.state.journal import Journal
from threadrail.state.migrations import MIGRATIONS

pytestmark = pytest.mark.parametrize("major", [2])


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_the_sample_of_each_format_opens_whole(major, tmp_path, version):
    with closing(StateDatabase(shutil.copy(SAMPLES / f"state-{version}.db", tmp_path / "state.db"))) as state:
        reports, spawns = ReportStore(state), SpawnStore(state)
        content = reports.find("rpt_sample").content
        assert (content.summary, content.abstract, content.artifacts[0].label) == (
            "Whole 😀 text",
            "Gist",
            "The branch",
        )
        assert reports.pending() == [("rpt_sample", "ses_parent", True, None, False)]
        assert reports.envelopes("ses_other", 5)[0].summary_chars == 13
        assert Journal(state).find("client:sample")[1:5] == ("digest", "sent", "ses_parent", "msg_sample")
        (spawn,) = spawns.at_work()
        assert (spawn.plan.text, spawn.plan.session.rules[0].effect, spawn.plan.model.variant) == (
            "Task",
            "deny",
            "high",
        )
        assert (spawn.worktree.branch, spawns.parents()) == ("threadrail/sample", {"ses_child": "ses_parent"})
        assert state.execute("select * from unread") == [("ses_child",)]
        if version >= 2:
            (change,), (held,) = ChangeStore(state).of_session("ses_parent"), HeldPrompts(state).all()
            assert (change.path, change.old_path, change.deletions, change.state) == ("b.txt", "a.txt", 2, "undone")
            prompt = HeldPrompts(state).prompt(held)
            assert (prompt.parts[0].name, prompt.parts[1].agent, prompt.command.name) == ("a.txt", "explore", "greet")


def test_a_newer_format_is_refused_untouched(writer, tmp_path):
    path = shutil.copy(SAMPLES / "state-1.db", tmp_path / "state.db")
    with closing(apsw.Connection(str(path))) as connection:
        connection.pragma("user_version", 99)
    before = path.read_bytes()
    result = run_command(tmp_path, "--db", writer.path, "--data-dir", tmp_path, "--no-browser", "--port", 0)
    assert (result.returncode, "format 99, from a newer Threadrail" in result.stderr) == (1, True)
    assert path.read_bytes() == before


def test_a_full_disk_is_a_clear_error_and_loses_nothing(writer, tmp_path):
    def post(size):
        return server.http.post(
            "/api/sessions/ses_a/reports", json={"title": "T", "status": "success", "summary": "x" * size}
        )

    writer.session(messages=2)
    with Server(tmp_path, "--db", writer.path) as server:
        process, kept = psutil.Process(server.process.pid), post(10).json()
        process.rlimit(psutil.RLIMIT_FSIZE, (200_000, psutil.RLIM_INFINITY))
        refused = post(900_000)
        assert (refused.status_code, "disk" in refused.json()["message"]) == (503, True)
        assert server.http.get("/s/ses_a").status_code == 200
        process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
        later = post(900_000).json()
        assert server.http.get("/api/sessions/ses_a/reports").json()["reports"] == [later, kept]


@pytest.mark.parametrize("sound_bytes", [0, 4096], ids=["no database", "damaged inside"])
def test_a_damaged_file_is_named_and_left_alone_and_history_stays_readable(writer, tmp_path, sound_bytes):
    writer.session(messages=2)
    path = tmp_path / "data" / "state.db"
    path.parent.mkdir()
    StateDatabase(path).close()
    damaged = path.read_bytes()[:sound_bytes].ljust(path.stat().st_size, b"\xff")
    path.write_bytes(damaged)
    advice = f"{path} is damaged, so reports are missing and nothing can be sent. Stop Threadrail, and restore"
    with application(writer.path, tmp_path) as http:
        page = http.get("/s/ses_a").text
        assert ("message 1" in page, advice in page) == (True, True)
        assert advice in http.get("/api/status").json()["storage"]["problem"]
        refused = http.post("/api/sessions/ses_a/reports", json={"title": "T", "status": "success", "summary": "S"})
        assert (refused.status_code, advice in refused.json()["message"]) == (503, True)
    place = "--db", writer.path, "--data-dir", path.parent
    assert "ses_a" in run_command(tmp_path, "search", "message", *place).stdout
    doctor = run_command(tmp_path, "doctor", *place)
    assert (doctor.returncode, advice in doctor.stdout) == (1, True)
    assert path.read_bytes() == damaged


def test_listing_reports_holds_one_body_at_most_and_reads_each_once(writer, tmp_path):
    def peak_bytes_of_listing():
        tracemalloc.start()
        listed = http.get("/api/sessions/ses_a/reports").json()["reports"]
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert [each["summaryChars"] for each in listed] == [500_002] * 20
        return peak

    writer.session()
    report = {"title": "T", "status": "success", "summary": "x" * 500_000 + "😀"}
    with application(writer.path, tmp_path) as http:
        for _ in range(20):
            http.post("/api/sessions/ses_a/reports", json=report)
        assert peak_bytes_of_listing() < 500_000
    with application(writer.path, tmp_path) as http:
        assert peak_bytes_of_listing() < 10_000_000  # in memory, the twenty bodies take 40 MB
        assert peak_bytes_of_listing() < 500_000
