"""The index follows the database, and search gives what a plain scan would."""

import os
import signal
import tempfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st

from tests.support import mcp_client
from tests.support.databases import START_MS, Writer
from tests.support.indexing import Searcher
from tests.support.server import Server, outline_pages, run_command
from tests.support.waiting import eventually
from threadrail.domain.report import Report, Submission
from threadrail.index import writer as index_writer
from threadrail.search import service
from threadrail.sources.opencode.storage.log_v1 import LogV1
from threadrail.sources.opencode.storage.log_v2 import LogV2
from threadrail_shared import leaf

WORDS = st.lists(st.sampled_from(["red", "reddish", "green", "blue", "grey"]), min_size=1, max_size=4).map(" ".join)
CHANGES = st.tuples(
    st.sampled_from(["say", "say", "say", "rewrite", "delete", "undo", "redo", "remove"]), st.integers(0, 99), WORDS
)
SESSIONS = ("ses_a", "ses_b")


@pytest.fixture
def searcher(writer):
    with closing(Searcher(writer.path)) as opened:
        yield opened


@pytest.fixture
def tiny_batches(monkeypatch):
    monkeypatch.setattr(leaf, "MAX_ENTRIES", 3)
    monkeypatch.setattr(index_writer, "BATCH_CHARS", 60)
    monkeypatch.setattr(service, "RANKED_BATCH", 4)


class History:
    """The database, and beside it what a reader should see."""

    def __init__(self, writer):
        self.writer, self.texts, self.undone = writer, {}, {}
        for session_id in SESSIONS:
            self._begin(session_id)

    def _begin(self, session_id):
        self.writer.session(session_id, title="Untitled", time_created=START_MS - self.writer.db.total_changes())
        self.texts[session_id], self.undone[session_id] = {}, None

    def visible(self, session_id):
        keys = list(self.texts[session_id])
        shown = keys[: keys.index(self.undone[session_id])] if self.undone[session_id] else keys
        return {key: self.texts[session_id][key] for key in shown}

    def apply(self, verb, number, text):
        session_id = SESSIONS[number % 2]
        texts, keys = self.texts[session_id], list(self.visible(session_id))
        key = keys[number % len(keys)] if keys else None
        if verb == "say":
            texts[self.writer.say(session_id, text)] = text
        elif verb == "remove" and number < 30:
            self.writer.remove_session(session_id)
            self._begin(session_id)
        elif verb in ("undo", "redo"):
            self.undone[session_id] = key if verb == "undo" else None
            self.writer.stage_undo(session_id, self.undone[session_id])
        elif verb == "rewrite" and key:
            self.writer.rewrite(key, text)
            texts[key] = text
        elif verb == "delete" and key:
            self.writer.delete(key)
            del texts[key]

    def scan(self, test, sessions=SESSIONS):
        return sorted(key for each in sessions for key, text in self.visible(each).items() if test(f" {text} "))


@given(st.lists(st.tuples(st.lists(CHANGES, max_size=14), st.integers(0, 3), WORDS), min_size=1, max_size=3))
def test_results_equal_a_plain_scan(major, tiny_batches, rounds):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Writer.empty(Path(folder, "opencode.db"), major)) as writer,
        closing(Searcher(writer.path)) as searcher,
    ):
        history = History(writer)
        for changes, steps, words in rounds:
            for number, change in enumerate(changes):
                history.apply(*change)
                if number % 4 < steps:
                    searcher.indexer.step()
            first = words.split()[0]
            tests = {
                f"{words} ": lambda text, words=words: all(f" {word} " in text for word in words.split()),
                f'"{words}"': lambda text, words=words: f" {words} " in text,
                f"-blue {first}": lambda text, first=first: f" {first}" in text and " blue " not in text,
            }
            for query, test in tests.items():
                assert set(searcher.ids(query)) <= set(history.scan(test))
                assert searcher.ids(query, session_id="ses_a", limit=3) == history.scan(test, ["ses_a"])
            if steps % 2:
                continue
            searcher.catch_up()
            for query, test in tests.items():
                assert searcher.ids(query, limit=3) == searcher.ids(query, sort="time") == history.scan(test)


def test_an_append_reads_only_the_new_message(writer, searcher, monkeypatch):
    writer.session(messages=1200)
    searcher.catch_up()
    log, read = LogV2 if writer.major == 2 else LogV1, []
    message = log.message
    monkeypatch.setattr(log, "message", lambda self, header: read.append(header.id) or message(self, header))
    added = writer.say("ses_a", "fresh")
    searcher.catch_up()
    assert read == [added]
    monkeypatch.setattr(log, "entries", None)
    monkeypatch.setattr(log, "digest", None)
    assert searcher.ids("fresh", session_id="ses_a") == [added]  # nor does its rail need a scan


def test_a_write_that_moves_no_counter_is_found(writer, searcher, monkeypatch):
    keys = writer.session(messages=5)
    searcher.catch_up()
    monkeypatch.setattr(writer, "touch", lambda *_: None)
    writer.rewrite(keys[1], "smuggled")
    assert searcher.catch_up().ids("smuggled") == [keys[1]]


def test_the_open_session_comes_first(writer, searcher, tiny_batches):
    writer.session("ses_old", messages=3)
    writer.session("ses_new", messages=30, time_updated=START_MS + 1)
    searcher.indexer.open_session = "ses_old"
    searcher.indexer.step()
    results = searcher.service.run(service.SearchRequest("message"))
    assert ({hit.session_id for hit in results.hits}, results.complete) == ({"ses_old"}, False)


