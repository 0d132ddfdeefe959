"""The text in view moves by at most 1 px on any painted frame."""

import pytest
from playwright.sync_api import expect

from e2e.reader import LONG, nth
from tests.support.server import walk


@pytest.mark.parametrize("pixels", [-1_000_000, 1_000_000], ids=["prepends", "appends"])
def test_through_paging_and_trims(reader, pixels):
    reader.marker(reader.browse_rail(0.5)).click()
    start = reader.settled().ids()
    held = reader.hold("**/ui/window")
    for count in (1, 2):
        reader.wheel(reader.transcript, pixels)
        reader.until(lambda count=count: len(held) == count)
        edge = reader.settled().ids()[0 if pixels < 0 else -1]
        with reader.text_held_still():
            held[-1].continue_()
            reader.until(lambda edge=edge: reader.ids()[0 if pixels < 0 else -1] != edge)
    assert len(reader.ids()) == 400
    assert start[-1 if pixels < 0 else 0] not in reader.ids()


def test_through_a_late_image(visit, server):
    index = next(n for n, message in enumerate(walk(server.http, LONG)) if message.get("files"))
    held = []
    reader = visit(
        server,
        f"/s/{LONG}/m/{nth(index + 3)}",
        before=lambda r: r.page.route("**/attachments/*", lambda route: held.append(route)),
    )
    reader.until(lambda: held)
    reader.message(nth(index)).locator("img").evaluate("image => image.style.blockSize = 'auto'")  # the harder case
    reader.settled()
    with reader.text_held_still():
        held[0].continue_()
        reader.until(lambda: reader.message(nth(index)).locator("img").bounding_box()["height"] > 140)


def test_through_a_resize(reader):
    reader.marker(reader.browse_rail(0.5)).click()
    before = reader.settled().transcript.evaluate("s => s.scrollHeight")
    with reader.text_held_still():
        for width, height in ((900, 600), (420, 700)):
            reader.page.set_viewport_size({"width": width, "height": height})
            reader.settled()
    assert reader.transcript.evaluate("s => s.scrollHeight") > before + 500


def test_through_rows_being_appended_and_growing(reader, demo):
    reader.wheel(reader.transcript, -900)
    above = reader.ids()[-100]
    reader.settled()
    with reader.text_held_still():
        for number in range(4):
            demo.say(LONG, "New", message_id=f"msg_new_{number}")
            demo.rewrite("msg_new_0", "grows\n\n" * (number + 2))
            demo.rewrite(nth(1400 + number), "taller\n\n" * 20)
            expect(reader.message(f"msg_new_{number}")).to_be_attached()
        demo.delete(above)
        expect(reader.message(above)).to_have_count(0)
    expect(reader.page.locator("#to-latest")).to_contain_text("new")
    reader.page.locator("#to-latest").click()
    expect(reader.message("msg_new_3")).to_be_in_viewport()
    demo.rewrite("msg_new_3", "grows\n\n" * 60 + "the very end")
    expect(reader.page.get_by_text("the very end")).to_be_in_viewport()


def test_a_historical_window_ignores_appends(reader, demo):
    reader.marker(reader.browse_rail(0.5)).click()
    resident = reader.settled().ids()
    with reader.text_held_still():
        demo.say(LONG, "New", message_id="msg_new")
        reader.with_rail(1501)
    assert reader.ids() == resident
    expect(reader.page.locator("#to-latest")).to_have_text("1 new")
    expect(reader.reload().page.locator("#to-latest")).to_have_text("1 new")


def test_while_nothing_happens(reader):
    reader.marker(reader.browse_rail(0.5)).click()
    reader.settled().requests.clear()
    with reader.text_held_still():
        reader.page.wait_for_timeout(1500)
    assert reader.asked("/ui/window") == reader.asked("/ui/outline") == []
