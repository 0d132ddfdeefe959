"""Whatever a row holds, its session opens, and its text stays text."""

import itertools
import json
from html.parser import HTMLParser
from urllib.parse import quote

import pytest

from tests.support.server import Server, history, walk
from tests.support.waiting import eventually
from threadrail.render import budget
from threadrail.render.markdown import render_afresh, render_markdown

HOSTILE = "<img src=x onerror=alert(1)>\"'><script>alert(1)</script>"


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def assert_inert(html):
    for tag, attributes in Elements(html).found:
        assert not any(name.startswith("on") or name == "style" for name in attributes), (tag, attributes)
        assert tag != "script" or attributes.get("type") in ("application/json", "module")
        assert tag != "img" or attributes.get("src", attributes.get("data-src")).startswith(("/ui/", "data:image/"))
        assert not attributes.get("href", "").lower().startswith(("javascript:", "data:"))


def test_script_in_any_field_stays_text(writer, http):
    writer.session(title=HOSTILE, directory=f"/{HOSTILE}")
    everything = dict.fromkeys(("command", "path", "pattern", "description", "prompt", "content", "newString"), HOSTILE)
    everything |= {
        "todos": [{"content": HOSTILE, "status": HOSTILE}],
        "questions": [{"question": HOSTILE, "options": [{"label": HOSTILE}]}],
    }
    names = ("shell", "read", "edit", "write", "grep", "todowrite", "question", "task", HOSTILE)
    markdown = f"{HOSTILE} [a](javascript:alert(1)) ![b](https://example.com/x.png)\n\n```{HOSTILE}\n{HOSTILE}\n```\n\n|a|\n|:-:|\n|{HOSTILE}|"
    key = writer.say(
        "ses_a", markdown, reasoning=markdown, tools=[(name, everything, f"1: {HOSTILE}") for name in names]
    )
    writer.say("ses_a", markdown, "user", message_id=f"msg_{HOSTILE}")
    fragments = [http.get("/s/ses_a").text, http.post("/ui/sessions", json={}).json()["html"]]
    fragments += [http.get(f"/ui/s/ses_a/m/{key}/parts/{index}").text for index in range(len(names) + 2)]
    fragments += [history(http, "outlinePreview", "ses_a", messageIDs=[key])["entries"][0]["html"]]
    for html in fragments:
        assert "&lt;" in html
        assert_inert(html)
    assert '<a href="https://example.com/x.png"' in fragments[0]


@pytest.mark.parametrize(
    "stored", [b"{not json", b"[]", b'{"time": "soon"}', b"\xff\xfe", b"", b'{"content":' + b"[" * 100_000]
)
def test_an_unparsable_row_is_a_neutral_card(writer, http, stored):
    messages = writer.session(messages=4)
    writer.set_raw(messages[1], stored)
    page = http.get("/s/ses_a")
    assert page.status_code == 200
    assert "Unreadable" in page.text
    assert all(f"message {number}" in page.text for number in (0, 2, 3))
    assert len(walk(http, "ses_a")) == history(http, "outline", "ses_a")["total"] == 4


def test_unknown_types_and_columns_are_harmless(writer, http):
    messages = writer.session(messages=3)
    for table in (writer.sessions_table, writer.messages_table):
        writer.db.execute(f"alter table {table} add column from_the_future text")
    if writer.major == 2:
        writer.db.execute("update session_message set type = 'hologram' where id = ?", (messages[0],))
        writer.set_raw(messages[1], json.dumps({"content": [{"type": "hologram"}, {"type": "text", "text": "kept"}]}))
    else:
        writer.set_raw(messages[0], '{"role": "hologram"}')
        writer.db.execute('update part set data = \'{"type": "hologram"}\' where message_id = ?', (messages[1],))
    page = http.get("/s/ses_a").text
    assert page.count(": hologram") == 2
    assert "message 2" in page


def test_half_characters_nuls_and_terminal_codes_are_readable(writer, http):
    writer.session()
    key = writer.say(
        "ses_a", "cut HALF here\x00 \\ud83d", tools=[("shell", {"command": "ls"}, "\x1b[31mred\x1b[0m HALF")]
    )
    table = "session_message" if writer.major == 2 else "part"
    writer.db.execute(f"update {table} set data = replace(data, 'HALF', '\\ud83d')")
    assert "cut \ufffd here\ufffd \\ud83d" in http.get("/s/ses_a").text
    assert '<span class="ansi-1">red</span> \ufffd</code>' in http.get(f"/ui/s/ses_a/m/{key}/parts/1").text
    assert history(http, "outline", "ses_a")["entries"][0]["tools"] == 1


