import json
from contextlib import closing
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from e2e.conftest import launch_options
from e2e.reader import LONG, nth
from tests.support.server import Server, outline_pages

MARKER_BOXES = """all => all.map(m => { const box = m.getBoundingClientRect(), icon = m.querySelector('svg').getBoundingClientRect();
    return {id: m.dataset.markerId, mark: m.dataset.mark, top: box.top, height: box.height, icon: [icon.width, icon.height]} })"""


def number(key):
    return int(key.rpartition("_")[2])


def extent(reader):
    return reader.rail.evaluate("rail => rail.scrollHeight")


def check_rail(reader):
    before = extent(reader)
    target = reader.browse_rail(0.5)
    assert 650 < number(target) < 850
    assert extent(reader) == before
    boxes = sorted(reader.page.locator("[data-marker-id]").evaluate_all(MARKER_BOXES), key=lambda box: box["top"])
    assert len(boxes) < 70
    for above, below in pairwise(boxes):
        assert number(below["id"]) == number(above["id"]) + 1
        assert below["top"] - above["top"] == pytest.approx(20 + 8 * (below["mark"] == "p"), abs=0.1)
        assert below["icon"] == pytest.approx([13, 13], abs=0.1)

    reader.marker(target).hover()
    reader.marker(reader.page.locator("[data-mark=a]").nth(2).get_attribute("data-marker-id")).hover()
    expect(reader.preview).to_be_in_viewport(ratio=1)
    rail, popup = reader.rail.bounding_box(), reader.preview.bounding_box()
    assert popup["x"] + popup["width"] <= rail["x"] or popup["x"] >= rail["x"] + rail["width"]

    reader.requests.clear()
    position = reader.scroll_top(reader.rail)
    reader.marker(target).click()
    reader.expect_at(target)
    assert [request["target"]["kind"] for request in reader.asked("/ui/window")] == ["around"]
    assert reader.scroll_top(reader.rail) == position
    assert reader.page.url.endswith(f"/s/{LONG}/m/{target}")
    assert reader.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    reader.drag_thumb(reader.transcript, 0.8)
    reader.page.mouse.up()
    assert number(reader.settled().top()[0]) > number(target) + 30
    with reader.text_held_still():
        reader.page.locator(".message summary").first.evaluate("summary => summary.click()")
        expect(reader.page.locator(".message .body")).to_have_count(1)


@pytest.mark.parametrize("direction", ["ltr", "rtl"])
def test_drag_hover_and_click(reader, direction):
    reader.page.evaluate("direction => document.documentElement.dir = direction", direction)
    check_rail(reader.settled())


def test_at_true_125_percent_zoom(playwright, visit, server, tmp_path):
    preferences = tmp_path / "profile" / "Default" / "Preferences"
    preferences.parent.mkdir(parents=True)
    preferences.write_text(json.dumps({"partition": {"default_zoom_level": {"x": 1.2239010857415449}}}))
    options = launch_options() | {"no_viewport": True}
    options["args"] = [*options["args"], "--window-size=1500,1000"]
    with closing(playwright.chromium.launch_persistent_context(tmp_path / "profile", **options)) as context:
        reader = visit(server, f"/s/{LONG}", context=context).with_rail()
        assert reader.page.evaluate("devicePixelRatio") == pytest.approx(1.25)
        check_rail(reader)


def test_tool_markers_show_their_first_tool_and_can_leave_the_layout(reader, server):
    expect(reader.marker(nth(1497)).locator(".count")).to_have_text("2")
    expect(reader.marker(nth(1497)).locator("use")).to_have_attribute("href", "#i-shell")
    tools = sum(entry["tools"] > 0 for entry in outline_pages(server.http, LONG)[0]["entries"])
    before = extent(reader)
    reader.button("Filter the rail").click()
    reader.button("Without tool calls").click()
    assert extent(reader.settled()) == before - tools * 20
    expect(reader.marker(nth(1497))).to_have_count(0)
    expect(reader.marker(nth(1498))).to_be_in_viewport()
    assert extent(reader.reload().with_rail()) == before - tools * 20
    reader.press("t")
    assert extent(reader.settled()) == before


