"""What was said is shown as it was said."""

import base64
import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from markupsafe import Markup

from tests.history.test_rendering import HOSTILE, assert_inert
from tests.support.server import history
from threadrail.render import diagrams, terminal
from threadrail.render.markdown import render_afresh
from threadrail.render.streaming import GrowingMarkdown
from threadrail.render.typed import typed

TYPED = r"""Fix pkg/__init__.py and src/**/*.py in C:\shop\.venv, \d+\.\d+

    indented
# note
- old
```py
*x*
```
<b>"""


def text_of(html):
    return unescape(re.sub("<[^>]*>", "", str(html)))


def test_a_prompt_keeps_every_character(writer, http):
    writer.session()
    key = writer.say("ses_a", TYPED, "user")
    assert TYPED in text_of(http.get("/s/ses_a").text)
    assert TYPED in text_of(history(http, "outlinePreview", "ses_a", messageIDs=[key])["entries"][0]["html"])
    assert TYPED in text_of(http.get("/api/sessions/ses_a/export?format=html").text)
    assert TYPED in text_of(MarkdownIt().render(http.get("/api/sessions/ses_a/export").text))
    assert http.get(f"/ui/s/ses_a/m/{key}/about").json()["markdown"] == TYPED


@given(st.lists(st.sampled_from(["```", "````", "\n", "\n\n", " ", "    ", "a", "*", "<", "&amp;", "ب"])).map("".join))
def test_any_typed_text_is_shown_whole(text):
    assert text_of(typed(text)) == text


@pytest.mark.parametrize(
    ("source", "drawn"),
    [
        (r"The norm \(\|x\|_2\) is", "<msub>"),
        ("So $a_1 * b_2 * c$, and $(x+y)$.", "<mo>*</mo>"),
        ("Then:\n$$\na \\\\\nb\n$$", "<mtr>"),
        ("Then:\n$$\nx^2\n=\ny\n$$\nwhich ends it.", "<mo>=</mo>"),
        ("- item\n  \\[\n  \\begin{aligned} a &= b \\\\ c &= d \\end{aligned}\n  \\]", 'columnalign="right"'),
    ],
)
def test_maths_is_typeset(source, drawn):
    html = render_afresh(source)
    assert (drawn in html.replace("∗", "*"), "$" in text_of(html), "\\" in text_of(html)) == (True, False, False)


@pytest.mark.parametrize(
    "source",
    [
        "From $10 to $30, or $5-$10, US$7 and 8$ or 9$.",
        "Set $HOME/$USER, ${A}/${B}, $(pwd)/$(date) and $PATH:$1.",
        r"$\nosuchcommand{a_1}{b_2}$ and \(\frac{1}\)",
        "$$\n\\begin{nothing} a_1 * b_2 * c \\\\\n$$",
    ],
)
def test_prices_variables_and_what_cannot_be_drawn_stay_as_written(source):
    html = render_afresh(source)
    assert ("<math" in html, text_of(html).strip()) == (False, source)


def test_maths_and_diagrams_cannot_run_or_link():
    html = render_afresh(
        rf"$\href{{javascript:alert(1)}}{{x}}$ $\style{{color:red}}{{x}}$ $\text{{{HOSTILE}}}$"
        f'\n\n```mermaid\nflowchart LR\nA["<script>"] --> B\n```\n\n[^<b>]: {HOSTILE}\n\n[<i>]: javascript:x "<i>"'
    )
    assert html.count("<math") == 3
    assert_inert(html)


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("**提醒：**请先备份。", "<strong>提醒：</strong>请先备份。"),
        ("これは**「重要」**です", "<strong>「重要」</strong>"),
        (
            "<think>\nFirst.\n\nThen.\n</think>The answer",
            '<p dir="auto">Then.</p>\n</details><p dir="auto">The answer</p>',
        ),
        ("Use a <think> tag and a <br> tag", "Use a &lt;think&gt; tag and a &lt;br&gt; tag"),
        ("[a](file:///a.py#L1)", '<a title="file:///a.py#L1">a</a>'),
        ("| a |\n|---|\n| b<br>c `<br>` |", "<td>b<br />\nc <code>&lt;br&gt;</code></td>"),
        ("| a | b |\n|---|---|\n| 1 | `x | y` |", "<td><code>x | y</code></td>"),
        (
            "Said.[^1]\n\n[^1]: Smith",
            '<sup>1</sup></p>\n<div class="footnote" dir="auto"><sup>1</sup><p dir="auto">Smith',
        ),
        ("[^unused]: Still here", "Still here"),
        ("[TODO]: soon", "[TODO]: "),
    ],
)
def test_what_models_write_beyond_commonmark(source, shown):
    assert shown in render_afresh(source)


def test_a_formula_and_a_thought_stream_as_one_block_each():
    growing, text = GrowingMarkdown(), "<think>\na\n\nb\n</think>\n\nSo:\n\n$$\nx\n=\ny\n$$\n\nDone.\n"
    for character in text:
        growing.add(character)
        growing.render()
    assert "".join(growing.blocks) + growing.tail == render_afresh(text)


