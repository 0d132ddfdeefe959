"""The reader's place, the focus, and the rail's labels."""

import re

import pytest
from playwright.sync_api import expect

from e2e.reader import nth

TOP_OF = """words => {
  const walker = document.createTreeWalker(document.getElementById('messages'), NodeFilter.SHOW_TEXT), range = new Range();
  while (walker.nextNode() && !walker.currentNode.data.includes(words));
  const at = walker.currentNode.data.indexOf(words);
  range.setStart(walker.currentNode, at); range.setEnd(walker.currentNode, at + 1);
  return range.getBoundingClientRect().top - document.querySelector('.transcript').getBoundingClientRect().top;
}"""


def test_a_place_inside_an_open_card_survives_a_reload_and_back(visit, server, demo):
    demo.session("ses_a", messages=40)
    output = "\n".join(f"row {number}" for number in range(300))
    key = demo.say(
        "ses_a",
        "",
        reasoning="\n\n".join(f"thought {n}" for n in range(40)),
        tools=[("shell", {"command": "ls"}, output)],
    )
    for number in range(60):
        demo.say("ses_a", f"Later {number}")
    reader = visit(server, f"/s/ses_a/m/{key}").with_rail()
    for summary in reversed(reader.message(key).locator("summary").all()):
        summary.click()
    expect(reader.message(key).locator(".body")).to_have_count(2)
    reader.settled().wheel(reader.transcript, 1250)
    box = reader.settled().message(key).locator("pre").last
    reader.wheel(box, 1000)
    reader.until(lambda: box.evaluate("pre => pre.scrollTop") == 1000)
    before = [reader.settled().page.evaluate(TOP_OF, words) for words in ("thought 39", "row 60")]
    assert all(0 < top < 650 for top in before)

    def is_back():
        expect(reader.message(key).locator(".body")).to_have_count(2)
        return [reader.page.evaluate(TOP_OF, words) for words in ("thought 39", "row 60")] == pytest.approx(
            before, abs=1
        )

    reader.reload()
    reader.until(is_back)
    reader.page.locator("[data-session-id=ses_demo_2]").click()
    expect(reader.transcript).to_contain_text("GET /orders")
    reader.page.go_back()
    reader.until(is_back)


def test_a_line_stays_put_when_the_width_changes(visit, server, demo):
    demo.session("ses_a", messages=3)
    key = demo.say("ses_a", "\n\n".join(" ".join(f"p{p}w{w}." for w in range(120)) for p in range(60)))
    reader = visit(server, f"/s/ses_a/m/{key}").with_rail()
    page = reader.page
    reader.wheel(reader.transcript, page.evaluate(TOP_OF, "p29w80.") - 2)
    reader.settled()
    words = next(word for w in range(120) if page.evaluate(TOP_OF, word := f"p29w{w}.") > -5)
    before = page.evaluate(TOP_OF, words)
    reader.press("o")
    for width, height in ((1280, 800), (390, 800), (800, 390), (640, 400), (1280, 800)):
        page.set_viewport_size({"width": width, "height": height})
        assert reader.settled().page.evaluate(TOP_OF, words) == pytest.approx(before, abs=1)


def test_the_keys_go_where_the_eye_goes(reader):
    page, keys = reader.page, reader.page.keyboard
    expect(reader.transcript).to_be_focused()
    page.locator("[data-session-id=ses_demo_2]").click()
    expect(reader.transcript).to_be_focused()
    keys.press("s")
    keys.type("harden")
    keys.press("Enter")
    expect(reader.transcript).to_be_focused()
    target = reader.with_rail(1500).browse_rail(0.5)
    reader.marker(target).click()
    reader.expect_at(target)
    keys.press("PageDown")
    reader.until(lambda: reader.top()[0] > target)

    top, stops = reader.settled().top(), 0
    while not reader.composer.evaluate("field => field === document.activeElement"):
        keys.press("Tab")
        stops += 1
        assert stops < 40
    assert reader.settled().top() == top
    keys.press("Escape")
    keys.press("Tab")
    expect(reader.transcript.locator(":focus")).to_be_in_viewport()
    keys.press("Escape")
    expect(reader.transcript).to_be_focused()
    keys.press("Home")
    reader.expect_at(nth(0))

    page.locator(".turn-end button").first.press("Enter")
    expect(page.locator("#viewer .diff")).to_be_visible()
    keys.press("d")
    expect(reader.button("Side by side")).to_have_attribute("aria-pressed", "true")
    keys.press("Escape")
    expect(page.locator(".turn-end button").first).to_be_focused()


