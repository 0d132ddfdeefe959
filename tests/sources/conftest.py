"""What the real Claude Code and Codex have written, recorded once."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.programs import ProgramHome
from tests.support.recordings import record_claude, record_codex
from threadrail.cli.histories import open_histories


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    with closing(ProgramHome(folder)) as home:
        made = SimpleNamespace(home=home, folder=folder, claude=record_claude(home), codex=record_codex(home))
    claude, codex = open_histories({"claude": home.claude_dir, "codex": home.codex_dir}, folder)
    made.histories = {"claude": claude, "codex": codex}
    with closing(claude), closing(codex):
        yield made
