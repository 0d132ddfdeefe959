import asyncio
import json
from contextlib import aclosing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadrail.domain.events import Delta
from threadrail.live.hub import Hub
from threadrail.live.streams import FLUSH_SECONDS, Streams
from threadrail.render.markdown import render_afresh
from threadrail.render.streaming import MAX_OPEN_CHARS, GrowingMarkdown
from threadrail_web.core.drafts import DRAFT_FORMAT, Attached, Draft, quoted, word_at_caret


def test_one_id_per_intent():
    sent, fields = Draft("Hello").attempting({"agent": "plan", "finalUndo": True})
    assert sent.attempting({"agent": "plan", "finalUndo": False})[1] == fields
    assert not sent.repeats_attempt({"agent": "build"})
    assert sent.attempting({"agent": "build"})[1]["agent"] == "build"
    assert replace(sent, text="Hello!").attempting({"agent": "plan"})[1]["messageID"] != fields["messageID"]


def test_only_what_has_arrived_leaves_a_draft():
    sent, _ = Draft("Hello").attempting({})
    assert sent.without(sent.content) == Draft()
    assert replace(sent, text="Newer").without(sent.content) == Draft("Newer")
    assert replace(sent, text="Helloand more").without(sent.content) == Draft("and more")
    assert sent.plus(Attached("k", "a.png", "image/png", 1)).without(sent.content).attached


def test_a_mentioned_file_is_the_one_in_the_folder_that_is_sent_to():
    mention = {"type": "file", "filename": "a b.py", "url": "file:///old/a%20b.py"}
    assert (
        Draft("See @a b.py", mentions={"@a b.py": mention}).parts("/new 100%")[1]["url"]
        == "file:///new%20100%25/a%20b.py"
    )


def test_a_stored_draft_of_the_first_format_opens():
    stored = {"text": "See @a.py, not @b", "attached": [["k", "a.png", "image/png", 3]], "attempt": None}
    draft = Draft.decode(stored | {"mentions": {"@a.py": {"type": "file"}, "@b.py": {"type": "file"}}})
    assert (draft.attached[0].name, draft.parts("/work")) == (
        "a.png",
        [{"type": "text", "text": stored["text"]}, {"type": "file"}],
    )


def test_words_and_quotations():
    assert [word_at_caret(text, len(text)) for text in ("see @sr", "/rev", "a /rev", "me@host", "@a ")] == [
        "@sr",
        "/rev",
        "",
        "",
        "",
    ]
    assert (quoted("a\n\nb", code=False), quoted("```", code=True)) == ("> a\n>\n> b\n\n", "````\n```\n````\n\n")


BLOCKS = [
    "A paragraph with `code`.",
    "## A heading",
    "- one\n- two",
    "```\nx = 1\n\ny = 2\n```",
    "| a |\n|---|\n| 1 |",
    "> quoted",
]


@given(st.lists(st.sampled_from(BLOCKS), max_size=8), st.integers(1, 30))
def test_streamed_markdown_ends_as_it_would_be_rendered_whole(blocks, size):
    text, growing = "\n\n".join(blocks), GrowingMarkdown()
    for start in range(0, len(text), size):
        growing.add(text[start : start + size])
        growing.render()
    assert "".join([*growing.blocks, growing.tail]) == render_afresh(text)


def test_the_open_block_of_a_stream_stays_small():
    for opening, line in (("", "word "), ("```\n", "code line\n"), ("", "x")):
        growing = GrowingMarkdown()
        growing.add(opening)
        for _ in range(100):
            growing.add(line * 100)
            growing.render()
            assert len(growing.tail) < MAX_OPEN_CHARS + 300
        assert "".join([*growing.blocks, growing.tail]).count(line.strip()) >= 10_000
        assert all("<pre" in block for block in growing.blocks) is bool(opening)


def test_a_draft_of_format_1_opens_whole():
    stored = """{"text": "See @a.py", "attached": [["k1", "chart.png", "image/png", 3]],
        "mentions": {"@a.py": {"type": "file"}},
        "attempt": {"content": ["See @a.py", "k1"], "fields": {"messageID": "ui_1"}}}"""
    draft = Draft.decode(json.loads(stored))
    assert (DRAFT_FORMAT, draft.attached[0].name, len(draft.parts("/work"))) == ("draft.v1", "chart.png", 2)
    assert draft.attempting({})[1] == {"messageID": "ui_1"}


@pytest.mark.anyio
async def test_a_slow_tab_gets_what_it_lacks_instead_of_a_queue():
    hub = Hub()
    streams, tab = Streams(None, hub), hub.join()
    hub.watch(tab, "ses_a")
    for number in range(40):
        streams.apply(Delta("ses_a", "msg_a", "text:0", "text", f"Paragraph {number}\n\n" if number else ""))
        await asyncio.sleep(FLUSH_SECONDS * (number % 4 == 3) * 2)
    hub.broadcast("marker")
    async with aclosing(tab.outgoing()) as outgoing:
        letter, following = await anext(outgoing), await anext(outgoing)
    assert ("".join([*letter["blocks"], letter["tail"]]).count("Paragraph"), following["type"]) == (39, "marker")
