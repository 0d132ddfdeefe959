"""Sessions as files."""

import json
import subprocess
import tracemalloc
from contextlib import closing

import pytest
from markdown_it import MarkdownIt

from tests.support.opencode import Home, OpenCode, program, script
from tests.support.server import run_command
from threadrail.export.formats import Exporter
from threadrail.history import walk
from threadrail.history.histories import Histories
from threadrail.sources.opencode.history import OpenCodeHistory


def test_opencode_imports_the_json(bench, tmp_path):
    session_id = bench.finished(
        script({"tools": [bench.home.write("a.txt", "é\n")]}, {"text": "Wrote it"}), title="Moved"
    )
    exported = bench.http.get(f"/api/sessions/{session_id}/export", params={"format": "json"})
    home = Home(tmp_path, bench.major)
    with closing(home.model), OpenCode(home) as other:
        if bench.major == 2:
            place = {"location": {"directory": str(home.project)}}
            other.call("POST", "/api/experimental/session/import", exported.json() | place)
        else:
            other.create()
            (tmp_path / "session.json").write_bytes(exported.content)
            command = [program(1), "import", tmp_path / "session.json"]
            subprocess.run(command, env=home.environment, cwd=home.project, check=True, capture_output=True)
        assert other.messages(session_id) == bench.messages(session_id)


def test_markdown_keeps_each_message_apart(writer, http, tmp_path):
    writer.session(title="A *plain* <title>")
    writer.say("ses_a", "Question", "user")
    writer.say("ses_a", "Cut off:\n```python\nx = 1", tools=[("shell", {"command": "cat a.md"}, "```\n# no heading")])
    writer.say("ses_a", "Second question", "user")
    writer.stage_undo("ses_a", writer.say("ses_a", "Undone", "user"))
    response = http.get("/api/sessions/ses_a/export")
    assert "a-plain-title.md" in response.headers["content-disposition"]
    html = MarkdownIt().render(response.text)
    assert (html.count("<h1>"), html.count("<h2>User"), html.count("<pre>")) == (1, 2, 3)
    assert ("<h1>A *plain* &lt;title&gt;</h1>" in html, "Undone" in html) == (True, False)
    place = "--db", writer.path, "--data-dir", tmp_path / "data"
    assert run_command(tmp_path, "export", "http://localhost:4747/s/ses_a/m/x", *place).stdout == response.text
    assert "no such session" in run_command(tmp_path, "export", "ses_nope", *place).stderr


def test_an_empty_session_is_valid_json(writer, http):
    writer.session()
    assert json.loads(http.get("/api/sessions/ses_a/export?format=json").text)["messages"] == []


@pytest.mark.parametrize("kind", ["md", "json", "html"])
def test_memory_does_not_grow_with_the_session(writer, kind, monkeypatch):
    def peak_for(messages):
        session_id = f"ses_{messages}"
        writer.session(session_id)
        with writer.db:
            for _ in range(messages):
                writer.say(session_id, "Look", tools=[("fetch", {}, "word " * 1000)])
        tracemalloc.start()
        size = sum(map(len, Exporter(histories).pieces(histories.session(session_id), kind)))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert size > messages * 5000
        return peak

    monkeypatch.setattr(walk, "BATCH_MESSAGES", 20)
    histories = Histories([OpenCodeHistory(writer.path)])
    with closing(histories.default):
        peak_for(1)  # loads the templates
        assert peak_for(480) < 1.5 * peak_for(60)
