"""What every source must do. A new source adds itself to the two fixtures, and changes no test."""

import asyncio
import json
from contextlib import aclosing, closing

import pytest

from tests.support.databases import Writer
from tests.support.opencode import PASSWORD, SLOW, Home, OpenCode, script
from threadrail.conversations.states import stored_state
from threadrail.domain.driver import capabilities_of
from threadrail.domain.errors import Refusal
from threadrail.domain.events import Connected, Delta, RunEnded, ToolEnded, UserRequest
from threadrail.domain.history import History
from threadrail.domain.model import ModelChoice
from threadrail.domain.prompts import NewSession, Prompt, Rule
from threadrail.sources.opencode.connector import OpenCodeConnector
from threadrail.sources.opencode.history import OpenCodeHistory
from threadrail.sources.opencode.servers import Address, GivenServer
from threadrail_shared import leaf

SESSION = "ses_a"


@pytest.fixture(params=["opencode-2", "opencode-1"])
def stored(request, tmp_path):
    """A source's history, and a writer that stores sessions as its program does."""
    writer = Writer.empty(tmp_path / "opencode.db", int(request.param[-1]))
    with closing(writer), closing(OpenCodeHistory(writer.path)) as history:
        yield history, writer


@pytest.fixture(params=[2, 1], ids=["opencode-2", "opencode-1"])
def program(request, tmp_path_factory):
    """A source's real program with the scripted model: its history, a connector, and its private home."""
    home = Home(tmp_path_factory.mktemp("contract"), request.param)
    with closing(home.model), OpenCode(home) as opencode:
        opencode.create()
        with closing(OpenCodeHistory(home.database)) as history:
            yield history, OpenCodeConnector(GivenServer(Address(opencode.url, PASSWORD)), history), home


def test_a_session_is_listed_found_and_known_to_be_missing(stored):
    history, writer = stored
    writer.session(messages=3, title="A title")
    (session,) = history.sessions()
    assert (session.title, session.source, session.id.startswith(history.id_prefix)) == ("A title", history.name, True)
    assert (history.find(session.id), history.count_messages()) == (session, 3)
    assert session.stored_id in history.resume_command(session)
    assert history.find(f"{history.id_prefix}nothing") is None
    with pytest.raises(Refusal) as missing, history.open(f"{history.id_prefix}nothing"):
        pass
    assert missing.value.reason == "session_missing"


def test_every_way_through_a_log_agrees(stored):
    history, writer = stored
    ids = writer.session(messages=9)
    with history.open(SESSION) as log:
        headers = log.headers(limit=-1)
        positions = [header.position for header in headers]
        assert [header.id for header in headers] == ids
        assert [log.start, *positions] == sorted({log.start, *positions})
        assert (log.last, log.count(), log.count(positions[2], positions[5])) == (positions[-1], 9, 3)
        assert log.headers(positions[2], positions[6], limit=2) == headers[3:5]
        assert log.headers(positions[2], positions[6], limit=2, newest=True) == headers[5:7]
        assert log.prompts(limit=-1) == [header for header in headers if log.message(header).role == "user"]
        assert [log.find(key) for key in ids] == headers
        assert (log.find("none"), log.has_received("none"), log.has_received(ids[0])) == (None, False, True)
        assert log.first_since(log.message(headers[4]).created) == headers[4]
        assert log.digest(log.start, log.last, 4)[:2] == (4, positions[3])
        entries = leaf.unpack(leaf.pack(log.entries(log.start, log.last)))
        assert [(entry.id, entry.position) for entry in entries] == list(zip(ids, positions, strict=True))
        assert [log.message(header).text for header in headers] == [f"message {n}" for n in range(9)]
        exported = b"".join(history.export(log.session, [[log.native_json(header)] for header in headers]))
    assert all(f"message {n}" in exported.decode() for n in range(9))
    assert json.loads(exported)


def test_a_write_shows_in_each_value_that_stands_for_it_and_in_no_other(stored):
    history, writer = stored
    changed = writer.session(messages=3)[1]
    writer.session("ses_b", messages=3)

    def values(session_id):
        stamps = {session.id: stamp for session, stamp in history.stamped_sessions()}
        with history.open(session_id) as log:
            digest = log.digest(log.start, log.last, -1)
            return stamps[session_id], log.stored_version, digest, log.headers(limit=-1)[1].stamp

    whole, own, other = (history.revision(), history.file_state()), values(SESSION), values("ses_b")
    assert (history.revision(), history.file_state()) == whole
    writer.rewrite(changed, "Something else")
    before, after = (*whole, *own), (history.revision(), history.file_state(), *values(SESSION))
    assert all(old != new for old, new in zip(before, after, strict=True))
    assert values("ses_b") == other


