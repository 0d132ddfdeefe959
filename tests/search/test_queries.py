"""Queries as people type them."""

import base64
import time
import unicodedata
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.databases import START_MS, Writer
from tests.support.indexing import Searcher

BLOB = base64.b64encode(bytes(range(256)) * 2).decode()
EDIT = {
    "path": "src/billing/tax.py",
    "oldString": "def keep():\n    old_rate()",
    "newString": "def keep():\n    new_rate()",
}
SAID = {
    "snake": "call parse_config_file first",
    "camel": "then getUserName and HTTPServer",
    "path": "see src/a/b.py:12",
    "flag": "run it with --dry-run or rm -rf build",
    "call": "foo() returned exit -1",
    "error": """TypeError: can't concat "str" to bytes (file: x.py) OR NOT NEAR AND""",
    "accent": "Café Straße İstanbul ﬁnal",
    "japanese": "請求書のバグを修正しました",
    "chinese": "数据库连接失败",
    "arabic": "تم إصلاح الفَاتورة",
    "emoji": "all ✅ green",
    "order": "beta alpha",
    "korean": "결제를 확인했습니다",
    "long path": "/folder/someDeepFolder2" * 12 + "/leaf",
    "archive": "tar -xzf backup.tgz",
    "unpacked": "tar is done",
    "without dash": "tar xzf backup.tgz",
    "linker": "ld: cannot find -lssl",
    "filter": "failed to load file:config.toml",
    "nul": "before\0afterwards",
}


@pytest.fixture(scope="module", params=[2, 1], ids=["2.x", "1.x"])
def searcher(request, tmp_path_factory):
    with closing(Writer.empty(tmp_path_factory.mktemp("queries") / "opencode.db", request.param)) as writer:
        writer.session(title="Quarterly numbers")
        for key, text in SAID.items():
            writer.say("ses_a", text, message_id=key)
        writer.say("ses_a", "alpha beta", "user", message_id="prompt")
        writer.say("ses_a", "", message_id="thought", reasoning="pondering")
        shell = "bash", {"command": "make lint"}, f"\x1b[31mfatal\x1b[0m data:image/png;base64,{BLOB}"
        writer.say("ses_a", "", message_id="shell", tools=[shell])
        writer.say("ses_a", "", message_id="edit", tools=[("edit", EDIT, "Done")])
        writer.session("ses_b", title="Other work", directory="/work/elsewhere")
        writer.say("ses_b", "alpha today", message_id="recent", time=int(time.time() * 1000))
        with closing(Searcher(writer.path)) as opened:
            yield opened.catch_up()


QUERIES = {
    "parse_config_file": "snake",
    "config": "filter snake",
    "PARSE_CONF": "snake",
    "conf ": "",
    "getUserName": "camel",
    "getusername": "camel",
    "UserName then": "camel",
    "getUser then": "camel",
    "server http ": "camel",
    "src/a/b.py": "path",
    "a/b.py:12": "path",
    "--dry-run": "flag",
    "rm -rf build": "flag",
    "foo()": "call",
    "returned exit -1": "call",
    SAID["error"]: "error",
    "NOT": "error",
    "cafe STRASSE istanbul final": "accent",
    "ＣＡＦÉ": "accent",
    "バグ": "japanese",
    "ﾊﾞｸﾞ 修正": "japanese",
    "ハク": "",
    "连接": "chinese",
    "连败": "",
    "فاتورة": "arabic",
    "اصلاح الفاتوره": "arabic",
    "✅": "emoji",
    "afterwards": "nul",
    "alpha beta": "order prompt",
    '"alpha beta"': "prompt",
    "“alpha beta”": "prompt",
    '"alpha be': "prompt",
    "alpha -beta": "recent",
    'alpha -"alpha beta"': "order recent",
    "role:user": "prompt",
    "alpha -role:User": "order recent",
    "pondering": "thought",
    "fatal": "shell",
    "tool:shell lint": "shell",
    "tool:bash": "shell",
    "tool:lint": "",
    BLOB: "shell",
    BLOB[100:140]: "",
    "file:billing/tax.py": "edit",
    "file:*.py": "edit",
    "changed:new_rate": "edit",
    'changed:"old_rate()"': "edit",
    "changed:keep": "",
    "keep": "edit",
    "±new": "edit",
    "alpha after:7d": "recent",
    "alpha after:today": "recent",
    f"alpha before:{time.strftime('%Y-%m-%d', time.localtime(START_MS / 1000 + 86400))}": "order prompt",
    "alpha before:2020/1/1": "",
    "alpha project:elsewhere": "recent",
    "alpha session:ses_b": "recent",
    "alpha -session:quarterly": "recent",
    "*": "",
    "()": "call edit",
    "결제 확인": "korean",
    unicodedata.normalize("NFD", "결제"): "korean",
    "제결": "",
    "leaf": "long path",
    SAID["long path"]: "long path",
    SAID["archive"]: "archive",
    SAID["linker"]: "linker",
    SAID["filter"]: "filter",
    "tar -xzf": "archive unpacked",
    "cannot -find": "",
    "file:config.toml": "filter",
}


def test_each_query_finds_what_its_author_meant(searcher):
    assert {query: " ".join(searcher.ids(query)) for query in QUERIES} == QUERIES


def test_reading_agrees_with_the_index(searcher, monkeypatch):
    indexed = {query: searcher.ids(query, session_id="ses_a") for query in QUERIES}
    monkeypatch.setattr(searcher.index, "path", searcher.index.path.with_name("absent.db"))
    assert {query: searcher.ids(query, session_id="ses_a") for query in QUERIES} == indexed


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        ("strasse cafe", ["Café", "Straße"]),
        ("username", ["UserName"]),
        ("バグ", ["バグ"]),
        ("فاتورة", ["فَاتورة"]),
        ("parse_conf", ["parse_config"]),
        ("changed:new_rate", ["new_rate"]),
        ("quarterly", ["Quarterly"]),
    ],
)
def test_a_snippet_marks_the_match_as_it_was_written(searcher, query, marked):
    (hit,) = searcher.hits(query)
    assert [hit.snippet[start:end] for start, end in hit.matches] == marked


PIECES = [
    '"',
    "-",
    "*",
    "(",
    ")",
    " ",
    "NEAR/",
    "OR",
    "^",
    ":",
    "text:",
    "role:",
    "after:",
    "9999y",
    "0000",
    "alpha",
    "\0",
    "¦",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join))
def test_no_input_is_a_syntax_error(searcher, query):
    assert set(searcher.ids(query)) >= set(searcher.ids(query, session_id="ses_a"))
