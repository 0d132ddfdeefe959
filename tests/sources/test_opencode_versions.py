"""OpenCode counts a session's events, but makes some changes without one."""

from contextlib import closing

import pytest

from threadrail.sources.opencode.history import OpenCodeHistory


@pytest.mark.parametrize("column", ["directory", "project_id"])
def test_a_move_changes_a_sessions_version(writer, column):
    def version():
        with closing(OpenCodeHistory(writer.path)) as history, history.open("ses_a") as log:
            return log.stored_version

    writer.session(messages=2)
    before = version()
    with writer.db:
        writer.db.execute(f"update {writer.sessions_table} set {column} = '/elsewhere'")
    assert before is not None
    assert version() != before
