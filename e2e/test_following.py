"""The page follows the database, and remembers outlines."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from e2e.reader import LONG, nth
from tests.support.databases import Writer
from tests.support.server import Server

STORED = """() => new Promise(done => { indexedDB.open('threadrail-outlines').onsuccess = ({target}) => {
    target.result.transaction('items').objectStore('items').getAll().onsuccess = all =>
      done(all.target.result.map(bytes => new TextDecoder().decode(bytes))) } })"""


def test_edits_deletions_undo_and_new_sessions_arrive(reader, demo):
    reader.page.locator("summary", has_text="git log --oneline").click()
    reader.requests.clear()
    demo.rewrite(nth(1498), "Rewritten")
    expect(reader.message(nth(1498))).to_contain_text("Rewritten")
    expect(reader.message(nth(1497)).locator("details[open] .body")).to_have_count(1)
    assert [bool(request["cursor"]) for request in reader.settled().asked("/ui/outline")] == [True]
    demo.delete(nth(3))
    reader.with_rail(1499)
    demo.stage_undo(LONG, nth(1000))
    expect(reader.with_rail(999).message(nth(999))).to_be_in_viewport()
    demo.stage_undo(LONG, None)
    expect(reader.with_rail(1499).message(nth(1499))).to_be_in_viewport()
    demo.update(LONG, title="Renamed")
    expect(reader.page).to_have_title("Renamed · Threadrail")
    demo.session("ses_new", title="Brand new")
    expect(reader.page.locator("[data-session-id=ses_new]")).to_contain_text("Brand new")
    demo.remove_session(LONG)
    expect(reader.notice).to_contain_text("no such session")


def test_a_prompt_that_is_read_before_its_words_becomes_a_prompt(visit, tmp_path):
    with closing(Writer.empty(tmp_path / "old.db", 1)) as writer, Server(tmp_path, "--db", writer.path) as server:
        writer.session(messages=2)
        writer.say("ses_a", "Late words", role="user", message_id="msg_late")
        writer.db.execute("update part set message_id = 'msg_elsewhere' where message_id = 'msg_late'")
        reader = visit(server, "/s/ses_a")
        writer.db.execute("update part set message_id = 'msg_late' where message_id = 'msg_elsewhere'")
        writer.touch("ses_a")
        expect(reader.page.locator(".message.user .prose").last).to_have_text("Late words")


def test_the_end_is_still_followed_when_one_form_takes_the_place_of_another(reader):
    resize = "heights => heights.forEach(height => { panel.style.height = height; panel.offsetHeight })"
    for heights in (["100px"], ["0", "200px"]):
        reader.page.evaluate(resize, heights)
        reader.settled()
    expect(reader.page.locator("#to-latest")).to_be_hidden()
    expect(reader.message(nth(1499))).to_be_in_viewport()


@pytest.mark.slow
def test_ten_tabs_stay_live(visit, server, demo):
    tabs = [visit(server, "/s/ses_demo_1")]
    tabs += [visit(server, "/s/ses_demo_1", context=tabs[0].page.context) for _ in range(9)]
    demo.say("ses_demo_1", "For all ten", message_id="msg_all")
    for tab in tabs:
        expect(tab.message("msg_all")).to_be_attached()


def test_after_a_lost_connection_it_reads_again(reader, server, demo):
    server.stop(kill=True)
    expect(reader.page.locator("#offline")).to_be_visible()
    demo.delete(nth(3), nth(4))
    demo.say(LONG, "While away", message_id="msg_away")
    server.start()
    expect(reader.with_rail(1499).message("msg_away")).to_be_in_viewport()
    expect(reader.page.locator("#offline")).to_be_hidden()


def test_a_failed_outline_keeps_the_rail_and_offers_a_retry(reader, demo):
    reader.page.route("**/ui/outline", lambda route: route.abort())
    demo.say(LONG, "New", message_id="msg_new")
    retry = reader.page.get_by_role("button", name="Read the rail again")
    expect(retry).to_be_visible()
    expect(reader.message("msg_new")).to_be_visible()
    expect(reader.rail).to_have_attribute("data-total", "1500")
    reader.page.unroute("**/ui/outline")
    retry.click()
    reader.with_rail(1501)
    expect(retry).to_be_hidden()


def test_an_outline_is_restored_at_once_and_then_revalidated(reader, demo):
    stored = reader.until(lambda: reader.page.evaluate(STORED))
    assert len(stored) == 4
    assert "one cent" not in "".join(stored)
    demo.delete(nth(3))
    held = reader.hold("**/ui/outline")
    reader.reload().with_rail(1500)
    reader.page.unroute("**/ui/outline")
    reader.with_rail(1499)
    assert len(held[-1].request.post_data_json["known"]) == 3

    reader.page.keyboard.press(",")
    reader.page.get_by_label("Remember rails").uncheck()
    reader.until(lambda: reader.page.evaluate(STORED) == [])
    reader.requests.clear()
    assert reader.reload().with_rail().asked("/ui/outline")[0]["known"] == []


def test_everything_else_works_with_storage_denied(visit, server):
    deny = """for (const name of ['localStorage', 'indexedDB'])
        Object.defineProperty(window, name, {get() { throw new DOMException('Denied', 'SecurityError') }})"""
    reader = visit(server, f"/s/{LONG}", before=lambda r: r.page.add_init_script(deny)).with_rail(1500)
    target = reader.browse_rail(0.5)
    reader.marker(target).click()
    reader.expect_at(target)
    reader.page.keyboard.press("t")
    expect(reader.page.locator("[data-mark=t]")).to_have_count(0)
