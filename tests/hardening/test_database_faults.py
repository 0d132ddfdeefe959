"""A database that cannot be read gives one message, with the file and the cause."""

import os
import shutil
from contextlib import closing

import apsw
import pytest

from tests.support.databases import Writer
from tests.support.opencode import posing_as
from tests.support.server import Server, application, run_command, walk
from threadrail.sources.opencode import sandbox
from threadrail.sources.opencode.discovery import find_database
from threadrail.sources.opencode.history import OpenCodeHistory


def make_missing(path):
    return "does not exist"


def make_text(path):
    path.write_text("These are not the pages of a database. " * 100)
    return "is not a SQLite database"


def make_corrupt(path):
    Writer.empty(path).close()
    path.write_bytes(path.read_bytes()[:100] + b"\xff" * 40_000)
    return "is corrupt"


def make_foreign(path):
    apsw.Connection(str(path)).execute("create table recipes (name)")
    return "does not have the tables that OpenCode writes"


@pytest.mark.parametrize("make", [make_missing, make_text, make_corrupt, make_foreign])
def test_the_command_names_the_file_and_the_cause(tmp_path, make):
    path = tmp_path / "some 100% ödd?.db"
    cause = make(path)
    served = run_command(tmp_path, "--db", path, "--no-browser")
    assert (served.returncode, served.stderr) == (1, f"Error: The database {path} {cause}.\n")
    doctor = run_command(tmp_path, "doctor", "--db", path)
    assert doctor.returncode == 1
    assert f"{path} {cause}" in doctor.stdout


def test_a_lock_is_reported_and_then_outlived(writer, tmp_path):
    writer.session(messages=2)
    writer.db.pragma("journal_mode", "delete")
    with application(writer.path, tmp_path) as http:
        writer.db.execute("begin exclusive")
        response = http.get("/s/ses_a")
        assert response.status_code == 503
        assert f"{writer.path} is locked by another program" in response.text
        writer.db.execute("commit")
        assert len(walk(http, "ses_a")) == 2


def test_a_vacuumed_or_replaced_file_is_followed(writer, http, tmp_path):
    writer.session(messages=2)
    assert len(walk(http, "ses_a")) == 2
    writer.db.execute("vacuum")
    writer.say("ses_a", "After the vacuum")
    assert len(walk(http, "ses_a")) == 3

    other = Writer.empty(tmp_path / "other.db", 3 - writer.major)
    other.session("ses_new", messages=5)
    other.close()
    writer.close()
    for leftover in tmp_path.glob("opencode.db*"):
        leftover.unlink()
    assert "does not exist" in http.get("/api/sessions").json()["message"]
    shutil.move(other.path, writer.path)
    assert [session["id"] for session in http.get("/api/sessions").json()["sessions"]] == ["ses_new"]
    assert len(walk(http, "ses_new")) == 5


def test_the_database_is_found_by_opencodes_rules(tmp_path):
    home = {"HOME": str(tmp_path)}
    folder = tmp_path / ".local/share/opencode"
    assert find_database(home) == folder / "opencode.db"
    assert find_database(home | {"XDG_DATA_HOME": "/data"}).as_posix() == "/data/opencode/opencode.db"
    assert find_database(home | {"OPENCODE_DB": "mine.db"}) == folder / "mine.db"
    assert find_database(home | {"OPENCODE_DB": str(tmp_path / "x.db")}) == tmp_path / "x.db"
    folder.mkdir(parents=True)
    for age, name in enumerate(["opencode.db", "opencode-dev.db", "opencode-backup.db"]):
        (folder / name).touch()
        os.utime(folder / name, (age, age))
    assert find_database(home | {"PATH": str(tmp_path)}) == folder / "opencode.db"
    for version, major, name in (
        ("opencode v2.2.5", 2, "opencode.db"),
        ("opencode v0.0.0-dev-17", 2, "opencode.db"),
        ("0.0.0-dev-202701040900", 1, "opencode-dev.db"),
    ):
        variables = sandbox.environment(tmp_path) | {"PATH": posing_as(tmp_path, version, major)}
        assert find_database(variables) == folder / name
    assert find_database(variables | {"OPENCODE_DISABLE_CHANNEL_DB": "1"}) == folder / "opencode.db"


def test_a_backup_is_not_chosen_and_data_that_was_kept_for_it_is_pointed_to(tmp_path):
    folder = tmp_path / ".local/share/opencode"
    folder.mkdir(parents=True)
    for name in ("opencode", "opencode-backup"):
        with closing(Writer.empty(folder / f"{name}.db")) as writer:
            writer.session(f"ses_{name}")
    assert run_command(tmp_path, "export", "ses_opencode-backup", OPENCODE_DB="opencode-backup.db").returncode == 0
    with Server(tmp_path) as server:
        assert [each["id"] for each in server.http.get("/api/sessions").json()["sessions"]] == ["ses_opencode"]
        assert "To open it, set OPENCODE_DB=opencode-backup.db" in server.log


def test_a_windows_folder_is_one_project_however_it_is_spelt(writer, tmp_path):
    writer.session("ses_a", directory="C:/shop")
    writer.session("ses_b", directory="c:\\shop")
    writes = [("write", {"filePath": path, "content": "x"}, "") for path in ("C:\\shop\\a\\b.txt", "C:/shop/a/b.txt")]
    message_id = writer.say("ses_a", "", tools=writes)
    with closing(OpenCodeHistory(writer.path)) as source, source.open("ses_a") as log:
        assert {session.directory for session in source.sessions()} == {"C:\\shop"}
        changes = log.message(log.find(message_id)).changes(log.session.directory)
        assert [change.path for change in changes] == ["a/b.txt"] * 2
        assert source.resume_command(log.session) == "Set-Location -LiteralPath 'C:\\shop'; opencode --session 'ses_a'"
