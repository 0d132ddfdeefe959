"""Open, jump, find and search in WebKit, which Safari is built on. This speaks WebDriver to WebKitGTK."""

import os
import subprocess
from contextlib import contextmanager, suppress

import httpx2
import pytest

from tests.support.opencode import free_port
from tests.support.server import TOKEN
from tests.support.waiting import eventually

ENTER = "\ue007"


class WebKit:
    def __init__(self, http):
        self._http = http
        self._session = "/session/" + self._post("/session", capabilities={})["sessionId"]

    def _post(self, path, **body):
        response = self._http.post(path, json=body)
        assert response.is_success, response.text
        return response.json()["value"]

    def open(self, url):
        self._post(f"{self._session}/window/rect", width=1440, height=900)
        self._post(f"{self._session}/url", url=url)

    def until(self, expression):
        script = f"try {{ return {expression} }} catch {{ return null }}"
        try:
            return eventually(lambda: self._post(f"{self._session}/execute/sync", script=script, args=[]), 60)
        except AssertionError as failure:
            failure.add_note(expression)
            raise

    def _element(self, selector):
        self.until(f"!!document.querySelector('{selector}')")
        (key,) = self._post(f"{self._session}/element", using="css selector", value=selector).values()
        return f"{self._session}/element/{key}"

    def click(self, selector):
        self._post(f"{self._element(selector)}/click")

    def type(self, selector, text):
        self._post(f"{self._element(selector)}/value", text=text)

    def close(self):
        self._http.delete(self._session)


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def webkit(home):
    def is_listening():
        with suppress(httpx2.ConnectError):
            return http.get("/status").is_success

    port = free_port()
    with running(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "1440x900x24"], stdout=subprocess.PIPE, text=True
    ) as screen:
        environment = {"HOME": str(home), "PATH": os.environ["PATH"], "DISPLAY": f":{screen.stdout.readline().strip()}"}
        with (
            running(["WebKitWebDriver", f"--port={port}"], env=environment),
            httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as http,
        ):
            eventually(is_listening)
            browser = WebKit(http)
            try:
                yield browser
            finally:
                browser.close()


@pytest.mark.slow
def test_open_jump_find_and_search(server, tmp_path):
    highlighted = "[...CSS.highlights.get('current-match')][0].toString()"
    with webkit(tmp_path) as browser:
        browser.open(f"{server.url}/s/ses_demo_long?token={TOKEN}")
        assert browser.until("document.querySelector('[data-testid=rail]').dataset.total") == "1500"
        browser.click("#minimap")
        browser.until("/_00007[45]\\d$/.test(location.pathname)")
        offset = "document.querySelector('.landed').getBoundingClientRect().top - document.querySelector('.transcript').getBoundingClientRect().top"
        browser.until(f"document.querySelectorAll('.message').length === 200 && Math.abs({offset}) <= 1")
        browser.click("#session-tools [data-action=find]")
        browser.type("#find input", "crontab")
        browser.until(
            f"document.querySelector('[data-testid=find-count]').textContent === '1 of 1' && {highlighted} === 'crontab'"
        )
        browser.click("[data-action=find-close]")
        browser.click("#search-button")
        browser.type("[data-testid=search]", f"test_leap_year - assert{ENTER}")
        browser.until(f"{highlighted} === 'test_leap_year - assert'")
        assert browser.until("document.querySelector('.diagram img').naturalWidth") > 0
        assert browser.until("document.querySelector('mfrac').getBoundingClientRect().height") > 20
