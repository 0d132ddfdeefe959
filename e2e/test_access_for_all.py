"""Phones, keyboards and assistive technology."""

import pytest
from playwright.sync_api import expect

from e2e.reader import LONG, PHONE, nth
from tests.support.opencode import QUESTION, TOOLS, script

AXE = TOOLS / "axe" / "node_modules" / "axe-core" / "axe.min.js"


def serious_findings(page):
    page.evaluate(AXE.read_text())
    violations = page.evaluate("axe.run(document, {preload: false, resultTypes: ['violations']})")["violations"]
    return [
        (each["id"], node["html"][:150], node["failureSummary"][:250])
        for each in violations
        if each["impact"] in ("serious", "critical")
        for node in each["nodes"][:2]
    ]


@pytest.mark.parametrize(("scheme", "direction"), [("light", "ltr"), ("dark", "rtl")])
def test_axe_finds_nothing_serious(visit, server, scheme, direction):
    reader = visit(server, color_scheme=scheme, reduced_motion="reduce")
    page = reader.page
    found = serious_findings(page)
    for session_id in ("ses_demo_lead", "ses_demo_5", "ses_demo_1"):
        reader.open(f"/s/{session_id}").with_rail()
        page.evaluate(f"document.dir = '{direction}'")
        for summary in page.locator(".card summary").all():
            summary.click()
        expect(page.locator(".card:not(:has(.body))")).to_have_count(0)
        found += serious_findings(page)
    assert page.evaluate("document.getAnimations().length") == 0
    screens = {"o": "[data-prompt]", "a": "[data-agent]", "f": "#inspector .item", "$": ".totals", "u": ".chart"}
    screens |= {
        "?": "#keys kbd",
        ",": ".setting",
        "m": "#message-menu p:not(:empty)",
        "Control+Shift+P": "[data-command]",
    }
    for key, sign in (screens | {"Control+k": ".option.hit", "Control+f": ".marker.hit"}).items():
        reader.press(key)
        if "hit" in sign:
            page.keyboard.type("gift")
        expect(page.locator(sign).first).to_be_visible()
        found += serious_findings(page)
        page.keyboard.press("Escape")
    assert not found, "\n".join(map(str, set(found)))


def test_every_stop_of_the_tab_key_shows_its_focus(visit, server):
    page = visit(server, "/s/ses_demo_lead").with_rail().page
    seen = []
    while len(seen) == len(set(seen)):
        page.keyboard.press("Tab")
        name, visible = page.evaluate("""() => {
          const e = document.activeElement, inField = e.matches('textarea'), ring = getComputedStyle(e).outlineStyle !== 'none';
          return [[...document.querySelectorAll('*')].indexOf(e), ring || inField || e === document.body];
        }""")
        assert visible, page.evaluate("document.activeElement.outerHTML.slice(0, 200)")
        seen.append(name)
    assert len(seen) > 15


def test_a_phone_reads_by_touch_and_catches_up_after_sleep(visit, server, demo):
    reader = visit(server, **PHONE)
    page = reader.page
    reader.button("Show or hide the sessions").tap()
    page.locator(f"[data-session-id={LONG}]").tap()
    reader.with_rail(1500)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert reader.transcript.evaluate("s => s.scrollWidth <= s.clientWidth")
    assert reader.transcript.bounding_box()["width"] == 390
    reader.button("Show or hide the rail").tap()
    reader.settled().swipe(reader.rail, 0.02, 0.98)
    key = reader.settled().markers_in_view()[5]
    assert key < nth(1475)
    reader.marker(key).tap()
    reader.expect_at(key)
    expect(reader.rail).to_be_hidden()
    reader.button("Latest").tap()
    devtools = page.context.new_cdp_session(page)
    devtools.send("Page.setWebLifecycleState", {"state": "frozen"})
    server.stop()
    added = demo.say(LONG, "While you slept")
    server.start()
    devtools.send("Page.setWebLifecycleState", {"state": "active"})
    expect(reader.message(added)).to_be_in_viewport()


@pytest.mark.slow_on_1x
def test_a_phone_converses(visit, bench):
    reader = visit(bench.server, f"/s/{bench.finished()}", **PHONE)
    page = reader.page
    expect(page.locator("#model")).to_be_visible()
    text = script({"tools": [bench.home.shell("rm -f junk")]}, {"tools": [["question", {"questions": [QUESTION]}]]})
    reader.composer.fill(text)
    reader.composer.press("Enter")
    expect(reader.composer).to_have_value(f"{text}\n")
    reader.button("Send").tap()
    for name in ("Allow once", "Dismiss"):
        expect(reader.button(name)).to_be_in_viewport()
        assert serious_findings(page) == []
        reader.button(name).tap()
    expect(reader.button("Stop")).to_be_hidden()
    page.locator(".message.user .prose").last.tap()
    reader.button("Message menu").tap()
    expect(reader.button("Undo to here")).to_be_in_viewport(ratio=1)
