"""Opening sessions and reading them."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from e2e.reader import LONG, nth
from tests.support.server import TOKEN, Server, walk
from threadrail.pages.assets import SOURCES


def test_the_first_screen_is_readable_without_python(browser, server):
    with browser.new_context() as context:
        page = context.new_page()
        page.route("**/static/boot.js", lambda route: route.abort())
        page.goto(f"{server.url}/?token={TOKEN}")
        page.locator(f"[data-session-id={LONG}]").click()
        expect(page.get_by_text("One thing is left")).to_be_in_viewport()
        page.goto(f"{server.url}/s/{LONG}/m/{nth(700)}")
        expect(page.locator(f"[data-message-id={nth(700)}]")).to_be_in_viewport()


def test_input_made_before_python_starts_is_kept(visit, server):
    held = []
    reader = visit(server, "/")
    reader.page.route("**/snapshot-*", lambda route: held.append(route))
    reader.page.goto(f"{server.url}/s/{LONG}", wait_until="commit")
    reader.page.locator("#session-filter").fill("tokyo")
    reader.page.locator("summary", has_text="pytest -q").last.click()
    reader.page.keyboard.press("?")
    reader.until(lambda: held)[0].continue_()
    expect(reader.page.locator("[data-session-id]")).to_have_count(1)
    expect(reader.transcript).to_contain_text("64 passed")
    expect(reader.page.locator("#keys")).to_contain_text("Next prompt")


def test_it_boots_from_the_snapshot_or_else_from_sources(visit, server):
    expect(visit(server).page.locator("html")).to_have_attribute("data-boot", "snapshot")
    broken = visit(
        server,
        f"/s/{LONG}",
        before=lambda r: r.page.route("**/snapshot-*", lambda route: route.fulfill(body=b"x" * 99)),
    )
    expect(broken.with_rail(1500).page.locator("html")).to_have_attribute("data-boot", "sources")


def test_an_edit_shows_at_the_next_reload_and_an_upgrade_reloads_with_the_draft(visit, demo, tmp_path):
    main = shutil.copytree(SOURCES, tmp_path / "web" / SOURCES.name) / "main.py"
    with Server(tmp_path, "--db", demo.path, PYTHONPATH=str(tmp_path / "web")) as server:
        reader = visit(server)
        main.write_text(main.read_text().replace('"data-ready", ""', '"data-ready", "edited"'))
        expect(reader.reload().page.locator("html")).to_have_attribute("data-ready", "edited")
        reader.composer.fill("Half a thought")
        server.stop()
        main.write_text(main.read_text().replace('"edited"', '"upgraded"'))
        server.start()
        expect(reader.page.locator("html")).to_have_attribute("data-ready", "upgraded", timeout=60_000)
        expect(reader.composer).to_have_value("Half a thought")


CARDS = {
    "shell": "passed",
    "read": "def total(self)",
    "edit": "Money.sum",
    "write": "def test_",
    "grep": "load_lines",
    "glob": "tests/factories",
    "todowrite": "Test concurrent retries",
    "question": "Void",
    "subagent": "Three remain",
    "tracker_create_ticket": "BILL-214",
}


def test_every_kind_of_card_opens(reader, server):
    messages = walk(server.http, LONG)
    for name, content in CARDS.items():
        owner = next(
            m for m in messages if any(p.get("name") == name and content in str(p) for p in m.get("content", ()))
        )
        reader.follow(f"/s/{LONG}/m/{owner['id']}")
        card = reader.message(owner["id"]).locator("details:not(.reasoning)").first
        expect(card.locator(".body")).to_have_count(0)
        card.locator("summary").click()
        expect(card.locator(".body")).to_contain_text(content)
        if name == "subagent":
            reader.page.get_by_role("link", name="Open the subagent’s session").click()
            expect(reader.page.locator("h1").first).to_have_text("Find floats that hold money")


def test_code_is_copied(visit, server):
    reader = visit(server, f"/s/{LONG}", permissions=["clipboard-read", "clipboard-write"])
    reader.page.locator(".code").last.hover()
    reader.page.get_by_role("button", name="Copy", exact=True).last.click()
    command = 'ledgerline migrate --database "$DATABASE_URL"  # about 40 s'
    reader.until(lambda: reader.page.evaluate("navigator.clipboard.readText()") == command)


def test_arabic_runs_right_to_left_and_its_code_does_not(reader, server):
    answer = next(m for m in walk(server.http, LONG) if "القالب" in str(m))
    message = reader.open(f"/s/{LONG}/m/{answer['id']}").message(answer["id"])
    for selector, direction in (("p", "rtl"), ("ul", "rtl"), (".table", "rtl"), ("code", "ltr")):
        expect(message.locator(selector).first).to_have_css("direction", direction)


def test_the_list_scrolls_and_filters_3000_sessions(visit, demo, server):
    with demo.db:
        for number in range(3000):
            demo.session(f"ses_n{number}", title=f"Task number {number}", time_updated=1000 + number)
    reader = visit(server)
    rows = reader.page.locator("[data-session-id]")
    reader.wheel(reader.page.locator("#sessions"), 1_000_000)
    expect(reader.page.locator("[data-session-id=ses_n0]")).to_be_in_viewport()
    assert rows.count() <= 80
    reader.page.locator("#session-filter").fill("NUMBER 1492")
    expect(rows).to_have_count(1)
    reader.page.keyboard.press("Enter")
    expect(reader.page).to_have_url(re.compile("/s/ses_n1492$"))


@pytest.mark.parametrize("path", [f"/s/{LONG}/m/msg_gone", "/s/ses_gone"])
def test_a_link_to_something_that_is_gone_says_so(visit, server, path):
    expect(visit(server, path).notice).to_contain_text("deleted")
