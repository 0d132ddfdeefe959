"""Transcripts that grow, are damaged, or change while they are open."""

import json
import random
from contextlib import closing
from datetime import UTC, datetime

import genai_prices
import pytest

from tests.sources.test_recorded import messages, notices, prompts, tools
from tests.support.waiting import eventually
from threadrail.domain.errors import Refusal
from threadrail.sources.claude.history import ClaudeHistory
from threadrail.sources.transcripts.prices import Prices, Tariff, Units

SESSION = "claude-one"


def line(key, content, role="user", **message):
    record = {"type": role, "uuid": key, "cwd": "/work", "timestamp": datetime.now(UTC).isoformat()}
    return json.dumps(record | {"message": {"role": role, "content": content} | message}).encode() + b"\n"


def call(output):
    use = {"type": "tool_use", "id": "call", "name": "Bash", "input": {"command": "ls"}}
    return line("use", [use], "assistant") + line(
        "result", [{"tool_use_id": "call", "type": "tool_result", "content": output}]
    )


@pytest.fixture
def path(tmp_path):
    (tmp_path / "projects" / "work").mkdir(parents=True)
    return tmp_path / "projects" / "work" / "one.jsonl"


@pytest.fixture
def history(tmp_path):
    with closing(ClaudeHistory(tmp_path, tmp_path / "cache")) as opened:
        yield opened


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: whole + line("c", "half")[:70],
        lambda whole: whole + bytes(5000),
        lambda whole: whole.replace(b"\n", b"\n\0\0", 1),
        lambda whole: b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n"),
        lambda whole: whole.rstrip(),
        lambda whole: whole + whole + b'{"type":"new"}\n[]\n\n',
    ],
)
def test_damage_leaves_the_rest_readable(path, history, damage):
    path.write_bytes(damage(line("a", "cut \ud83d") + line("b", "two\u2028lines")))
    assert [message.text for message in messages(history, SESSION)] == ["cut \ufffd", "two\u2028lines"]


def test_what_cannot_be_read_is_named(path, history):
    path.write_bytes(line("a", "one") + line("b", "cut")[:20] + b"\n" + line("c", "two"))
    path.with_name("noise.jsonl").write_bytes(b"\xff\xfe noise\n")
    assert notices(messages(history, SESSION)) == ["unknown"]
    assert history.problems() == [f"{path.with_name('noise.jsonl')} cannot be read: it is damaged."]


def test_injected_text_is_no_prompt(path, history):
    texts = [
        "<ide_opened_file>a.py</ide_opened_file>Mend <b>it</b>",
        "<system-reminder>Be brief</system-reminder>",
        "<bash-input>ls</bash-input>",
        "<bash-stdout>a.py</bash-stdout>",
        "<task-notification><summary>Done</summary></task-notification>",
    ]
    path.write_bytes(b"".join(line(str(number), text) for number, text in enumerate(texts)))
    found = messages(history, SESSION)
    assert (prompts(found), [(tool.target, tool.output) for tool in tools(found)]) == (
        ["Mend <b>it</b>"],
        [("ls", "a.py")],
    )


def test_an_overlong_line_is_named_and_exported(path, history):
    path.write_bytes(line("a", "one") + call("x" * (17 << 20)) + line("b", "y" * (17 << 20)) + line("c", "two"))
    found = messages(history, SESSION)
    assert (prompts(found), notices(found)) == (["one", "two"], ["oversized"])
    assert "17 MiB" in tools(found)[0].output
    assert b"".join(history.export(history.find(SESSION), [])) == path.read_bytes()


def test_no_side_file_outside_the_folder_is_read(path, history, tmp_path):
    (tmp_path / "secret").write_text("private")
    link = path.parent / "one" / "tool-results" / "link"
    link.parent.mkdir(parents=True)
    link.symlink_to(tmp_path / "secret")
    for named in (link, tmp_path / "secret"):
        path.write_bytes(line("a", "one") + call(f"<persisted-output>\nSaved to: {named}\n\nPreview"))
        assert tools(messages(history, SESSION))[0].output.endswith("Preview")


def test_a_file_is_followed_as_it_grows_shrinks_moves_and_goes(path, history):
    history.follow()
    path.write_bytes(line("a", "one") + line("b", "two")[:50])
    eventually(history.sessions)
    assert history.running() == {SESSION}
    path.write_bytes(line("a", "one") + line("b", "two") + line("c", "Done", "assistant"))
    assert (prompts(messages(history, SESSION)), history.running()) == (["one", "two"], set())
    path.write_bytes(line("d", "other"))
    assert prompts(messages(history, SESSION)) == ["other"]
    moved = path.parent.rename(path.parent.with_name("moved")) / path.name
    assert prompts(messages(history, SESSION)) == ["other"]
    moved.unlink()
    eventually(lambda: not history.sessions())
    with pytest.raises(Refusal, match="no such session"):
        messages(history, SESSION)


def test_a_saved_table_is_resumed(path, history, tmp_path):
    path.write_bytes(b"".join(line(str(number), "x" * 50_000) for number in range(100)))
    earlier = messages(history, SESSION)
    assert list((tmp_path / "cache").glob("*.table"))
    with path.open("ab") as file:
        file.write(line("last", "more"))
    with closing(ClaudeHistory(tmp_path, tmp_path / "cache")) as again:
        *same, last = messages(again, SESSION)
    assert (same, last.text) == (earlier, "more")


def test_estimates_equal_those_of_the_price_library(tmp_path):
    chance, when = random.Random(1), datetime(2026, 9, 1, tzinfo=UTC)
    with closing(Prices(tmp_path / "prices")) as prices:
        for provider, model in [("anthropic", "claude-sonnet-4-5-20250929"), ("openai", "gpt-5-codex")] * 20:
            fresh, read, written, output = (chance.randrange(120_000) for _ in range(4))
            used = genai_prices.Usage(
                input_tokens=fresh + read + written,
                cache_read_tokens=read,
                cache_write_tokens=written,
                output_tokens=output,
            )
            theirs = genai_prices.calc_price(used, model, provider_id=provider, genai_request_timestamp=when)
            ours = prices.estimate(
                Tariff(provider, model), when.timestamp() * 1000, Units(fresh, read, written, 0, output)
            )
            assert ours == pytest.approx(float(theirs.total_price))
        assert prices.estimate(Tariff("openai", "home-made"), 0, Units(1, 0, 0, 0, 1)) is None
