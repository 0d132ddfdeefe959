import asyncio
import threading

import pytest

from tests.support.databases import START_MS
from tests.support.server import history, message_id, walk, window
from threadrail.domain.cancellation import Abandoned, in_thread
from threadrail.history import routes
from threadrail.sources.opencode.storage.database import Database


def ids(answer):
    return [message_id(message) for message in answer["messages"]]


@pytest.mark.parametrize(
    ("kind", "anchor", "start", "stop"),
    [
        ("oldest", None, 0, 200),
        ("latest", None, 800, 1000),
        ("around", 500, 420, 620),
        ("before", 500, 316, 516),
        ("after", 500, 485, 685),
        ("around", 3, 0, 123),
        ("around", 999, 919, 1000),
        ("around", 80, 0, 200),
        ("after", 815, 800, 1000),
    ],
)
def test_a_window_has_its_stated_shape(writer, http, kind, anchor, start, stop):
    messages = writer.session(messages=1000)
    answer = window(http, "ses_a", kind, anchor and messages[anchor])
    assert ids(answer) == messages[start:stop]
    assert answer["older"] == ({"kind": "before", "messageID": messages[start]} if start else None)
    assert answer["newer"] == ({"kind": "after", "messageID": messages[stop - 1]} if stop < 1000 else None)
    assert answer["latest"] is (stop == 1000)


def test_order_is_by_position_and_never_by_id(writer, http):
    writer.session()
    order = ["msg_zzz", "msg_000", "msg_with space/and slash", "msg_mmm"]
    for key in order:
        writer.say("ses_a", key, message_id=key)
    assert [message_id(message) for message in walk(http, "ses_a")] == order
    assert http.get("/s/ses_a/m/msg_with%20space%2Fand%20slash").status_code == 200
    writer.stage_undo("ses_a", "msg_000")
    assert [message_id(message) for message in walk(http, "ses_a")] == ["msg_zzz"]


def test_equal_timestamps_lose_nothing_across_windows(writer, http):
    writer.session()
    messages = [writer.say("ses_a", "x", message_id=f"msg_{n:04}", time=START_MS) for n in range(450)]
    assert [message_id(message) for message in walk(http, "ses_a")] == messages


def test_a_staged_undo_hides_its_tail_everywhere(writer, http):
    messages = writer.session(messages=20)
    writer.stage_undo("ses_a", messages[12])
    assert ids(window(http, "ses_a", "latest")) == messages[:12]
    assert window(http, "ses_a", "around", messages[12], expect=404)["reason"] == "anchor_missing"
    assert history(http, "outline", "ses_a")["total"] == 12
    previews = history(http, "outlinePreview", "ses_a", messageIDs=messages[11:13])
    assert [entry["id"] for entry in previews["entries"]] == [messages[11]]
    writer.stage_undo("ses_a", messages[0])
    assert window(http, "ses_a", "latest") == {
        "status": "window",
        "messages": [],
        "older": None,
        "newer": None,
        "latest": True,
    }


def test_refusals_are_told_apart(writer, http):
    writer.session(messages=3)
    other = writer.session("ses_b", messages=1)
    assert window(http, "ses_a", "around", other[0], expect=404)["reason"] == "anchor_missing"
    assert window(http, "ses_gone", "latest", expect=404)["reason"] == "session_missing"
    assert window(http, "ses_a", "around", expect=400)["reason"] == "invalid"
    assert window(http, "ses_a", "sideways", expect=400)["reason"] == "invalid"
    for scope in ({"directory": "/elsewhere"}, {"projectID": "other"}, {"workspaceID": "other"}):
        assert window(http, "ses_a", "latest", scope=scope, expect=409)["reason"] == "conflict"
    assert (
        len(window(http, "ses_a", "latest", scope={"directory": "/work/project", "workspaceID": None})["messages"]) == 3
    )


@pytest.mark.parametrize("change", [{"directory": "/moved"}, {"revert": '{"messageID":"msg_a_1"}'}])
def test_a_change_of_ownership_during_the_read_is_a_conflict(writer, http, monkeypatch, change):
    writer.session(messages=3)
    read = routes.native_messages
    monkeypatch.setattr(routes, "native_messages", lambda *args: writer.update("ses_a", **change) or read(*args))
    assert window(http, "ses_a", "latest", expect=409)["reason"] == "conflict"


def test_budgets_fail_the_native_window_but_not_the_page(writer, http):
    writer.session(messages=2)
    huge = writer.say("ses_a", "", tools=[("shell", {"command": "cat big"}, "x" * (17 << 20))])
    writer.say("ses_a", "The neighbour")
    refusal = window(http, "ses_a", "latest", expect=413)
    assert (refusal["reason"], huge in refusal["message"]) == ("too_large", True)
    page = http.get("/s/ses_a").text
    assert "too large to show (17 MiB)" in page
    assert "The neighbour" in page
    assert len(http.get(f"/ui/s/ses_a/m/{huge}/download").content) > 17 << 20
    assert history(http, "outlinePreview", "ses_a", messageIDs=[huge])["entries"][0]["text"] == ""

    writer.session("ses_b")
    for _ in range(2):
        writer.say("ses_b", "", tools=[("shell", {}, "x" * (13 << 20))])
    assert "24 MiB" in window(http, "ses_b", "latest", expect=413)["message"]
    assert len(http.get("/s/ses_b").content) < 100_000


def test_previews_are_bounded_escaped_and_in_the_order_asked(writer, http):
    messages = writer.session(messages=13)
    long = writer.say(
        "ses_a",
        "<b>raw</b> **bold**\n\n```python\nimport os\n```\n" + "x" * 9000,
        tools=[("shell", {"command": "ls"}, "y" * 900)] * 20,
    )
    entries = history(http, "outlinePreview", "ses_a", messageIDs=[long, messages[2], messages[0]])["entries"]
    assert [entry["id"] for entry in entries] == [long, messages[2], messages[0]]
    assert (len(entries[0]["text"]), len(entries[0]["tools"])) == (4096, 4096)
    assert "&lt;b&gt;raw&lt;/b&gt; <strong>bold</strong>" in entries[0]["html"]
    assert "<code>import os</code>" in entries[0]["html"]
    assert history(http, "outlinePreview", "ses_a", messageIDs=messages, expect=400)["reason"] == "invalid"


def test_a_query_stops_when_its_caller_goes_away(writer):
    database, started, outcome = Database(writer.path), threading.Event(), []

    def endless():
        try:
            with database.read() as connection:
                started.set()
                connection.value("with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n")
        except Abandoned:
            outcome.append("stopped")

    async def abandon():
        task = asyncio.create_task(in_thread(endless))
        await asyncio.to_thread(started.wait)
        task.cancel()

    asyncio.run(abandon())
    assert outcome == ["stopped"]
