"""Touch, small screens, and what phones' browsers do differently."""

import pytest
from playwright.sync_api import expect

from e2e.reader import LONG, PHONE, nth
from tests.support.opencode import script

OVERLAP = """([one, other]) => {
  const [a, b] = [one, other].map(selector => document.querySelector(selector).getBoundingClientRect());
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}"""
IS_ON_TOP = """element => {
  const box = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2));
}"""
# Android has no constructor for notifications. Safari copies only before a click's handler has waited for anything.
AS_ON_PHONES = """
  window.Notification = new Proxy(Notification, {construct() { throw new TypeError('Illegal constructor') }});
  document.hasFocus = () => false;
  let isInClick = false;
  addEventListener('click', () => { isInClick = true }, true);
  addEventListener('click', () => { isInClick = false });
  for (const name of ['write', 'writeText']) {
    const real = navigator.clipboard[name].bind(navigator.clipboard);
    navigator.clipboard[name] = content => isInClick ? real(content) : Promise.reject(new Error('NotAllowedError'));
  }
"""


@pytest.mark.parametrize("width", [390, 1100], ids=["phone", "tablet"])
def test_the_minimap_lands_by_tap_and_by_drag(visit, server, width):
    reader = visit(server, f"/s/{LONG}", **PHONE | {"viewport": {"width": width, "height": 800}}).with_rail()
    for start, end in ((0.5, 0.5), (0.9, 0.2)):
        if width == 390:
            reader.button("Show or hide the rail").tap()
        reader.swipe(reader.page.locator("#minimap"), start, end)
        reader.until(lambda end=end: nth(int(1500 * end) - 9) < reader.top()[0] < nth(int(1500 * end) + 9))


@pytest.mark.parametrize(("width", "height"), [(390, 800), (195, 400), (800, 360)])
def test_a_small_screen_is_readable(visit, server, demo, width, height):
    demo.session("ses_a", title="A title to read", parent_id=LONG, fork_session_id=LONG)
    edit = ("edit", {"path": "a.py", "oldString": "total = 1", "newString": "total = 2"}, "")
    demo.say("ses_a", "```\n" + "a long line of code " * 9 + "\n```", tools=[edit])
    reader = visit(server, **PHONE | {"viewport": {"width": width, "height": height}})
    page, sessions = reader.page, reader.button("Show or hide the sessions")
    assert sessions.evaluate(IS_ON_TOP)
    expect(page.locator("#folder")).to_have_css("font-size", "16px")  # or Safari zooms in
    reader.follow("/s/ses_a")
    assert page.locator("#session-head h1").bounding_box()["width"] > 80
    assert not page.evaluate(OVERLAP, [".copy", ".code code"])
    page.locator(".card summary").tap()
    assert page.locator(".change .new [data-line]").bounding_box()["height"] < 25
    assert reader.transcript.evaluate("s => s.scrollWidth <= s.clientWidth && s.clientHeight > innerHeight / 2")
    sessions.tap()
    page.locator("[data-session-id=ses_a]").tap()
    expect(page.locator("#sidebar")).to_be_hidden()


@pytest.mark.slow_on_1x
def test_copying_and_notifications_work_under_the_rules_of_phones(visit, bench):
    reader = visit(
        bench.server,
        f"/s/{bench.finished()}",
        before=lambda each: each.page.add_init_script(AS_ON_PHONES),
        permissions=["clipboard-read", "clipboard-write", "notifications"],
    )
    reader.from_menu_of(reader.page.locator(".message.assistant").last, "Copy as Markdown")
    reader.until(lambda: reader.clipboard() == "Noted.")
    reader.press(",")
    reader.page.get_by_label("Desktop notifications").check()
    bench.start(script({"tools": [bench.home.shell("rm -f junk")]}))
    titles = "async () => (await (await navigator.serviceWorker.getRegistration('/static/'))?.getNotifications())?.map(n => n.title)"
    assert reader.until(lambda: reader.page.evaluate(titles)) == ["OpenCode needs you"]