def test_browsing_the_rail_holds_it_until_a_gesture_in_the_transcript(reader, demo):
    target = reader.browse_rail(0.3)
    demo.say(LONG, "A new message", message_id="msg_new")
    expect(reader.message("msg_new")).to_be_in_viewport()
    expect(reader.with_rail(1501).marker(target)).to_be_in_viewport()
    reader.wheel(reader.transcript, -100)
    expect(reader.page.locator(".marker.active")).to_be_in_viewport()
    expect(reader.marker(target)).to_have_count(0)


def test_previews(reader, demo):
    reader.marker(nth(1498)).hover()
    expect(reader.preview.locator("table")).to_be_visible()
    expect(reader.preview.locator("code span")).to_have_count(0)
    expect(reader.preview).to_have_css("background-color", "rgb(255, 255, 255)")
    reader.page.keyboard.press("Escape")
    expect(reader.preview).to_be_hidden()
    reader.marker(nth(1497)).hover()
    expect(reader.preview).to_contain_text("64 passed")  # as for a message that the page does not hold
    reader.marker(nth(1499)).hover()
    expect(reader.settled().preview).to_be_hidden()

    demo.rewrite(nth(5), "**Bold** <i>raw</i> " + "unbroken" * 300)
    reader.browse_rail(0)
    reader.requests.clear()
    reader.marker(nth(5)).hover()
    expect(reader.preview.locator("strong")).to_have_text("Bold")
    expect(reader.preview).to_contain_text("<i>raw</i>")
    expect(reader.preview).to_be_in_viewport(ratio=1)
    assert reader.preview.evaluate("popup => popup.scrollWidth <= popup.clientWidth")
    batches = [request["messageIDs"] for request in reader.settled().asked("/api/session-history/outlinePreview")]
    assert (batches[0][0], len(batches[0]), reader.asked("/ui/window")) == (nth(5), 12, [])
    reader.hold("**/outlinePreview")
    reader.marker(nth(0)).hover()
    expect(reader.preview).to_contain_text("one cent off")
    reader.page.set_viewport_size({"width": 1200, "height": 800})
    expect(reader.preview).to_be_hidden()


def test_the_rail_is_one_tab_stop_with_arrow_keys(reader):
    reader.page.get_by_role("button", name="Filter the rail").focus()
    reader.page.keyboard.press("Tab")
    expect(reader.rail).to_be_focused()
    reader.page.keyboard.press("ArrowUp")
    expect(reader.preview).to_contain_text("All 29 commits")
    reader.wheel(reader.rail, -40)
    reader.page.mouse.move(400, 400)
    expect(reader.preview).to_be_hidden()
    for key in ("Home", "ArrowDown", "ArrowDown"):
        reader.page.keyboard.press(key)
    expect(reader.preview).to_contain_text("adds floats")
    reader.page.keyboard.press("Enter")
    reader.expect_at(nth(2))
    expect(reader.transcript).to_be_focused()
    reader.page.keyboard.press("r")
    expect(reader.rail).to_be_focused()
    reader.page.keyboard.press("Tab")
    expect(reader.page.get_by_role("button", name="Latest message")).to_be_focused()


@pytest.mark.slow
def test_a_million_entries(visit, demo, tmp_path):
    demo.session("ses_huge")
    demo.db.execute("""
        with recursive n(i) as (select 0 union all select i + 1 from n where i < 999999)
        insert into session_message (id, session_id, type, seq, time_created, time_updated, data)
        select printf('msg_%07d', i), 'ses_huge', 'user', i, i, i, json_object('text', 'Row ' || i) from n
    """)
    demo.db.execute("pragma wal_checkpoint(truncate)")
    with Server(tmp_path, "--db", demo.path) as server:
        reader = visit(server, "/s/ses_huge").with_rail(1_000_000)
        expect(reader.marker("msg_0999999")).to_be_in_viewport(ratio=1)
        target = reader.browse_rail(0.5)
        assert 450_000 < number(target) < 550_000
        first = number(reader.markers_in_view()[0])
        reader.wheel(reader.rail, 280)
        assert number(reader.settled().markers_in_view()[0]) == first + 10
        reader.requests.clear()
        reader.marker(target).click()
        reader.expect_at(target)
        assert len(reader.asked("/ui/window")) == 1
        reader.browse_rail(0)
        expect(reader.marker("msg_0000000")).to_be_in_viewport(ratio=1)
    demo.path.unlink()
