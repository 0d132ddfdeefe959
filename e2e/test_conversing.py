"""Prompting real OpenCode from the page."""

import base64
import json

import pytest
from playwright.sync_api import expect

from tests.support.opencode import QUESTION, SLOW, OpenCode, script, tool
from threadrail.demo.highlights import latency_chart

PARAGRAPHS = {"text": "A paragraph of an answer.\n\n", "repeat": 3000, "delay": 0.01}


def test_a_whole_conversation_beside_another_process(visit, bench):
    with OpenCode(bench.home) as other:
        elsewhere = other.create("Run elsewhere")
        other.send(elsewhere, script(SLOW))
        reader = visit(bench.server)
        page = reader.page
        page.get_by_label("Folder to work in").fill(str(bench.home.project)[:-3])
        page.get_by_role("option", name=str(bench.home.project), exact=True).click()
        asking = {"tools": [bench.home.shell("rm -f junk")]}, {"tools": [["question", {"questions": [QUESTION]}]]}
        reader.send(script(*asking, SLOW))

        expect(page.locator("#inline-requests")).to_contain_text("rm -f junk")
        assert page.title().startswith("(1) ")
        expect(page.locator(f"[data-session-id={reader.session_id}] .dot.waiting")).to_be_visible()
        reader.button("Allow once").click()
        expect(page.locator("#inline-requests")).to_contain_text("Which colour?")
        reader.press("i")
        page.locator("#inbox").get_by_label("Blue").check()
        reader.button("Answer", page.locator("#inbox")).click()
        page.keyboard.press("Escape")

        expect(page.locator(".prose[data-stream]")).to_contain_text("word " * 20)
        reader.button("Stop").click()
        reader.button("Continue").click()
        reader.expect_idle("Noted.")
        reader.send(script({"text": "Followed up"}))
        reader.expect_idle("Followed up")
        assert bench.messages(reader.session_id, '[["Blue"]]')

        page.locator(f"[data-session-id={elsewhere}]").click()
        expect(page.locator("#composer-problem")).to_contain_text("Another OpenCode process")
        expect(reader.button("Send")).to_be_disabled()
        other.process.kill()


def test_a_stream_is_followed_but_leaves_a_reader_alone(chat, visit, bench):
    page = chat.page
    chat.send(script({"text": "The opening.\n\n" + PARAGRAPHS["text"] * 1500, "delay": 0.01}))
    expect(page.locator(".prose[data-stream] p").nth(50)).to_be_attached()
    expect(page.locator(".prose[data-stream] p").last).to_be_in_viewport()
    late = visit(bench.server, f"/s/{chat.session_id}")
    expect(late.page.locator(".prose[data-stream] p").first).to_have_text("The opening.")
    late.page.close()

    chat.wheel(chat.transcript, -400)
    expect(page.locator("#to-latest")).to_be_visible()
    page.mouse.click(600, 300, click_count=3)
    selected = page.evaluate("getSelection().toString()")
    assert "paragraph" in selected
    with chat.text_held_still():
        count = page.locator(".prose[data-stream] p").count()
        expect(page.locator(".prose[data-stream] p").nth(count + 20)).to_be_attached()
        bench.post(f"/api/sessions/{chat.session_id}/stop")
        bench.wait(chat.session_id)
        bench.follow_up(chat.session_id, "From a script")
        expect(page.locator("#to-latest")).to_contain_text("new")
    assert page.evaluate("getSelection().toString()") == selected


@pytest.mark.slow_on_1x
def test_reasoning_and_a_commands_output_stream(chat, bench):
    gate = bench.home.project / "gate"
    command = f"echo early output; until [ -e {gate} ]; do sleep 0.1; done"
    chat.send(script({"reasoning": "Pondering. " * 40, "delay": 0.05, "tools": [bench.home.shell(command)]}))
    expect(chat.page.locator("div.ticker")).to_contain_text("Pondering.")
    expect(chat.page.locator("pre.ticker")).to_have_text("early output")
    chat.composer.fill("Waits its turn")
    chat.button("Queue" if bench.major == 2 else "Steer").click()
    expect(chat.page.locator("#panel" if bench.major == 2 else "#messages")).to_contain_text("Waits its turn")
    gate.touch()
    chat.expect_idle("Noted.")
    chat.until(lambda: bench.model.turns("Waits its turn"))
    expect(chat.page.locator("#panel")).to_be_empty()


@pytest.mark.slow_on_1x
def test_a_draft_survives_and_its_intent_is_sent_once(chat, bench):
    page, session_id = chat.page, chat.session_id
    expect(page.locator("#model")).to_be_visible()
    chat.composer.fill("Only once")
    chat.button("New conversation").click()
    expect(chat.composer).to_have_value("")
    page.go_back()
    expect(chat.composer).to_have_value("Only once")
    expect(page.locator("#model")).to_be_visible()  # both tries must name the model, or they are different requests

    page.route("**/prompts", lambda route: (route.fetch(), route.abort()))
    chat.composer.press("Enter")
    expect(chat.notice).to_contain_text("does not answer")
    page.unroute("**/prompts")
    chat.reload().expect_idle("Noted.")
    expect(chat.composer).to_have_value("Only once")
    expect(page.locator("#model")).to_be_visible()
    held = chat.hold("**/prompts")
    chat.composer.press("Enter")
    chat.until(lambda: held)
    chat.composer.fill("Typed meanwhile")
    held[0].continue_()
    expect(chat.button("Send")).to_be_enabled()
    expect(chat.composer).to_have_value("Typed meanwhile")
    assert len({request["messageID"] for request in chat.asked(f"/api/sessions/{session_id}/prompts")}) == 1
    assert len(bench.messages(session_id, "Only once")) == 1


