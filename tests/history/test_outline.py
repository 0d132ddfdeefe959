import json
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.databases import Writer
from tests.support.server import application, history, outline_pages
from threadrail.history import outline as service
from threadrail.history.histories import Histories
from threadrail.live.sweep import Baseline
from threadrail.sources.opencode.history import OpenCodeHistory
from threadrail_shared import leaf
from threadrail_web.core.outline import Outline, Scan


def known(page):
    return [{key: checkpoint[key] for key in ("after", "through", "digest")} for checkpoint in page["checkpoints"]]


def changed(page):
    return [checkpoint["changed"] for checkpoint in page["checkpoints"]]


def complete(http, scan):
    while True:
        response = http.post("/ui/outline", json={"sessionID": "ses_a"} | scan.request())
        assert response.status_code == 200, response.text
        if (outline := scan.accept(response.content)) is not None:
            return outline


def entries(outline):
    return [outline[index] for index in range(len(outline))]


def test_an_entry_has_counts_and_no_text(writer, http):
    writer.session(messages=1)
    writer.say("ses_a", "secret", reasoning="secret", tools=[("grep", {}, "secret"), ("read", {}, "secret")])
    page = history(http, "outline", "ses_a")
    assert [{key: value for key, value in entry.items() if key != "seq"} for entry in page["entries"]] == [
        {"id": "msg_a_0", "type": "user", "tools": 0, "reasoning": 0},
        {"id": "msg_a_1", "type": "assistant", "tools": 2, "reasoning": 1, "toolName": "grep"},
    ]
    assert "secret" not in json.dumps(page)


def test_pages_hold_16384_entries_and_stop_at_the_horizon(writer, http):
    messages = writer.session(messages=17_000)
    first = history(http, "outline", "ses_a")
    writer.say("ses_a", "Appended meanwhile")
    second = history(http, "outline", "ses_a", cursor=first["cursor"])
    assert (len(first["entries"]), first["total"], second["total"], second["cursor"]) == (16_384, 17_000, 17_000, None)
    assert [entry["id"] for entry in first["entries"] + second["entries"]] == messages
    writer.stage_undo("ses_a", messages[5])
    assert history(http, "outline", "ses_a", cursor=first["cursor"], expect=409)["reason"] == "conflict"


def test_only_changed_ranges_and_the_tail_are_sent(writer, http):
    messages = writer.session(messages=1600)
    first = history(http, "outline", "ses_a")
    again = history(http, "outline", "ses_a", known=known(first))
    assert (changed(again), len(again["entries"])) == ([False, False, False, True], 64)

    writer.rewrite(messages[600], "edited")
    assert changed(history(http, "outline", "ses_a", known=known(first))) == [False, True, False, True]

    writer.delete(messages[511], messages[3])
    for _ in range(449):
        writer.say("ses_a", "more")
    page = history(http, "outline", "ses_a", known=known(first))
    assert changed(page) == [True, True, False, True, True]
    assert [each["through"] for each in known(page)[:3]] == [each["through"] for each in known(first)[:3]]
    assert len(page["entries"]) == 510 + 512 + 512 + 1


def test_an_edit_that_moves_no_counter_is_noticed(writer, http, monkeypatch):
    messages = writer.session(messages=600)
    first = history(http, "outline", "ses_a")
    monkeypatch.setattr(writer, "touch", lambda session_id: None)
    writer.rewrite(messages[1], "by another tool")
    assert changed(history(http, "outline", "ses_a", known=known(first))) == [True, True]


@pytest.mark.parametrize(
    "fields",
    [
        {"known": [{"after": 0, "through": 5, "digest": ""}, {"after": 6, "through": 9, "digest": ""}]},
        {"known": [{"after": n, "through": n + 1, "digest": ""} for n in range(513)]},
        {"known": [{"after": "a", "through": 1, "digest": ""}]},
        {"cursor": {"after": "nonsense"}},
        {"cursor": {"after": 1 << 63}},
    ],
)
def test_bad_checkpoints_are_refused(writer, http, fields):
    writer.session(messages=3)
    assert history(http, "outline", "ses_a", expect=400, **fields)["reason"] == "invalid"


