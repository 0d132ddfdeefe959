"""Sessions that Claude Code and Codex have really made read as their user saw them."""

import json
from contextlib import closing

import pytest

from tests.support import old_programs
from tests.support.programs import ProgramHome
from tests.support.recordings import PICTURE
from tests.support.server import Server, run_command, walk
from tests.support.waiting import eventually
from threadrail.cli.histories import open_histories
from threadrail.conversations.states import stored_state
from threadrail.domain.model import Attachment, Notice, Reasoning, Text
from threadrail_shared import leaf

pytestmark = pytest.mark.xdist_group("recorded")


def messages(history, session_id):
    with history.open(session_id) as log:
        return [log.message(header) for header in log.headers(limit=-1)]


def prompts(found):
    return [message.text.partition(" @@")[0] for message in found if message.role == "user"]


def tools(found):
    return [tool for message in found for tool in message.tools]


def notices(found):
    return [part.kind for message in found for part in message.parts if isinstance(part, Notice)]


def pictures(found):
    return [part.inline_content() for message in found for part in message.parts if isinstance(part, Attachment)]


def check_every_way_through(history):
    for session in history.sessions():
        with history.open(session.id) as log:
            headers = log.headers(limit=-1)
            read = [log.message(header) for header in headers]
            entries = leaf.unpack(leaf.pack(log.entries(log.start, log.last)))
            assert [log.find(header.id) for header in headers] == headers != []
            assert [(each.id, each.type, each.tools) for each in entries] == [
                (m.id, m.role, len(m.tools)) for m in read
            ]
            assert log.prompts(limit=-1) == [message.header for message in read if message.role == "user"]
            assert (log.count(), log.last) == (len(headers), headers[-1].position)
            assert not {"unknown", "unreadable"} & set(notices(read))
        assert all(map(json.loads, b"".join(history.export(session, [])).splitlines()))


@pytest.mark.parametrize("source", ["claude", "codex"])
def test_every_way_through_a_recorded_session_agrees(recorded, source):
    check_every_way_through(recorded.histories[source])


def test_claude_code_reads_as_it_was_seen(recorded):
    history, made = recorded.histories["claude"], recorded.claude
    found = messages(history, made.main)
    assert prompts(found) == ["Fix add", "Ask", "Share", "Plan", "Look", "Wait", "Steer this way", "Fail"]
    assert [type(part).__name__ for part in found[1].parts] == ["Reasoning", "Tool", "Tool"]
    read, shell, edit, write, denied, long, question, agent, _, plan, _ = tools(found)
    assert (read.kind, read.output.splitlines()[0], read.amount.number) == ("read", "1: def add(a, b):", 3)
    assert (shell.kind, shell.output, shell.exit_code) == ("shell", "claudeword", 3)
    assert edit.changes[0].patch == "@@ -1,2 +1,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b"
    assert (write.changes[0].additions, write.changes[0].replaces) == (1, False)
    assert (denied.status, denied.error, long.output.split()[-1]) == ("rejected", "Not that.", "140000")
    assert (question.questions[0].answer, agent.output, plan.kind) == ("Blue", "One file.", "todo")
    child = history.find(agent.child_id)
    assert (child.parent_id, child.title, prompts(messages(history, child.id))) == (made.main, "Count files", ["Count"])
    assert (pictures(found), notices(found), history.find(made.main).failed) == ([PICTURE], ["switch", "error"], True)
    assert prompts(messages(history, made.fork))[-2:] == ["Fail", "In the fork"]

    found = messages(history, made.rewound)
    assert (history.find(made.rewound).title, prompts(found)) == ("Rewound", ["Keep this", "After the rewind", "Slow"])
    assert notices(found) == ["compaction", "command", "stopped"]


def test_a_rewind_hides_at_once_and_only_what_was_taken_back(tmp_path):
    (history,) = open_histories({"claude": tmp_path / "home" / ".claude"}, tmp_path)
    with closing(ProgramHome(tmp_path)) as home, closing(history), home.claude() as claude:
        session_id = f"claude-{claude.send('Taken back')['session_id']}"

        def shown():
            found = messages(history, session_id) if history.find(session_id) else []
            return [message.text or message.parts[0].title for message in found]

        def rewind(index, expected):
            claude.control("rewind_conversation", target_message_uuid=messages(history, session_id)[index].id)
            eventually(lambda: shown() == expected)

        eventually(lambda: len(shown()) == 2)
        rewind(0, [])
        claude.send("First")
        claude.send("Second")
        eventually(lambda: len(shown()) == 4)
        rewind(2, ["First", "Noted."])
        claude.send("/init")
        claude.send("Third")
        eventually(lambda: shown() == ["First", "Noted.", "/init", "Noted.", "Third", "Noted."])


