"""What is sent, and to whom, is what the screen showed when the user acted."""

import pytest
from playwright.sync_api import expect

from tests.support.opencode import QUESTION, script
from tests.support.repositories import repository


def last_prompt(bench):
    return str([each for each in bench.model.requests[-1]["messages"] if each["role"] == "user"])


@pytest.mark.slow_on_1x
def test_a_dialog_does_not_outlive_its_session(chat, bench):
    page, first, second = chat.page, chat.session_id, bench.finished(title="A rare title")
    lists = chat.hold("**/ui/sessions")
    page.get_by_label("Filter sessions by title").fill("rare title")
    page.keyboard.press("Enter")
    chat.until(lambda: lists)
    page.unroute("**/ui/sessions")
    chat.until(lambda: chat.session_id == second)
    expect(page.locator("#model")).to_be_visible()
    chat.command("delete the session")
    expect(page.locator("#ask")).to_contain_text("“A rare title” will be gone for good")
    page.go_back()
    expect(page.locator("#ask")).to_be_hidden()
    chat.until(lambda: chat.session_id == first)
    expect(page.locator("#model")).to_be_visible()
    chat.press("F2")
    page.locator("#ask input").fill("x" * 600)
    page.keyboard.press("Enter")
    expect(page.locator("#ask")).to_contain_text("The title is over the limit of 500 characters.")
    assert {first, second} <= {session["id"] for session in bench.sessions()}


@pytest.mark.slow_on_1x
def test_a_second_try_goes_with_the_folder_and_choices_that_then_show(visit, bench, tmp_path):
    other = repository(tmp_path / "other", {"README.md": "The other readme\n"})
    broken = lambda reader: reader.page.route("**/api/models", lambda route: route.fulfill(status=500))  # noqa: E731
    reader = visit(bench.server, before=broken)
    page = reader.page
    expect(page.locator("#composer-problem")).to_contain_text("The models could not be read")
    page.unroute("**/api/models")
    reader.button("Retry", page.locator("#composer-problem")).click()
    expect(page.locator("#model")).to_be_visible()
    page.locator("#folder").fill(str(bench.home.project))
    reader.composer.click()
    page.keyboard.type("See @READ")
    page.get_by_role("option", name="README.md").click()
    page.route("**/api/conversations", lambda route: route.abort())
    page.keyboard.press("Enter")
    expect(reader.notice).to_contain_text("does not answer")
    page.unroute("**/api/conversations")
    page.locator("#folder").fill(str(other))
    page.locator("#folder").blur()
    page.locator("#agent").select_option("plan")
    reader.button("Send").click()
    reader.expect_idle("Noted.")
    assert "The other readme" in last_prompt(bench)
    assert bench.get(f"/ui/s/{reader.session_id}/panel")["choices"]["agent"] == "plan"

    page.locator("#model").select_option("demo/scripted-mini")
    expect(reader.reload().page.locator("#model")).to_have_value("demo/scripted-mini")
    reader.from_menu_of(page.locator(".message.user"), "Edit the prompt and resend")
    reader.button("Undo and edit").click()
    expect(reader.composer).to_have_value("See @README.md ")
    (other / "README.md").write_text("Since rewritten\n")
    page.keyboard.press("Enter")
    reader.until(lambda: "Since rewritten" in last_prompt(bench))
    assert bench.model.requests[-1]["model"] == "scripted-mini"


@pytest.mark.slow_on_1x
def test_typing_on_after_enter_repeats_nothing(visit, bench):
    reader = visit(bench.server)
    page = reader.page
    page.locator("#folder").fill(str(bench.home.project))
    reader.composer.click()
    expect(page.locator("#model")).to_be_visible()
    starts = reader.hold("**/api/conversations")
    page.keyboard.type("First message\nand second\nand a third")
    reader.until(lambda: starts)[0].continue_()
    expect(page.locator(".message.user .prose")).to_have_text(["First message", "and second"])
    expect(reader.composer).to_have_value("and a third")
    assert len(starts) == 1


@pytest.mark.slow_on_1x
def test_files_are_waited_for_and_none_is_dropped_silently(chat, bench, tmp_path):
    page = chat.page
    (tmp_path / "latin.csv").write_bytes("café".encode("latin-1"))
    page.locator("#file-picker").set_input_files(tmp_path / "latin.csv")
    expect(chat.notice).to_contain_text("“latin.csv” would not reach the model")
    expect(page.locator("#model")).to_be_visible()
    paste = """field => {
      const data = new DataTransfer(), read = File.prototype.arrayBuffer;
      File.prototype.arrayBuffer = function () { return new Promise(go => window.finish = () => go(read.call(this))) };
      data.setData('text/plain', 'Copied');
      data.items.add(new File(['Slow content'], 'slow.txt'));
      return field.dispatchEvent(new ClipboardEvent('paste', {clipboardData: data, cancelable: true}));
    }"""
    assert chat.composer.evaluate(paste), "the browser was kept from pasting the text"
    chat.composer.fill("With the file")
    chat.composer.press("Enter")
    page.evaluate("finish()")
    chat.until(lambda: "Slow content" in last_prompt(bench))
    expect(page.locator("#attachments .chip")).to_have_count(0)


@pytest.mark.slow_on_1x
def test_a_form_sends_the_latest_answer_and_each_click_counts_once(chat, bench):
    page, form = chat.page, chat.page.locator("#inline-requests .request")
    removals = [bench.home.shell(f"rm -f {name}") for name in "ab"]
    chat.send(
        script({"tools": [["question", {"questions": [QUESTION]}]]}, {"tools": removals[:1]}, {"tools": removals[1:]})
    )
    chat.button("Answer", form).click()
    expect(form).to_contain_text("“Which colour?” needs an answer.")
    form.get_by_label("Your own answer").fill("Green")
    form.get_by_label("Blue").check()
    chat.button("Answer", form).click()
    expect(form).to_contain_text("rm -f a")
    expect(chat.transcript.locator(".result", has_text="Blue")).to_be_visible()
    chat.button("Allow once", form).dblclick()
    expect(form).to_contain_text("rm -f b")
    chat.button("Reject", form).click()
    expect(chat.transcript.locator(".card.rejected")).to_contain_text("rm -f b")
    expect(page.locator("#notice")).to_be_hidden()


@pytest.mark.slow_on_1x
def test_retry_commands_and_making_an_undo_final(chat, bench):
    page = chat.page
    chat.send(script({"http_error": 400}))
    page.locator("#model").select_option("demo/scripted-mini")
    chat.button("Retry", page.locator("#panel")).click()
    expect(page.locator("#panel")).to_be_empty()
    chat.until(lambda: bench.model.requests[-1]["model"] == "scripted-mini")
    chat.expect_idle("Noted.")
    chat.send("!echo live $((6 * 7)); sleep 60")
    expect(chat.transcript).to_contain_text("live 42")
    chat.button("Stop").click()
    expect(chat.transcript.locator(".card.stopped")).to_have_attribute("open", "")
    chat.from_menu_of(chat.transcript.locator(".message", has=page.locator(".card.stopped")), "Undo to here")
    chat.button("Undo").click()
    expect(page.locator("#panel")).to_contain_text("undone")
    chat.composer.fill("Something else")
    chat.composer.press("Enter")
    expect(page.locator("#ask")).to_contain_text("Make the undo final?")
    chat.button("Cancel").click()
    expect(chat.button("Redo")).to_be_visible()
    chat.composer.press("Enter")
    chat.button("Send", page.locator("#ask")).click()
    chat.until(lambda: "Something else" in last_prompt(bench))
    assert "live" not in str(bench.model.requests[-1]["messages"][1:])