def test_ranking_and_time(writer, searcher):
    writer.session(messages=20)
    best, newest = writer.say("ses_a", "needle needle"), writer.say("ses_a", "needle " + "hay " * 200)
    searcher.catch_up()
    assert [hit.message_id for hit in searcher.hits("needle")] == [best, newest]
    assert [hit.message_id for hit in searcher.hits("needle", sort="time")] == [newest, best]


def test_a_forks_copies_fold_into_one_hit(writer, searcher):
    writer.session("ses_a")
    for name in ("ses_a", "ses_fork", "ses_again"):
        if name != "ses_a":
            writer.session(name, time_created=START_MS + 60_000)
        writer.say(name, "shared words")
    own = writer.say("ses_fork", "shared words", time=START_MS + 70_000)
    assert searcher.catch_up().ids("shared") == ["msg_a_0", own]
    assert searcher.ids("shared", session_id="ses_again") == ["msg_again_0"]
    writer.remove_session("ses_a")
    assert len(searcher.catch_up().ids("shared")) == 2


def test_titles_and_undelivered_reports(writer, searcher):
    writer.session(title="First name")
    searcher.reports.add(
        Report("rpt_1", "ses_a", "agent", Submission("Result", "success", "x " * 9000 + "buried")), None
    )
    assert [(hit.source, hit.report_id) for hit in searcher.catch_up().hits("buried")] == [("report", "rpt_1")]
    writer.update("ses_a", title="Second name")
    assert searcher.hits("first") == []
    assert [hit.snippet for hit in searcher.catch_up().hits("name")] == ["Second name"]


def found(server, query, **fields):
    answer = server.http.get("/api/search", params={"q": query} | fields).json()
    return answer["complete"] and [hit["messageID"] for hit in answer["hits"]]


def indexer_of(server):
    return eventually(lambda: psutil.Process(server.process.pid).children())[0]


def test_the_background_process_outlives_kills_and_damage(writer, tmp_path):
    writer.session(messages=3000)
    (tmp_path / "data").mkdir()
    lock = FileLock(tmp_path / "data" / "index.lock")
    lock.acquire()  # the indexer waits for it
    with Server(tmp_path, "--db", writer.path) as server:
        waiting = indexer_of(server)
        assert server.http.get("/api/status").json()["index"]["ready"] is False
        assert found(server, '"message 2999"') is False
        assert found(server, '"message 2999"', sessionID="ses_a") == ["msg_a_2999"]
        os.kill(waiting.pid, signal.SIGKILL)
        lock.release()
        eventually(lambda: found(server, '"message 2999"'))
        assert indexer_of(server).nice() > 0
        added = writer.say("ses_a", "latecomer")
        assert eventually(lambda: found(server, "latecomer")) == [added]
        recalled = mcp_client.call(server, "ses_a", "search_history", query="message", limit=2)
        assert ([hit["snippet"][:7] for hit in recalled["hits"]], recalled["hasMore"]) == (["message"] * 2, True)
        last = indexer_of(server)
        server.stop(kill=True)
        eventually(lambda: not last.is_running() or last.status() == psutil.STATUS_ZOMBIE)
        for start in (0, 20_000):
            assert run_command(tmp_path, "index", "--db", writer.path, "--data-dir", server.data).returncode == 0
            with (server.data / "index.db").open("r+b") as file:
                file.seek(start)
                file.write(b"\xff" * 400_000)
            server.start()
            assert eventually(lambda: found(server, "latecomer")) == [added]
            assert outline_pages(server.http, "ses_a")[0]["total"] == 3001
            server.stop()
        server.start()


def test_the_commands(writer, tmp_path):
    def run(*arguments):
        return run_command(tmp_path, *arguments, "--db", writer.path, "--data-dir", tmp_path / "data")

    writer.session(title="Title \x1b]0;evil\x07")
    secret = writer.say("ses_a", "use --force with hunter2secret")
    title = "Title \\x1b]0;evil\\x07"
    assert run("search", "--force", "with").stdout == f"{title}  ses_a {secret}\n  use --force with hunter2secret\n"
    assert "These have the most of it" in run("search", "force", "zebra").stderr
    assert '"complete":true' in run("search", "force", "--json", "--session", "ses_a").stdout
    assert "no such session" in run("search", "force", "--session", "ses_nope").stderr
    index = tmp_path / "data" / "index.db"
    assert (b"unter2secret" in index.read_bytes(), index.stat().st_mode & 0o777) == (True, 0o600)
    writer.delete(secret)
    assert run("search", "hunter2secret").stderr == "Nothing was found.\n"
    assert run("index", "--rebuild").stdout == "The index is up to date: 1 document.\n"
    assert not any(b"unter2secret" in path.read_bytes() for path in index.parent.glob("index.db*"))


def test_a_mostly_dead_index_is_rebuilt(writer, tmp_path):
    arguments = "index", "--db", writer.path, "--data-dir", tmp_path / "data"
    writer.session(messages=index_writer.MIN_DEAD_FOR_REBUILD)
    writer.say("ses_a", "hunter2secret")
    run_command(tmp_path, *arguments)
    writer.remove_session("ses_a")
    assert run_command(tmp_path, *arguments).returncode == 0
    assert b"unter2secret" not in (tmp_path / "data" / "index.db").read_bytes()


def test_absurd_numbers_do_not_stop_the_indexer(writer, searcher):
    key = writer.session(messages=2)[1]
    writer.set_raw(key, '{"role": "assistant", "time": {"created": 1e300}, "tokens": {"input": 1e300}}')
    assert searcher.catch_up().ids("role:assistant") == [key]
