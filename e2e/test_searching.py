"""Searching, and seeing the shape of a long session."""

import random
import re
import time

from playwright.sync_api import expect

from e2e.reader import LONG, nth
from tests.support.server import walk

IS_NEW_MATCH = """() => {
  const [match] = CSS.highlights.get('current-match'), isNew = match !== window.lastMatch;
  return window.lastMatch = match, isNew;
}"""
DEEP = "\n".join(f"line {number} " + ("x" * 300 + " 😀 Zanzibar" if number == 400 else "") for number in range(800))


def test_search_lands_on_a_match_deep_in_a_closed_card(visit, server, demo):
    demo.session("ses_far", title="Far away", messages=300)
    hit = demo.say("ses_far", "Looking", tools=[("shell", {"command": "cat log"}, DEEP)])
    for number in range(300):
        demo.say("ses_far", f"Later {number}")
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


def test_find_visits_each_occurrence_of_any_text_and_opens_its_cards(visit, server, demo):
    demo.session("ses_a", messages=60)
    output = "\n".join(f"{number} {'Quokka == error' if number % 20 == 0 else 'plain'}" for number in range(400))
    demo.say(
        "ses_a", "A **quok**ka, [linked](https://example.com/quokka)", tools=[("shell", {"command": "ls"}, output)]
    )
    edit = {
        "path": "a.py",
        "oldString": f"# quokka\n{'x' * 900} quokka {'x' * 900} 1",
        "newString": f"# quokka\n{'x' * 900} quokka {'x' * 900} 2",
    }
    demo.say("ses_a", "", tools=[("edit", edit, ""), ("read", {"path": "quokka.py"}, "1: QUOKKA\n2: quókka")])
    reader = visit(server, "/s/ses_a/m/msg_a_0").with_rail()
    page, count, seen = reader.page, reader.page.get_by_test_id("find-count"), []
    page.keyboard.press("Control+f")
    page.keyboard.insert_text("quokka")
    for number in range(1, 28):
        expect(count).to_have_text(f"{number} of 27")
        reader.until(lambda: reader.highlighted() and page.evaluate(IS_NEW_MATCH))
        seen.append(reader.highlighted_line()[:20])
        page.keyboard.press("Enter")
    assert seen[:3] == ["A quokka, linked", "0 Quokka == error", "20 Quokka == error"]
    assert seen[-6:] == ["# quokka", "x" * 20, "x" * 20, "quokka.py", "QUOKKA", "quókka"]
    expect(count).to_have_text("1 of 27")
    for text, total in (("==", 20), ("rror", 20), ("session:x", 0)):
        page.keyboard.press("Control+a")
        page.keyboard.insert_text(text)
        expect(count).to_have_text(re.compile(f" of {total}$"))


def test_pasted_lines_of_the_demos_output_land_on_themselves(reader, server):
    outputs = [
        line
        for message in walk(server.http, LONG)
        for part in message.get("content", ())
        if part.get("name") in ("shell", "grep", "read")
        for item in part["state"].get("content", ())
        for line in item["text"].split("\n")
        if line.strip() and not line.endswith(": ")
    ]
    reader.until(lambda: server.http.get("/api/status").json()["index"]["ready"])
    for line in random.Random(1).sample(outputs, 8):
        reader.page.keyboard.press("Control+k")
        reader.page.keyboard.insert_text(line)
        reader.page.keyboard.press("Enter")
        shown = re.sub(r"^\d+: ", "", line).strip()
        reader.until(lambda shown=shown: shown in (reader.highlighted_line() or ""))


def test_search_says_how_it_has_read_a_query_and_what_is_only_partial(visit, server, demo):
    demo.session("ses_a", title="Linking")
    log = "\n".join("ld: cannot find -lssl" if n == 240 else f"ld: cannot open {n}, will find lssl" for n in range(300))
    demo.say("ses_a", "", tools=[("shell", {"command": "make"}, log)])
    reader = visit(server)
    page = reader.page

    def search(text):
        page.keyboard.press("Control+k")
        page.keyboard.insert_text(text)

    search("ld: cannot find -lssl")
    expect(page.locator("#palette .reading .chip")).to_have_text(
        ["this very text", "ld:", "cannot", "find", "without lssl"]
    )
    page.keyboard.press("Enter")
    assert reader.until(reader.highlighted) == "ld: cannot find -lssl"
    search("why did we decide to round half to even")
    expect(page.locator("#palette [role=status]")).to_contain_text("These have the most of it")
    page.keyboard.press("Enter")
    reader.until(lambda: "half to even" in (reader.highlighted_line() or ""))
    search("total")
    page.get_by_role("option", name="More in this session").first.click()
    expect(page.locator("#palette [role=group]")).to_have_count(1)
    expect(page.locator(".option.hit")).to_have_count(30)


def test_a_long_session_is_made_ready_for_find_once_the_reader_is_still(visit, server, demo):
    demo.session("ses_a", messages=3000)
    reader = visit(server, "/s/ses_a").with_rail(3000)
    assert reader.until(lambda: reader.asked("/ui/find")) == [{"sessionID": "ses_a", "q": ""}]