@pytest.mark.slow_on_1x
def test_enter_does_not_send_with_shift_or_while_composing(chat):
    page = chat.page
    chat.composer.press_sequentially("one")
    chat.composer.press("Shift+Enter")
    devtools = page.context.new_cdp_session(page)
    devtools.send("Input.imeSetComposition", {"text": "にほん", "selectionStart": 3, "selectionEnd": 3})
    devtools.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    devtools.send("Input.insertText", {"text": "日本"})
    devtools.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    expect(chat.composer).to_have_value("one\n日本")
    chat.composer.press("Enter")
    expect(page.locator(".message.user .prose").last).to_have_text("one 日本")
    assert len(chat.asked(f"/api/sessions/{chat.session_id}/prompts")) == 1


@pytest.mark.slow_on_1x
def test_pasted_and_dropped_files_survive_a_reload(chat, bench, tmp_path):
    page = chat.page
    page.evaluate(
        "png => navigator.clipboard.write([new ClipboardItem({'image/png': new Blob([Uint8Array.fromBase64(png)], {type: 'image/png'})})])",
        base64.b64encode(latency_chart()).decode(),
    )
    chat.composer.press("Control+v")
    (tmp_path / "notes.txt").write_text("dropped words")
    dragged = {
        "x": 600,
        "y": 300,
        "data": {"items": [], "files": [str(tmp_path / "notes.txt")], "dragOperationsMask": 1},
    }
    devtools = page.context.new_cdp_session(page)
    for stage in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", dragged | {"type": stage})
    expect(page.locator("#attachments .chip")).to_have_count(2)
    chat.reload().send("With two files")
    expect(page.locator(".message.user img")).to_be_visible()
    sent = json.dumps(chat.until(lambda: bench.model.turns("With two files"))[0])
    assert ("image_url" in sent, "dropped words" in sent) == (True, True)


def test_completion_commands_recall_and_choices(chat, bench):
    page = chat.page
    expect(page.locator("#context")).to_have_text("1%")
    page.get_by_label("Model").select_option("demo/scripted-mini")
    chat.composer.press_sequentially("Look at @READ")
    expect(page.get_by_role("option", name="@README.md")).to_be_visible()
    chat.composer.press("Enter")
    chat.composer.press("Enter")
    turn = chat.until(lambda: bench.model.turns("Look at @README.md"))[0]
    assert (turn["model"], "hello" in json.dumps(turn["messages"][-1])) == ("scripted-mini", True)
    bench.wait(chat.session_id)

    chat.send("/greet the team")
    chat.until(lambda: bench.model.turns("Greet the team warmly"))
    bench.wait(chat.session_id)
    chat.send("!echo from-the-$((6*7))")
    page.locator(".card summary", has_text="Ran echo from-the-").click()
    expect(chat.transcript).to_contain_text("from-the-42")

    chat.composer.press("ArrowUp")
    expect(chat.composer).to_have_value("Greet the team warmly")
    chat.composer.press("ArrowUp")
    expect(chat.composer).to_have_value("Look at @README.md ")
    chat.composer.fill("")
    chat.press("Home")
    expect(page.get_by_label("Model", exact=True)).to_have_value("demo/scripted-mini")


@pytest.mark.slow_on_1x
def test_delegation_shows_as_a_tree_and_a_card(chat, bench):
    page = chat.page
    report = tool("post_report", title="Findings", status="success", summary="Filler. " * 300 + "\n\n**The end**")
    worker = script({"tools": [bench.home.shell("rm -f junk")]}, {"tools": [report]})
    children = (
        tool("spawn_session", prompt=worker, title="Worker"),
        tool("spawn_session", prompt=script(SLOW), title="Slow"),
    )
    chat.send(script({"tools": children}))
    chat.press("a")
    expect(page.locator("[data-agent]", has_text="Worker")).to_contain_text("Waiting for you")
    expect(page.locator("[data-agent]", has_text="Slow")).to_contain_text("Running")
    chat.button("Allow once").click()
    page.locator(".card.report summary").click()
    expect(page.locator(".card.report strong")).to_have_text("The end")
    expect(page.locator("[data-agent]", has_text="Worker")).to_contain_text("$0.02")
    chat.button("Findings", page.locator("#inspector")).click()
    expect(page.locator("#viewer strong")).to_have_text("The end")
    page.keyboard.press("Escape")
    chat.button("Stop").click()
    chat.button("Stop all").click()
    expect(page.locator("[data-agent]", has_text="Slow")).to_contain_text("The session was stopped")
    page.get_by_role("link", name="Open the child’s session").first.click()
    expect(page.locator("#session-head h1")).to_have_text("Worker")