def test_tool_calls_arrive_as_kinds_with_named_fields(stored):
    history, writer = stored
    todos = [{"content": "Test it", "status": "pending"}]
    calls = [
        ("bash", {"command": "ls", "description": "List"}, "a.txt"),
        ("read", {"filePath": "a.txt"}, "1: a"),
        ("edit", {"filePath": "a.txt", "oldString": "a", "newString": "b"}, ""),
        ("todowrite", {"todos": todos}, ""),
        ("question", {"questions": [{"question": "Why?", "options": [{"label": "So"}]}]}, ""),
        ("task", {"prompt": "Look"}, ""),
        ("threadrail_post_report", {"title": "Done"}, ""),
    ]
    writer.session()
    key = writer.say(SESSION, "", tools=calls)
    with history.open(SESSION) as log:
        shell, read, edit, todo, question, subagent, own = log.message(log.find(key)).tools
        (entry,) = map(leaf.Entry._make, log.entries(log.start, log.last))
    assert (shell.kind, shell.target, shell.description, shell.output) == ("shell", "ls", "List", "a.txt")
    assert (read.kind, read.paths, edit.kind, edit.changes[0].path) == ("read", ("a.txt",), "edit", "a.txt")
    assert (todo.todos[0].text, question.questions[0].options, subagent.task) == ("Test it", ("So",), "Look")
    assert (own.own_name, shell.own_name, entry.tool_kind, entry.tools) == ("post_report", "", "shell", 7)


def test_an_unreadable_message_is_a_notice_among_the_others(stored):
    history, writer = stored
    writer.set_raw(writer.session(messages=3)[1], "{not JSON")
    with history.open(SESSION) as log:
        assert [log.message(header).role for header in log.headers(limit=-1)] == ["user", "system", "assistant"]


async def until(events, kind, session_id):
    async with asyncio.timeout(60):
        async for event in events:
            if isinstance(event, kind) and event.session_id == session_id:
                return event
    raise AssertionError("The events have ended")


@pytest.mark.anyio
async def test_a_driver_creates_prompts_asks_and_stops(program):
    history, connector, home = program
    async with connector.connect() as driver, aclosing(driver.events()) as events:
        assert isinstance(await anext(events), Connected)
        assert await connector.mismatch(driver) is None
        offer = await driver.offer(str(home.project))
        assert ModelChoice("demo", "scripted") in [each.choice for each in offer.models]

        prompt = Prompt(parts=[script({"tools": [home.shell("rm -f junk")]}, SLOW)])
        new = NewSession(directory=str(home.project), title="Contract")
        session = history.find(await driver.create(driver.new_session_id(), new, prompt))
        assert (session.title, driver.cannot_write(session), driver.cannot_work_in(new.directory)) == (
            "Contract",
            None,
            None,
        )

        message_id = driver.new_message_id()
        await driver.prompt(session, message_id, prompt)
        request = await until(events, UserRequest, session.id)
        with history.open(session.id) as log:
            assert log.has_received(message_id)
        live = await driver.live_state(history.sessions())
        assert (live.busy, [each.id for each in live.requests]) == ({session.id}, [request.id])

        await driver.decide(request, "once", None)
        await until(events, ToolEnded, session.id)
        assert (await until(events, Delta, session.id)).kind in ("text", "reasoning")
        await driver.stop(session, [])
        await until(events, RunEnded, session.id)
        with history.open(session.id) as log:
            assert stored_state(log).kind == "stopped"

        rules = [Rule("*", "*", "ask")]
        await driver.set_session_rules(session, rules)
        assert (await driver.session_rules(session))[-1:] == rules
        await check_capabilities(driver, history, session, message_id)


async def check_capabilities(driver, history: History, session, prompt_id):
    """Each one that the driver claims does what it says."""
    claimed = capabilities_of(driver)
    if "rename" in claimed:
        await driver.rename(session, "Renamed")
        assert history.find(session.id).title == "Renamed"
    if "archive" in claimed:
        await driver.archive(session, True)
        assert history.find(session.id).archived
    if "fork" in claimed:
        with history.open(await driver.fork(session, None)) as fork:
            assert len(fork.prompts(limit=-1)) == 1
    if "undo" in claimed:
        await driver.undo(session, prompt_id)
        with history.open(session.id) as log:
            assert (log.find(prompt_id), log.count_undone() > 0) == (None, True)
        await driver.redo(history.find(session.id))
        assert not history.find(session.id).undo
    if "delete" in claimed:
        await driver.delete(session.stored_id)
        assert history.find(session.id) is None