def test_codex_agrees_with_its_own_list_of_items(recorded):
    history, made = recorded.histories["codex"], recorded.codex

    def as_items(message):
        for part in message.parts:
            if isinstance(part, Text | Reasoning):
                kind = f"{'user' if message.role == 'user' else 'agent'}Message" if type(part) is Text else "reasoning"
                yield kind, part.text
            elif part in message.tools and part.status == "completed":  # a declined call has no item
                yield {"shell": "commandExecution", "edit": "fileChange"}[part.kind], part.call_id
            elif isinstance(part, Notice) and part.kind == "compaction":
                yield "contextCompaction", None

    def described(item):
        texts = [block["text"] for block in item.get("content") or () if "text" in block] + item.get("summary", [])
        key = item["id"] if "status" in item else None
        return item["type"], item.get("text") or "".join(texts) or key

    for session_id, listed in made.items.items():
        ours = [item for message in messages(history, session_id) for item in as_items(message)]
        assert ours == [described(each.get("item", each)) for each in listed]
    found = messages(history, made.main)
    shell, _, patch, denied = tools(found)
    assert (shell.target, shell.output, shell.exit_code) == ("echo codexword; exit 3", "codexword\n", 3)
    assert ([(each.additions, each.deletions) for each in patch.changes], denied.status) == (
        [(1, 1), (1, 0)],
        "rejected",
    )
    assert (notices(found), pictures(found)) == (["stopped", "error", "compaction"], [PICTURE])
    assert (history.find(made.main).title, history.find(made.fork).fork_of) == ("Notes", made.main)


def test_each_call_of_a_model_counts_once(recorded, tmp_path):
    places = "--claude-dir", recorded.home.claude_dir, "--codex-dir", recorded.home.codex_dir

    def usage(*options):
        result = run_command(tmp_path, "usage", "--json", *places, *options)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    main = usage("--session", recorded.claude.main)
    assert (main["cost"], main["estimated"]) == (pytest.approx(recorded.claude.cost), True)
    assert usage("--session", recorded.claude.fork)["tokens"]["output"] == 20
    calls = 8  # four steps, the prompt that was taken back, the one after it, the compaction, and the fork's
    each = {"input": 100, "output": 15, "reasoning": 5, "cacheRead": 1000, "cacheWrite": 0}
    assert usage("--source", "codex")["tokens"] == {kind: count * calls for kind, count in each.items()}
    assert "estimates at list price" in run_command(tmp_path, "usage", *places).stdout


def test_they_are_found_without_options_and_never_written(recorded, tmp_path):
    folders = recorded.home.claude_dir, recorded.home.codex_dir

    def files():
        return {path: path.lstat().st_mtime_ns for folder in folders for path in folder.rglob("*")}

    before, variables = files(), {"CLAUDE_CONFIG_DIR": str(folders[0]), "CODEX_HOME": str(folders[1])}
    with Server(tmp_path, **variables) as server:
        eventually(lambda: server.http.get("/api/status").json()["index"]["ready"])
        assert list(server.http.get("/api/status").json()["sources"]) == ["claude", "codex"]
        listed = server.http.get("/api/sessions?source=codex").json()["sessions"]
        assert {(each["id"], each["source"]) for each in listed} == {(key, "codex") for key in recorded.codex.items}
        assert walk(server.http, recorded.claude.rewound)[0]["parts"] == [{"type": "text", "text": "Keep this"}]

        def found(query):
            return {hit["sessionID"] for hit in server.http.get("/api/search", params={"q": query}).json()["hits"]}

        assert found("139999") == {recorded.claude.main}
        assert (found("mending source:codex"), found('"later taken back"')) == ({recorded.codex.main}, set())
        assert "cleanupPeriodDays" in server.log
        server.stop()
        server.start()
        assert "cleanupPeriodDays" not in server.log
    assert "cleanupPeriodDays" in run_command(tmp_path, "doctor", **variables).stdout
    assert files() == before


@pytest.mark.parametrize("release", old_programs.RELEASES)
def test_an_old_release_reads_the_same(release, tmp_path):
    old_programs.restore(release, tmp_path)
    source = release.partition("-")[0]
    (history,) = open_histories({source: tmp_path / f".{source}"}, tmp_path)
    with closing(history):
        check_every_way_through(history)
        first = min((each for each in history.sessions() if not each.parent_id), key=lambda each: each.created)
        found = messages(history, first.id)
        by_kind = {tool.kind: tool for tool in tools(found)}
        assert (prompts(found)[0], by_kind["shell"].target) == ("Mend it", "echo oldword; exit 3")
        assert "oldword" in by_kind["shell"].output + by_kind["shell"].error
        assert [message.text for message in found].count("Mended.") == 1
        assert all(message.usage for message in found if message.role == "assistant")
        if release != "claude-1.0.0":  # which drops the edit from the scripted step
            assert "+def plus(a, b):" in by_kind["edit"].changes[-1].patch
        if source == "claude":
            assert messages(history, by_kind["subagent"].child_id)[-1].text == "One file."
        with history.open(first.id) as log:
            assert stored_state(log).kind == "succeeded"
        assert all(history.formats())