def test_the_list_is_one_stop_with_arrows_and_shows_the_open_session(visit, server, demo):
    with demo.db:
        for number in range(300):
            demo.session(f"ses_n{number}", title=f"Task {number}", time_updated=9000 - number)
    reader = visit(server, "/s/ses_n200")
    page, keys = reader.page, reader.page.keyboard
    expect(page.locator("[data-session-id=ses_n200]")).to_be_in_viewport()
    keys.press("s")
    for key, focused in (("Tab", "ses_n200"), ("ArrowDown", "ses_n201"), ("End", "ses_n299"), ("ArrowUp", "ses_n298")):
        keys.press(key)
        expect(page.locator(f"[data-session-id={focused}]")).to_be_focused()
    keys.press("Tab")
    expect(reader.button("Usage of all sessions")).to_be_focused()
    keys.press("Shift+Tab")
    keys.press("Home")
    header = page.locator("[data-project]")
    for is_open in ("false", "true"):
        expect(header).to_be_focused()
        keys.press("Enter")
        expect(header).to_have_attribute("aria-expanded", is_open)
    keys.press("Shift+Tab")
    expect(page.locator("#session-filter")).to_be_focused()


def test_back_from_the_first_message_returns_to_the_latest(reader):
    reader.button("Latest message").click()
    reader.button("First message").click()
    reader.expect_at(nth(0))
    reader.page.go_back()
    expect(reader.message(nth(1499))).to_be_in_viewport()


def test_the_prompts_tab_shows_the_current_turn_each_time_it_opens(reader):
    for key in ("o", "o", "o", "Home", "f", "o", "End"):
        reader.press(key)
        if reader.settled().page.locator("[data-tab=prompts][aria-pressed=true]").is_visible():
            expect(reader.page.locator("#inspector .current")).to_be_in_viewport()


def test_the_rail_has_words_and_dates_where_there_is_room_and_goes_where_all_fits(visit, server, demo):
    demo.session("ses_a")
    midnight_in_tokyo = 1_790_002_800_000  # 22 September 2026
    for number in range(40):
        time = midnight_in_tokyo + (number - 30) * 60_000
        demo.say("ses_a", f"Words of {number}", "assistant" if number % 2 else "user", time=time)
    reader = visit(server, "/s/ses_a", viewport={"width": 1440, "height": 800}, timezone_id="Asia/Tokyo").with_rail()
    page = reader.page
    expect(reader.marker("msg_a_30")).to_have_text("Words of 3022 Sep")
    expect(reader.marker("msg_a_32")).to_have_text("Words of 32")
    expect(reader.message("msg_a_32")).to_contain_text("22 Sep 2026, 00:02")
    expect(page.locator("#minimap .axis")).to_contain_text("22 Sep")
    for day, key, note in (
        ("2026-09-22", "msg_a_30", "is from 22 Sep 2026, 00:00"),
        ("2030-01-01", "msg_a_39", "ends before 1 Jan 2030"),
    ):
        reader.press("g")
        page.locator("#ask input").fill(day)
        page.keyboard.press("Enter")
        expect(reader.notice).to_contain_text(note)
        expect(reader.message(key)).to_have_class(re.compile("landed"))
    reader.command("rail only errors")
    expect(page.locator("#rail-empty")).to_have_text("No errors")
    reader.command("rail everything")
    extent = reader.settled().rail.evaluate("rail => rail.scrollHeight")
    page.set_viewport_size({"width": 1100, "height": 800})
    expect(reader.marker("msg_a_32")).to_have_text("")
    assert reader.rail.evaluate("rail => rail.scrollHeight") == extent

    reader.follow("/s/ses_demo_audit")
    expect(reader.rail).to_be_hidden()
    demo.say("ses_demo_audit", "More\n\n" * 40, message_id="msg_more")
    expect(reader.rail).to_be_visible()
