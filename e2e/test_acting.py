"""Acting on messages and sessions of real OpenCode."""

import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.opencode import script, tool


def prompt(reader, words):
    return reader.page.locator(".message.user", has_text=words)


def test_copy_fork_undo_redo_and_resend(chat, bench):
    page, session_id, made = chat.page, chat.session_id, bench.home.project / "undone.txt"
    chat.send(script({"tools": [bench.home.write(made.name, "a\nb\n")]}, {"text": "**Wrote** it"}, text="Second"))
    chat.expect_idle("Wrote it")
    answer = page.locator(".message.assistant").last
    chat.from_menu_of(answer, "Copy as Markdown")
    chat.until(lambda: chat.clipboard() == "**Wrote** it")
    chat.from_menu_of(answer, "Copy link")
    chat.until(lambda: chat.clipboard().endswith(f"/s/{session_id}/m/{answer.get_attribute('data-message-id')}"))

    chat.from_menu_of(answer, "Undo to here")
    expect(page.locator("#ask li")).to_have_text("undone.txtis removed")
    expect(chat.button("Keep the files")).to_have_count(1)
    chat.button("Undo").click()
    expect(page.locator("#panel")).to_contain_text("undone.txt. Your next prompt makes this final.")
    expect(prompt(chat, "Second")).to_have_count(0)
    assert not made.exists()
    chat.button("Redo").click()
    chat.expect_idle("Wrote it")
    chat.until(made.exists)

    chat.from_menu_of(page.locator(".message.assistant").first, "Fork from here")
    chat.until(lambda: chat.session_id != session_id)
    expect(page.locator(".message.user .prose")).to_have_text(["First prompt"])
    page.go_back()
    chat.from_menu_of(prompt(chat, "First prompt"), "Edit the prompt and resend")
    chat.button("Keep the files").click()
    expect(chat.composer).to_have_value("First prompt")
    page.keyboard.type(", reworded\n")
    expect(page.locator(".message.user .prose")).to_have_text(["First prompt, reworded"])
    assert made.exists()


@pytest.mark.slow_on_1x
def test_rename_pin_compact_archive_and_delete(chat, bench):
    page, session_id = chat.page, chat.session_id
    listed = page.locator(f"[data-session-id={session_id}]")

    def choose(label):
        chat.button("Session menu").click()
        chat.button(label).click()

    expect(page.locator("#model")).to_be_visible()
    choose("Rename")
    page.keyboard.type("A better name\n")
    expect(listed).to_contain_text("A better name")
    choose("Pin")
    expect(listed).to_have_count(2)
    choose("Unpin")
    choose("Copy the terminal command")
    chat.until(lambda: chat.clipboard() == f"cd {bench.home.project} && opencode --session {session_id}")
    with page.expect_download() as download:
        chat.command("export markdown")
    assert "First prompt" in Path(download.value.path()).read_text()
    choose("Compact the context")
    expect(chat.transcript).to_contain_text("Context compacted")
    bench.wait(session_id)
    choose("Archive")
    expect(listed).to_have_count(0)
    choose("Restore")
    expect(listed).to_have_count(1)
    choose("Delete")
    chat.button("Cancel").click()
    choose("Delete")
    chat.button("Delete", page.locator("#ask")).click()
    expect(page.locator("#home")).to_be_visible()
    assert session_id not in [session["id"] for session in bench.sessions()]


@pytest.mark.slow_on_1x
def test_changes_are_stepped_through_and_quoted(chat, bench):
    page, path = chat.page, "path" if bench.major == 2 else "filePath"
    chat.send(script({"tools": [bench.home.write("steps.py", "rate = 1\nkeep = 2\n")]}, {"text": "Made"}))
    chat.expect_idle("Made")
    edit = ["edit", {path: "steps.py", "oldString": "rate = 1", "newString": "rate = 9"}]
    chat.send(script({"tools": [edit]}, {"text": "Changed"}))
    chat.expect_idle("Changed")
    chat.press("f")
    file = page.locator("#inspector .item", has_text="steps.py")
    expect(file).to_contain_text("+3 −1")
    file.click()
    viewer = page.locator("#viewer")
    chat.button("Next edit").click()
    expect(viewer).to_contain_text("Edit 2 of 2")
    chat.button("Side by side").click()
    old, new = viewer.locator("del"), viewer.locator("ins")
    assert (old.text_content(), new.text_content(), old.bounding_box()["y"]) == ("1", "9", new.bounding_box()["y"])
    old.hover()
    page.mouse.down()
    new.hover()
    page.mouse.up()
    chat.button("Quote").click()
    expect(chat.composer).to_have_value("```diff\n-rate = 1\n+rate = 9\n```\n\n")
    chat.transcript.get_by_text("Made", exact=True).dblclick(position={"x": 10, "y": 10})
    chat.button("Quote").click()
    assert chat.composer.input_value().endswith("```\n\n> Made\n\n")
    chat.settled()  # the composer has grown, and the scroll that follows would hide the menu's button
    chat.from_menu_of(page.locator(".message.assistant").last, "Changes in this turn")
    expect(viewer.locator("summary")).to_have_text("steps.py+1 −1")


@pytest.mark.slow_on_1x
def test_a_worktree_is_reviewed_merged_and_discarded_without_loss(chat, bench):
    page, project = chat.page, bench.home.project
    work = script({"tools": [bench.home.write("from-child.txt", "child\n")]}, {"text": "Finished"})
    chat.send(script({"tools": [tool("spawn_session", prompt=work, title="Apart", isolation="worktree")]}))
    page.get_by_role("link", name="Open the subagent’s session").click()
    chat.expect_idle("Finished")
    folder = Path(bench.sessions(q="Apart")[0]["directory"])
    chat.press("f")
    branch = page.locator("#inspector code").text_content()

    def review(choice):
        chat.button("Review").click()
        expect(page.locator("#viewer")).to_contain_text("from-child.txt")
        chat.button(choice).click()

    chat.button("Review").click()
    expect(page.locator("#viewer")).to_contain_text("Merge takes 1 file into main")
    (project / "from-child.txt").write_text("mine, not committed\n")
    chat.button("Merge").click()
    expect(chat.notice).to_contain_text("Nothing was merged. The merge would overwrite from-child.txt")
    assert (project / "from-child.txt").read_text() == "mine, not committed\n"
    (project / "from-child.txt").unlink()
    chat.button("Review").click()
    expect(page.locator("#viewer")).to_be_visible()
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()
    page.go_forward()
    review("Merge")
    expect(chat.notice).to_contain_text("Merged into main. It changed from-child.txt.")
    assert (project / "from-child.txt").read_text() == "child\n"
    (folder / "from-child.txt").write_text("late")
    review("Discard")
    chat.button("Discard", page.locator("#ask")).click()
    expect(chat.button("Review")).to_have_count(0)
    assert not folder.exists()
    assert subprocess.check_output(["git", "show", f"{branch}:from-child.txt"], cwd=project) == b"child\n"
    chat.button("Bin").click()
    chat.button("Restore", page.locator(".bin-entry", has_text="The worktree of “Apart”")).click()
    expect(chat.button("Review")).to_have_count(1)
    assert (folder / "from-child.txt").read_text() == "late"
