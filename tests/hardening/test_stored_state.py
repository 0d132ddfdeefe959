"""state.db is the user's data: every release opens it, and none damages it."""

import shutil
from contextlib import closing

import apsw
import psutil
import pytest

from tests.support.databases import SAMPLES
from tests.support.server import Server, run_command
from threadrail.reports.spawn_store import SpawnStore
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
        assert reports.pending() == [("rpt_sample", "ses_parent", True)]
        assert Journal(state).find("client:sample")[1:5] == ("digest", "sent", "ses_parent", "msg_sample")
        (spawn,) = spawns.owing()
        assert (spawn.plan.text, spawn.plan.session.rules[0].effect, spawn.plan.model.variant) == (
            "Task",
            "deny",
            "high",
        )
        assert (spawn.worktree.branch, spawns.parents()) == ("threadrail/sample", {"ses_child": "ses_parent"})
        assert state.execute("select * from unread") == [("ses_child",)]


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
