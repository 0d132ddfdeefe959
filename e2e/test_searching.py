"""Searching, and seeing the shape of a long session."""

import re
import time

from playwright.sync_api import expect

from e2e.reader import LONG, nth

DEEP = "\n".join(f"line {number} " + ("x" * 300 + " 😀 Zanzibar" if number == 400 else "") for number in range(800))


def test_search_lands_on_a_match_deep_in_a_closed_card(visit, server, demo):
    demo.session("ses_far", title="Far away", messages=300)
    hit = demo.say("ses_far", "Looking", tools=[("shell", {"command": "cat log"}, DEEP)])
    for _ in range(300):
        demo.say("ses_far", "Later")
    reader = visit(server)
    page = reader.page
    page.keyboard.press("Control+k")
    page.keyboard.type("zanzib")
    expect(page.get_by_role("group", name="Far away").locator("mark")).to_have_text("Zanzibar")
    page.keyboard.press("Enter")
    assert reader.until(reader.highlighted) == "Zanzibar"
    assert hit in page.url
    expect(page.locator("#index-progress")).to_be_empty()

    page.keyboard.press("Control+k")
    page.keyboard.type("later ")
    hits = page.locator(".option.hit")
    expect(hits).to_have_count(30)
    expect(hits.first).to_contain_text("Later")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(hits).to_have_count(60)


def test_find_counts_marks_and_steps_through_the_whole_session(reader, demo):
    page, count = reader.page, reader.page.get_by_test_id("find-count")
    for index in (10, 700, 1400):
        demo.rewrite(nth(index), f"A wombat at {index}")
    page.keyboard.press("Control+f")
    page.keyboard.type("wombat")
    for key, number, index in ((None, 3, 1400), ("Enter", 1, 10), ("Enter", 2, 700), ("Shift+Enter", 1, 10)):
        if key:
            page.keyboard.press(key)
        expect(count).to_have_text(f"{number} of 3")
        expect(reader.message(nth(index))).to_be_in_viewport()
        assert reader.until(reader.highlighted) == "wombat"
        expect(reader.marker(nth(index))).to_have_class(re.compile("hit"))
    demo.say(LONG, "One more wombat")
    expect(count).to_have_text("1 of 4")
    page.keyboard.press("Escape")
    expect(page.locator(".marker.hit")).to_have_count(0)
    assert reader.highlighted() is None


def test_the_minimap_the_filters_the_contents_and_a_date(reader, demo):
    page = reader.page
    box = page.locator("#minimap").bounding_box()
    page.mouse.move(box["x"] + 8, box["y"] + box["height"] - 4)
    page.mouse.down()
    page.mouse.move(box["x"] + 8, box["y"] + box["height"] / 2, steps=5)
    expect(reader.marker(nth(750))).to_be_in_viewport()
    page.mouse.up()
    expect(reader.message(nth(752))).to_be_in_viewport()

    for name, marks in (("prompts", {"p"}), ("errors", {"x", "f"}), ("edits", {"e"})):
        reader.command(f"rail only {name}")
        assert marks >= set(page.eval_on_selector_all(".marker", "all => all.map(m => m.dataset.mark)")) > set()

    reader.press("o")
    expect(page.locator("#inspector .current")).to_be_in_viewport()
    following = page.locator("#inspector .current + * + *")
    key = following.get_attribute("data-prompt")
    following.locator("a").click()
    reader.expect_at(key)

    created = demo.db.execute("select time_created from session_message where id = ?", (nth(500),)).get
    day = time.strftime("%Y-%m-%d", time.localtime(created / 1000))
    sql = "select min(id) from session_message where session_id = ? and date(time_created / 1000, 'unixepoch', 'localtime') = ?"
    reader.press("g")
    page.locator("#ask input").fill(day)
    page.keyboard.press("Enter")
    reader.expect_at(demo.db.execute(sql, (LONG, day)).get)
    reader.press("u")
    reader.button("By project").click()
    expect(page.locator("#viewer td").first).to_contain_text("ledgerline")
    assert page.locator("#viewer rect").count() >= 5


def test_a_search_typed_before_python_starts_is_kept(visit, server):
    reader = visit(server)
    held = reader.hold("**/snapshot-*")
    reader.page.goto(f"{server.url}/s/{LONG}", wait_until="commit")
    reader.until(lambda: held)
    reader.page.keyboard.press("Control+k")
    reader.page.keyboard.type("refund")
    held[0].continue_()
    expect(reader.page.locator(".option.hit mark").first).to_contain_text(re.compile("refund", re.IGNORECASE))
    expect(reader.page.get_by_test_id("search")).to_have_value("refund")
