"""A card says what its call did, shows all that search can find, and cuts nothing without a way to the rest."""

import re
import sys
from contextlib import closing
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.history.test_text import text_of
from tests.support.databases import Writer
from tests.support.indexing import Searcher
from tests.support.opencode import Home, OpenCode, script
from tests.support.server import application
from tests.support.waiting import eventually

LANGUAGE_SERVER = {"ruff": {"command": [str(Path(sys.executable).with_name("ruff")), "server"], "extensions": [".py"]}}


def lines_of_cards(html):
    return [" ".join(text_of(line).split()) for line in re.findall("<summary>(.*?)</summary>", html, re.DOTALL)]


def exports(http, session_id):
    html, markdown = (http.get(f"/api/sessions/{session_id}/export?format={kind}").text for kind in ("html", "md"))
    return text_of(html), text_of(MarkdownIt().render(markdown))


def test_real_calls_are_counted_and_unwrapped(bench):
    home, path = bench.home, "path" if bench.major == 2 else "filePath"
    (home.project / "long.txt").write_text("".join(f"row {number}\n" for number in range(1, 901)))
    task = {"description": "Look around", "prompt": "Hello", "subagent_type": "general", "command": "/look"}
    calls = [
        ["read", {path: "long.txt", "offset": 5, "limit": 2}],
        ["glob", {"pattern": "*.nothing"}],
        ["grep", {"pattern": "row 90"}],
        ["task", task]
        if bench.major == 1
        else ["subagent", {"description": "Look around", "prompt": "Hi", "agent": "general"}],
    ]
    session_id = bench.finished(script(*({"tools": [call]} for call in calls)))
    (home.project / "long.txt").unlink()
    assert lines_of_cards(bench.http.get(f"/s/{session_id}").text) == [
        f"Read long.txt 2 lines, of {'900' if bench.major == 1 else 'more'}",
        "Listed *.nothing no files",
        "Searched row 90 2 matches",
        "Delegated Look around",
    ]
    for exported in exports(bench.http, session_id):
        assert ("row 6" in exported, "Noted." in exported) == (True, True)
        assert not re.search("<(task|subagent|content|path)", exported)


def test_a_language_servers_errors_and_pruned_output_are_shown_also_after_a_migration(tmp_path):
    def check():
        with application(home.database, tmp_path) as http, closing(Searcher(home.database)) as searcher:
            (hit,) = searcher.catch_up().hits(error)
            assert error in text_of(http.get(f"/ui/s/{session_id}/m/{hit.message_id}/parts/{hit.part}").text)
            assert "Edited a.py 1 error +1 −1" in lines_of_cards(http.get(f"/s/{session_id}").text)
            assert all(error in exported for exported in exports(http, session_id))

    error, home = "ERROR [1:5] Undefined name `nowhere`", Home(tmp_path, 1, lsp=LANGUAGE_SERVER)
    (home.project / "a.py").write_text("x = 1\n")
    with OpenCode(home) as old:
        session_id = old.create()
        old.converse(session_id, script({"tools": [home.edit("a.py", "x = 1", "x = nowhere")]}))
    check()
    with closing(Writer(home.database, 1)) as writer:  # as 1.x marks old output, once the context has grown long
        writer.db.execute(
            "update part set data = json_set(data, '$.state.time.compacted', 1) where data ->> 'tool' = 'edit'"
        )
        Home(tmp_path, 2).model.close()
        with OpenCode(home, major=2) as new:
            eventually(lambda: new.http.get(f"/api/session/{session_id}").is_success)
        assert writer.db.execute("select count(*) from session_message where data like '%content cleared%'").get == 1
    check()
    home.model.close()


def test_a_change_far_into_a_long_line_is_in_view(writer, http):
    writer.session()
    old, new = (f"{'a' * 2500} {word} {'z' * 2500}" for word in ("before", "after"))
    key = writer.say("ses_a", "", tools=[("edit", {"path": "a.js", "oldString": old, "newString": new}, "")])
    html = http.get(f"/ui/s/ses_a/m/{key}/parts/0").text
    assert (old in text_of(html), new in text_of(html)) == (True, True)
    unfolded = re.sub(r'<button type="button" class="fold".*?</span>', "", html)
    assert re.findall("<(?:del|ins)>(.*?)</", unfolded) == ["before", "after"]
    assert len(text_of(unfolded)) < 400


def test_a_diff_has_the_colours_of_its_language(writer, http):
    writer.session()
    edit = {"path": "a.py", "oldString": 'x = """\nif\n"""\nif a: pass', "newString": 'x = """\nif\n"""\nwhile a: pass'}
    html = http.get(f"/ui/s/ses_a/m/{writer.say('ses_a', '', tools=[('edit', edit, '')])}/parts/0").text
    assert '<span class="s">if</span>' in html
    assert '<ins><span class="k">while</span></ins>' in html


LONG_CALLS = {
    "write": ("write", {"path": "big.txt", "content": "".join(f"row {n}\n" for n in range(3500)) + "the end"}, ""),
    "command": ("shell", {"command": "x " * 100_000 + "the end"}, ""),
    "output": ("shell", {"command": "ls"}, "x\n" * 100_000 + "the end"),
    "argument": ("other", {"nested": [{"text": 'say "x"\n' * 30_000 + "the end"}]}, ""),
    "task": ("task", {"description": "Long", "prompt": "x " * 100_000 + "the end"}, ""),
}


@pytest.mark.parametrize("call", LONG_CALLS.values(), ids=LONG_CALLS)
def test_a_long_call_says_that_it_is_cut_and_is_whole_on_request_and_in_exports(writer, http, call):
    writer.session()
    url = f"/ui/s/ses_a/m/{writer.say('ses_a', '', tools=[call])}/parts/0"
    cut, whole = http.get(url).text, http.get(url, params={"whole": True}).text
    assert ("the end" in cut, "more characters" in cut, "Show the rest" in cut) == (False, True, True)
    assert ("the end" in whole, "Show the rest" in whole) == (True, False)
    assert all("the end" in exported for exported in exports(http, "ses_a"))


def test_markdown_names_the_files_of_a_patch_and_a_reports_status_and_artifacts(writer, http, major):
    writer.session()
    writer.say("ses_a", "", tools=[("patch", {"patchText": ""}, "")])
    files = (
        '[{"file": "one.py", "patch": "@@ -1 +1 @@\\n-a\\n+b"}, {"file": "two.py", "patch": "@@ -1 +1 @@\\n-c\\n+d"}]'
    )
    table, state = ("session_message", "$.content[0].state") if major == 2 else ("part", "$.state")
    writer.db.execute(f"update {table} set data = json_set(data, '{state}.metadata.files', json(?))", (files,))
    report = {
        "title": "Audit",
        "status": "partial",
        "summary": "Half",
        "artifacts": [{"kind": "file", "value": "out.csv"}],
    }
    report_id = http.post("/api/sessions/ses_a/reports", json=report).json()["reportId"]
    writer.deliver("ses_a", report_id, "Audit", "partial")
    markdown = http.get("/api/sessions/ses_a/export").text
    assert "two.py:\n\n```diff\n@@ -1 +1 @@\n-c" in markdown
    assert "**Report: Audit** (partial)\n>\n> Half\n>\n> File: out.csv" in markdown