def test_a_window_leaves_bodies_on_the_server(writer, http):
    writer.session()
    edit = ("edit", {"path": "/work/project/a.py", "oldString": "x = 1 + 2", "newString": "x = 1 + 3"}, "")
    key = writer.say("ses_a", "Visible", reasoning="pondering", tools=[("shell", {"command": "ls"}, "listing"), edit])
    page = http.get("/s/ses_a").text
    assert ">a.py<" in page
    assert "pondering" not in page
    assert "listing" not in page
    assert ' + <ins><span class="n">3</span></ins>' in http.get(f"/ui/s/ses_a/m/{key}/parts/3").text
    assert http.get(f"/ui/s/ses_a/m/{key}/parts/4").status_code == 404


@pytest.mark.parametrize("mime", ["image/svg+xml", "text/html"])
def test_an_attachment_cannot_run(writer, http, mime):
    (key,) = writer.session(messages=1)
    url = f"data:{mime},<script>alert(1)</script>"
    if writer.major == 2:
        writer.set_raw(key, json.dumps({"text": "x", "files": [{"mime": mime, "uri": url, "name": 'a"\r\nb.svg'}]}))
    else:
        writer.db.execute("update part set data = ?", (json.dumps({"type": "file", "mime": mime, "url": url}),))
    response = http.get(f"/ui/s/ses_a/m/{key}/attachments/{writer.major - 1}")
    assert response.content == b"<script>alert(1)</script>"
    assert response.headers["content-type"] == "application/octet-stream"
    assert response.headers["content-disposition"].startswith("attachment;")
    assert response.headers["content-security-policy"].startswith("sandbox")


def test_markdown_as_models_write_it():
    html = render_markdown(
        "See main.py and https://example.com/a.\n\n- [x] done\n\n| a |\n|--:|\n| 1 |\n\n```py\nimport os\n```"
    )
    assert html.count("href=") == 1
    assert 'type="checkbox"' in html
    assert '<td class="align-right">1</td>' in html
    assert '<span class="k">import</span> os' in html


def test_script_stays_text_in_exports_reviews_and_snippets(writer, tmp_path):
    writer.session(title=HOSTILE, directory=f"/{HOSTILE}")
    prompt = writer.say("ses_a", HOSTILE, "user")
    writer.say(
        "ses_a", HOSTILE, tools=[("write", {"path": HOSTILE, "content": HOSTILE}, HOSTILE), (HOSTILE, {}, "alert")]
    )
    with Server(tmp_path, "--db", writer.path) as server:
        http, artifact = server.http, {"kind": "<b onclick=x>", "value": HOSTILE, "label": HOSTILE}
        report = {"title": HOSTILE, "status": "success", "summary": HOSTILE, "artifacts": [artifact]}
        report_id = http.post("/api/sessions/ses_a/reports", json=report).json()["reportId"]
        eventually(lambda: len(http.get("/api/search?q=alert").json()["hits"]) == 4)
        paths = [f"/ui/s/ses_a/inspector/{tab}" for tab in ("prompts", "changes", "agents")]
        paths += [
            f"/ui/s/ses_a/m/{prompt}/changes",
            f"/ui/reports/{report_id}",
            "/api/sessions/ses_a/export?format=html",
        ]
        fragments = [http.get(path).text for path in (*paths, f"/ui/s/ses_a/edits?path={quote(HOSTILE)}")]
        fragments += [http.get(path).json()["html"] for path in ("/ui/search?q=alert", f"/ui/s/ses_a/m/{prompt}/undo")]
    for html in fragments:
        assert "&lt;" in html
        assert_inert(html)


PATHOLOGICAL = {
    "brackets": "[" * 90_000 + "](" * 50_000,
    "emphasis": "*a _b " * 30_000,
    "quotations": "> " * 90_000 + "end",
    "table": "|a" * 30_000 + "\n" + "|-" * 30_000 + "\n" + "|\n" * 30_000,
    "lexer": "```js\n" + ("/" + "[(\\" * 160 + "\n") * 80 + "```",
    "links": "http://a" * 2400,
}


@pytest.mark.parametrize("text", PATHOLOGICAL.values(), ids=PATHOLOGICAL)
def test_pathological_text_is_plain_once_its_time_is_up(text, monkeypatch):
    assert len(text) / 2 < len(render_afresh(text)) < 100 * len(text)
    ticks = itertools.count()
    monkeypatch.setattr(budget.time, "thread_time", lambda: next(ticks) * 10)
    html = render_afresh(f"{text}\n\n" + "*more* text\n\n" * 20)
    assert html.startswith('<p class="plain"')
    assert next(ticks) < 5