def test_a_diagram_is_drawn_or_stays_as_its_source(monkeypatch):
    html = render_afresh("```mermaid\nsequenceDiagram\nAda->>Bob: Hello there\n```")
    assert b"Hello there" in base64.b64decode(re.search(r'src="data:image/svg\+xml;base64,(.*?)"', html)[1])
    assert "Ada->>Bob" in text_of(html)
    assert "<img" not in render_afresh("```mermaid\nflowchart TD\nA --> ((\n```")

    edges = "".join(f"n{a}-->n{(a * 7 + b) % 300}\n" for a in range(300) for b in range(4))
    with monkeypatch.context() as patched:
        patched.setattr(diagrams, "DRAWING_SECONDS", 0.01)
        html = render_afresh(f"```mermaid\nflowchart TD\n{edges}```")
    assert ("<img" in html, edges.strip() in text_of(html)) == (False, True)
    assert "<img" in render_afresh("```mermaid\nflowchart TD\nA --> B\n```")


@pytest.mark.parametrize(
    ("output", "left"),
    [
        ("10%\r55%\r100%", "100%"),
        ("\x1b[33mworking\x1b[0m\r\x1b[32mfinished\x1b[0m", "finished"),
        ("a long line\r\x1b[Kshort\r\nnext\r\n", "short\nnext\n"),
        ("abcdef\rXY", "XYcdef"),
        ("one: wait\ntwo: wait\n\x1b[2A\x1b[2Kone: done\n\x1b[2Ktwo: done\n", "one: done\ntwo: done\n"),
        ("ab\bc \x1b]8;;https://example.com\x07link\x1b]8;;\x07\x1b[?25h", "ac link"),
        ("kept\n\x1b[2J\x1b[Hmore", "kept\nmore"),
    ],
)
def test_output_reads_as_a_terminal_leaves_it(output, left):
    assert terminal.as_plain(output) == text_of(terminal.as_html(output)) == left


def test_output_keeps_its_colours():
    html = terminal.as_html("\x1b[1;31m<a>\x1b[22m b\x1b[0m c \x1b[38;5;46md\x1b[38;2;0;0;200;48;5;1me")
    spans = [("bold ansi-1", "&lt;a&gt;"), ("ansi-1", " b"), ("ansi-2", "d"), ("inverse ansi-1", "e")]
    assert re.findall(r'<span class="(.*?)">(.*?)</span>', html) == spans


CODES = [
    "a",
    "bc",
    "\n",
    "\r",
    "\b",
    "\x1b",
    "[",
    "9999",
    ";",
    "38",
    *(f"\x1b[{code}" for code in "ABCDFGJKm"),
    "\x1b[2K",
]


@given(st.lists(st.sampled_from([*CODES, "\x1b[31m", "\x1b[9999C"]), max_size=30).map("".join))
def test_any_output_is_shown_as_it_is_searched(output):
    assert text_of(terminal.as_html(output)) == terminal.as_plain(output)


@pytest.mark.parametrize(
    ("source", "opening"),
    [
        ("`total()` تحسب المجموع النهائي", '<p dir="rtl">'),
        ("Python لغة برمجة سهلة", '<p dir="rtl">'),
        ("The word سلام means peace here", '<p dir="ltr">'),
        ("> اقتباس قصير", '<blockquote dir="rtl">'),
        ("- `a` البند الأول", '<ul dir="rtl">'),
        ("| ID | المبلغ الكلي |\n|---|---|", '<div class="table" dir="rtl"'),
    ],
)
def test_a_block_runs_as_most_of_its_words_do(source, opening):
    assert render_afresh(source).startswith(Markup(opening))


@pytest.mark.parametrize(
    "text",
    [
        "In bash, $$ is the PID, so use /tmp/out.$$ as the name.",
        "In a Makefile write $$HOME and $$USER.",
        "It costs $5 (about 4,60$).",
        "Set $FOO to match ^abc$ exactly.",
        "DO $$ BEGIN RAISE NOTICE 1; END $$;",
        r"find . \( -name a -o -name b \)",
        r"sed s/\(a\)\(b\)/x/",
    ],
)
def test_words_between_dollars_are_no_formula(text):
    assert "<math" not in render_afresh(text)


def test_a_background_colour_makes_a_badge():
    shown = terminal.as_html("\x1b[41;37mFAIL\x1b[0m \x1b[38:2::0:255:0mok")
    assert shown == '<span class="inverse ansi-1">FAIL</span> <span class="ansi-2">ok</span>'


def test_each_line_of_a_prompt_runs_its_own_way():
    assert re.findall('dir="(.*?)"', typed("Translate:\nمرحبا بالعالم\nThanks")) == ["auto", "rtl", "auto"]


def test_a_fence_shows_the_file_that_it_names():
    assert "src/a.js" in render_afresh("```js:src/a.js\nlet a\n```")


def test_a_wide_character_takes_two_cells():
    assert terminal.as_plain("日本語日本語\rab") == "ab本語日本語"