@pytest.fixture
def tiny_ranges(monkeypatch):
    """The same rules at a size where a few dozen rows make more checkpoints than one request can carry."""
    for name, value in {"MAX_ENTRIES": 4, "MAX_KNOWN": 3, "TAIL_ROWS": 3}.items():
        monkeypatch.setattr(leaf, name, value)
    monkeypatch.setattr(service, "PAGE_ENTRIES", 8)


def test_more_checkpoints_than_one_request_carries(writer, http, monkeypatch):
    monkeypatch.setattr(leaf, "MAX_ENTRIES", 2)
    messages = writer.session(messages=2200)
    before = complete(http, Scan(Outline()))
    writer.delete(messages[1022])
    after = complete(http, Scan(before))
    assert [entry.id for entry in entries(after)] == messages[:1022] + messages[1023:]
    assert [index for index, each in enumerate(after.ranges) if each is not before.ranges[index]] == [511, 1099]
    assert sum(len(page["entries"]) for page in outline_pages(http, "ses_a")) == 2199


EDITS = st.lists(
    st.tuples(st.sampled_from(["append", "delete", "edit", "undo", "redo"]), st.integers(0, 999)), max_size=6
)


@given(size=st.integers(0, 40), rounds=st.lists(EDITS, max_size=4))
@settings(max_examples=25)
def test_a_revalidated_outline_equals_a_fresh_one(major, tiny_ranges, size, rounds):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with closing(Writer.empty(folder / "db", major)) as writer, application(writer.path, folder) as http:
            messages, boundary = writer.session(messages=size), None
            outline = complete(http, Scan(Outline()))
            for edits in rounds:
                for kind, number in edits:
                    target = messages[number % len(messages)] if messages else None
                    if kind == "append":
                        messages += [writer.say("ses_a", "x", tools=[("read", {}, "")]) for _ in range(number % 9)]
                    elif kind in ("undo", "redo"):
                        writer.stage_undo("ses_a", boundary := target if kind == "undo" else None)
                    elif target and kind == "edit":
                        writer.rewrite(target, "edited")
                    elif target and target != boundary:
                        writer.delete(target)
                        messages.remove(target)
                outline = complete(http, Scan(outline))
                visible = messages[: messages.index(boundary)] if boundary else messages
                assert [entry.id for entry in entries(outline)] == visible
                assert entries(outline) == entries(complete(http, Scan(Outline())))
                assert all(len(each.marks) <= 4 for each in outline.ranges)


def test_after_new_messages_only_the_last_rows_are_read(writer, http):
    messages = writer.session(messages=1030)
    before = complete(http, Scan(Outline()))
    messages += [writer.say("ses_a", "new") for _ in range(3)]
    request = Scan(before, tail_only=True).request()
    assert [entry["id"] for entry in history(http, "outline", "ses_a", **request)["entries"]] == messages[-35:]
    after = complete(http, Scan(before, tail_only=True))
    assert entries(after) == entries(complete(http, Scan(Outline())))
    assert after.ranges[0] is before.ranges[0]
    assert entries(complete(http, Scan(after))) == entries(after)


def test_the_sweep_tells_a_growing_tail_from_a_rewrite(writer):
    messages, histories = writer.session(messages=100), Histories([OpenCodeHistory(writer.path)])
    baseline = Baseline(histories, "ses_a")
    for _ in range(5):
        writer.rewrite(messages[-2], "still streaming")
        messages += [writer.say("ses_a", "new") for _ in range(10)]
        assert baseline.advance()
    writer.delete(messages.pop())
    assert baseline.advance()
    for change in (lambda: writer.rewrite(messages[5], "old"), lambda: writer.delete(messages[-40])):
        baseline = Baseline(histories, "ses_a")
        change()
        assert not baseline.advance()
    histories.default.close()
