"""Signing in, and what other programs on this machine can learn from the browser."""

import httpx2
import pytest
from playwright.sync_api import expect

from e2e.reader import LONG, nth
from tests.support.bystander import Bystander
from tests.support.server import CREDENTIALS, TOKEN, walk


def test_the_form_signs_in_and_another_port_learns_nothing(browser, server):
    with browser.new_context() as context, Bystander() as other:
        page = context.new_page()
        page.goto(f"{server.url}/s/{LONG}")
        page.get_by_label("Access token").fill("mistyped")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That token is not this server’s.")
        assert "mistyped" not in page.url
        page.get_by_label("Access token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.get_by_text("One thing is left")).to_be_in_viewport()
        assert "#" not in page.url

        page.goto(other.url)
        cookie = {"cookie": other.requests[0][1]["cookie"]}
        assert httpx2.get(f"{server.url}/api/sessions/{LONG}/export", headers=cookie).status_code == 401
        assert "One thing is left" not in httpx2.get(f"{server.url}/s/{LONG}", headers=cookie).text

        context.clear_cookies()
        page.goto(f"{server.url}/s/{LONG}#key=planted")
        expect(page.get_by_text("One thing is left")).to_be_in_viewport()
        assert page.evaluate("JSON.parse(localStorage['threadrail.key'])") == CREDENTIALS.page_key


def test_a_tab_tells_the_next_holder_of_the_port_nothing_and_recovers(reader, server):
    page = reader.page
    server.stop(kill=True)
    expect(page.locator("#offline")).to_contain_text("does not answer")
    with Bystander(server.port) as other:
        expect(page.locator("#offline")).to_contain_text("Another server answers")
        page.keyboard.press("Home")
        expect(reader.notice).to_be_visible()
    assert {path.partition("=")[0] for path, _, _ in other.requests} == {"/ui/launch?challenge"}
    assert CREDENTIALS.page_key not in str(other.requests)

    server.start()
    reader.expect_at(nth(0))
    expect(reader.notice).to_be_hidden()
    expect(page.locator("#offline")).to_be_hidden()
    reader.button("Session menu").click()
    with page.expect_download() as download:
        reader.button("Export as Markdown").click()
    assert "One thing is left" in download.value.path().read_text()


@pytest.mark.usefixtures("demo")
def test_a_picture_loads_and_opens_also_after_a_restart(visit, server):
    index = next(n for n, message in enumerate(walk(server.http, LONG)) if message.get("files"))
    reader = visit(server, f"/s/{LONG}/m/{nth(index)}")
    picture = reader.message(nth(index)).locator("img")
    reader.until(lambda: picture.evaluate("image => image.naturalWidth"))
    server.stop()
    expect(reader.page.locator("#offline")).to_be_visible()
    server.start()
    expect(reader.page.locator("#offline")).to_be_hidden()
    with reader.page.context.expect_event("response", lambda each: "/attachments/" in each.url) as opened:
        picture.click()
    assert opened.value.status == 200
