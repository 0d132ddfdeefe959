"""Open, jump and stream in Firefox. Playwright drives only its own build, so this speaks WebDriver BiDi."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.support.opencode import program
from tests.support.server import TOKEN, Server
from tests.support.waiting import eventually

PREFERENCES = {"network.dns.disabled": True, "network.captive-portal-service.enabled": False}  # it stays on loopback
PAGE_STATE = """[document.visibilityState, document.documentElement.dataset.boot,
    document.querySelector('[data-testid=rail]')?.outerHTML.slice(0, 600), document.body.innerText.slice(-600)].join()"""
ENTER = "\ue007"


class Firefox:
    def __init__(self, socket):
        self._socket = socket
        self.send("session.new", capabilities={})
        # The first tab is still loading its start page.
        self.tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **parameters):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        answer = json.loads(self._socket.recv())
        assert answer["type"] == "success", answer
        return answer["result"]

    def until(self, expression):
        try:
            return eventually(lambda: self._evaluate(expression), 60)
        except AssertionError as failure:
            failure.add_note(self._evaluate(PAGE_STATE))
            raise

    def _evaluate(self, expression):
        answer = self.send("script.evaluate", expression=expression, target={"context": self.tab}, awaitPromise=False)
        return answer.get("result", {}).get("value")

    def click(self, selector):
        box = json.loads(self.until(f"JSON.stringify(document.querySelector('{selector}').getBoundingClientRect())"))
        point = {
            "type": "pointerMove",
            "x": int(box["x"] + min(20, box["width"] / 3)),
            "y": int(box["y"] + box["height"] / 2),
        }
        self._perform("pointer", [point, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])

    def type(self, text):
        self._perform("key", [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")])

    def _perform(self, device, actions):
        self.send(
            "input.performActions", context=self.tab, actions=[{"type": device, "id": device, "actions": actions}]
        )


@contextmanager
def firefox(profile):
    profile.mkdir()
    (profile / "user.js").write_text(
        "".join(f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items())
    )
    command = [
        shutil.which("firefox") or "firefox-esr",
        "--headless",
        "--profile",
        profile,
        "--remote-debugging-port",
        "0",
    ]
    with (
        (profile / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env={"HOME": profile}) as process,
    ):
        try:
            address = eventually(lambda: re.search(r"ws://\S+", (profile / "log").read_text()), 60)[0]
            with connect(f"{address}/session", proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def test_open_jump_and_stream(tmp_path):
    with (
        Server(tmp_path, "--demo", THREADRAIL_DEMO_OPENCODE=str(program(2))) as server,
        firefox(tmp_path / "profile") as browser,
    ):
        address = f"{server.url}/s/ses_demo_long?token={TOKEN}"
        browser.send("browsingContext.navigate", context=browser.tab, url=address, wait="complete")
        assert browser.until("document.querySelector('[data-testid=rail]').dataset.total") == "1500"
        assert browser.until("document.documentElement.dataset.boot") == "snapshot"
        browser.until("!document.getElementById('model').hidden")  # until then, the composer resizes the minimap
        browser.click("#minimap")
        browser.until("/_00007[45]\\d$/.test(location.pathname) && !!document.querySelector('.message.landed')")
        offset = "document.querySelector('.landed').getBoundingClientRect().top - document.querySelector('.transcript').getBoundingClientRect().top"
        browser.until(f"document.querySelectorAll('.message').length === 200 && Math.abs({offset}) <= 1")
        browser.click("[data-action=new]")
        browser.until("!document.getElementById('model').hidden")
        browser.type(f"Hello{ENTER}")
        browser.until("document.querySelector('.prose[data-stream]')?.textContent.includes('scripted model')")
        browser.until("document.querySelectorAll('.prose:not([data-stream]) tr').length === 6")
