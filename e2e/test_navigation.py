"""Jumps, races, positions and keys."""

from contextlib import suppress

import pytest
from playwright.sync_api import Error, expect

from e2e.reader import LONG, nth


def release(route):
    with suppress(Error):  # the page may have aborted it
        route.continue_()


def test_the_old_page_stays_and_the_newer_target_wins(reader):
    first = reader.browse_rail(0.2)
    before, held = reader.top(), reader.hold("**/ui/window")
    reader.marker(first).click()
    reader.until(lambda: held)
    second = reader.browse_rail(0.6)
    reader.marker(second).click()
    reader.until(lambda: len(held) == 2)
    assert reader.top() == before
    release(held[1])
    reader.expect_at(second)
    release(held[0])
    reader.expect_at(second)


def test_a_resident_target_beats_a_pending_one(reader):
    target, held = reader.browse_rail(0.2), reader.hold("**/ui/window")
    reader.marker(target).click()
    reader.until(lambda: held)
    reader.page.keyboard.press("End")
    reader.page.get_by_role("button", name="Latest message").click()
    release(held[0])
    expect(reader.settled().message(nth(1499))).to_be_in_viewport()


def test_scrolling_or_leaving_rejects_a_late_answer(reader):
    target, held = reader.browse_rail(0.2), reader.hold("**/ui/window")
    reader.marker(target).click()
    reader.until(lambda: held)
    reader.wheel(reader.transcript, -200)
    scrolled = reader.settled().top()
    release(held[0])
    assert reader.settled().top() == scrolled

    reader.marker(reader.browse_rail(0.4)).click()
    reader.until(lambda: len(held) == 2)
    reader.page.get_by_role("link", name="Threadrail").click()
    release(held[1])
    assert reader.settled().ids() == []


def test_a_failed_jump_keeps_the_page_and_retries_its_destination(reader):
    target, before = reader.browse_rail(0.2), reader.top()
    reader.page.route("**/ui/window", lambda route: route.abort(), times=1)
    reader.marker(target).click()
    expect(reader.notice).to_contain_text("does not answer")
    assert reader.top() == before
    reader.notice.get_by_role("button", name="Retry").click()
    reader.expect_at(target)


def test_the_position_survives_reload_history_and_switching(reader, server):
    reader.marker(reader.browse_rail(0.3)).click()
    reader.settled().wheel(reader.transcript, 333)
    first = reader.settled().top()
    assert reader.reload().with_rail().top() == first
    reader.marker(reader.browse_rail(0.7)).click()
    reader.settled().wheel(reader.transcript, -77)
    second = reader.settled().top()
    reader.page.go_back()
    reader.until(lambda: reader.top() == first)
    reader.page.go_forward()
    reader.until(lambda: reader.top() == second)
    reader.page.locator("[data-session-id=ses_demo_2]").click()
    expect(reader.transcript).to_contain_text("GET /orders")
    reader.settled().requests.clear()
    reader.page.locator(f"[data-session-id={LONG}]").click()
    assert reader.with_rail(1500).top() == second
    assert reader.asked("/ui/outline") == reader.asked("/ui/window") == []
    reader.page.goto(f"{server.url}/s/{LONG}")
    reader.until(lambda: reader.top() == second)


def test_a_vanished_saved_anchor_recovers_to_the_end_without_a_word(reader, demo):
    target = reader.browse_rail(0.3)
    reader.marker(target).click()
    reader.expect_at(target)
    reader.page.goto("about:blank")
    demo.delete(target)
    reader.page.go_back()
    expect(reader.ready().message(nth(1499))).to_be_in_viewport()
    reader.until(lambda: reader.page.url.endswith(f"/s/{LONG}"))
    expect(reader.notice).to_be_hidden()


def test_keys(reader):
    for key, index in (("Home", 0), ("j", 1), ("j", 2), ("k", 1), ("n", 7), ("n", 13), ("p", 7)):
        reader.page.keyboard.press(key)
        reader.expect_at(nth(index))
    reader.page.keyboard.press("End")
    expect(reader.message(nth(1499))).to_be_in_viewport()
    expect(reader.marker(nth(1499))).to_be_in_viewport()


def test_keys_that_are_pressed_during_a_jump_all_count(reader):
    reader.page.keyboard.press("Home")
    reader.expect_at(nth(0))
    for _ in range(230):
        reader.page.keyboard.press("j")
    reader.expect_at(nth(230))


def test_paging_waits_for_the_scrollbar_to_be_released(reader, demo):
    resident = reader.ids()
    reader.requests.clear()
    reader.drag_thumb(reader.transcript, 0)
    assert (reader.settled().ids(), reader.asked("/ui/window")) == (resident, [])
    with reader.text_held_still():
        reader.page.mouse.up()
        reader.until(lambda: reader.ids()[0] < resident[0])


def test_pressing_the_scrollbar_ends_following(reader, demo):
    reader.drag_thumb(reader.transcript, 1)
    with reader.text_held_still():
        demo.say(LONG, "line\n\n" * 50, message_id="msg_new")
        reader.with_rail(1501)


def test_a_wheel_at_a_clamped_edge_pages(reader):
    reader.page.route("**/ui/window", lambda route: route.abort())
    reader.wheel(reader.transcript, -1_000_000)
    expect(reader.notice).to_be_visible()
    first = reader.settled().ids()[0]
    reader.page.unroute("**/ui/window")
    assert reader.scroll_top(reader.transcript) == 0
    with reader.text_held_still():
        reader.wheel(reader.transcript, -100)
        reader.until(lambda: reader.ids()[0] < first)


@pytest.mark.parametrize("last", [900, pytest.param(0, marks=pytest.mark.slow)])
def test_a_walk_by_wheel_sees_each_message_once_in_order(reader, last):
    reader.page.evaluate("""() => {
      const scroller = document.querySelector('[data-testid=transcript]');
      Object.assign(window, {seen: [], mostResident: 0});
      let before = new Set();
      const tick = () => {
        const view = scroller.getBoundingClientRect(), all = [...scroller.querySelectorAll('[data-message-id]')];
        const now = all.filter(m => { const box = m.getBoundingClientRect(); return box.bottom > view.top && box.top < view.bottom });
        for (const m of now.reverse()) if (!before.has(m.dataset.messageId)) seen.push(m.dataset.messageId);
        before = new Set(now.map(m => m.dataset.messageId));
        mostResident = Math.max(mostResident, all.length);
        requestAnimationFrame(tick);
      };
      tick();
    }""")
    for _ in range(2000):
        reader.wheel(reader.transcript, -600)
        if reader.page.evaluate(
            "new Promise(r => requestAnimationFrame(() => requestAnimationFrame(() => r(seen.at(-1)))))"
        ) <= nth(last):
            break
    assert reader.page.evaluate("seen")[: 1500 - last] == [nth(index) for index in reversed(range(last, 1500))]
    assert reader.page.evaluate("mostResident") <= 400
