"""Threadrail driving real OpenCode, which it has started itself or reaches through a proxy."""

import json
import os
import re
import secrets
import signal
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import psutil
from markupsafe import Markup

from tests.support.opencode import API_KEY, PASSWORD, Home, OpenCode, program, script
from tests.support.server import Server, walk
from tests.support.waiting import eventually

MODEL = {"providerID": "demo", "modelID": "scripted"}


def role(message):
    return message["info"]["role"] if "info" in message else message["type"]


def words_of(html):
    return Markup(html.replace("<", " <")).striptags()


class Harness:
    def __init__(self, home, server):
        self.home, self.server, self.major, self.model = home, server, home.major, home.model
        self.connected()

    @property
    def http(self):
        return self.server.http

    def connected(self):
        eventually(lambda: self.get("/api/status")["agent"]["state"] == "connected", 90)

    def get(self, path, **query):
        response = self.http.get(path, params=query)
        assert response.is_success, response.text
        assert API_KEY not in response.text
        return response.json()

    def post(self, path, body=None, expect=None):
        response = self.http.post(path, json=body or {})
        assert response.status_code == expect if expect else response.is_success, response.text
        assert API_KEY not in response.text
        return response.json()

    def request(self, text="Hello", **fields):
        start = {"input": {"type": "prompt"}, "directory": str(self.home.project), "model": MODEL, "title": "Test"}
        return start | {"messageID": secrets.token_hex(8), "parts": [{"type": "text", "text": text}]} | fields

    def start(self, text="Hello", **fields):
        return self.post("/api/conversations", self.request(text, **fields), 201)["session"]["id"]

    def follow_up(self, session_id, text, expect=201, **fields):
        body = {"messageID": secrets.token_hex(8), "parts": [{"type": "text", "text": text}]} | fields
        return self.post(f"/api/sessions/{session_id}/prompts", body, expect)

    def wait(self, session_id, **query):
        return self.get(f"/api/sessions/{session_id}/wait", timeout=60, **query)

    def turn(self, session_id, *calls, **fields):
        """Runs one step for each call, and gives the prompt's ID."""
        sent = self.follow_up(session_id, script(*({"tools": [call]} for call in calls)), **fields)
        assert self.wait(session_id)["outcome"] == "succeeded"
        return sent["storedMessageID"]

    def command(self, session_id, line, expect=200, **fields):
        body = {"messageID": secrets.token_hex(8), "line": line} | fields
        return self.post(f"/api/sessions/{session_id}/commands", body, expect)

    def text_of(self, path, **query):
        """What a fragment of the page says."""
        response = self.http.get(path, params=query)
        assert response.is_success, response.text
        is_json = "json" in response.headers["content-type"]
        return words_of(response.json()["html"] if is_json else response.text)

    def panel(self, session_id):
        return self.text_of(f"/ui/s/{session_id}/panel")

    def transcript(self, session_id):
        lines = self.http.post("/ui/window", json={"sessionID": session_id}).text.splitlines()
        return words_of("".join(row[3] for line in lines for row in json.loads(line)["rows"]))

    def finished(self, text="Hello", **fields):
        session_id = self.start(text, **fields)
        assert self.wait(session_id)["outcome"] == "succeeded"
        return session_id

    def messages(self, session_id, containing=""):
        return [each for each in walk(self.http, session_id) if containing in json.dumps(each, ensure_ascii=False)]

    def prompts(self, session_id):
        return [message for message in self.messages(session_id) if role(message) == "user"]

    def sessions(self, **query):
        return self.get("/api/sessions", limit=1000, **query)["sessions"]

    def stop_every_run(self):
        """Also waits for the reports of that, so that nothing calls the model during a later test."""
        rows = self.post("/ui/sessions", {"limit": 200})["html"].split("<a ")
        busy = [re.search(r'data-session-id="([^"]+)"', row)[1] for row in rows if re.search("dot (busy|waiting)", row)]
        for session_id in busy:
            self.http.post(f"/api/sessions/{session_id}/stop", json={"descendants": True})
        parents = {each["id"]: each["parentID"] for each in self.sessions()} if busy else {}
        for session_id in busy:
            self.http.get(f"/api/sessions/{parents.get(session_id) or session_id}/wait?descendants=true&timeout=10")

    def opencode_pid(self):
        with suppress(FileNotFoundError):
            return json.loads((self.server.data / "opencode.json").read_text())["pid"]

    def kill_opencode(self):
        pid = self.opencode_pid()
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: self.opencode_pid() not in (pid, None))
        self.connected()

    def crash_and_restart(self):
        self.server.stop(kill=True)
        self.server.start()
        self.connected()


def environment_with_opencode(home, major=None):
    return home.environment | {"PATH": f"{program(major or home.major).parent}{os.pathsep}{os.environ['PATH']}"}


@contextmanager
def managed(folder, major, **settings):
    home = Home(folder, major, **settings)
    with Server(folder, **environment_with_opencode(home)) as server:
        bench = Harness(home, server)
        try:
            yield bench
        finally:
            pid = bench.opencode_pid()
    home.model.close()
    assert not (pid and is_alive(pid))


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


class Proxy(ThreadingHTTPServer):
    """Passes requests on. `fault(method, path, forward)` may answer in its place: with a status, or "drop"."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.url, self.fault = f"http://127.0.0.1:{self.server_port}", None
        self.upstream = httpx2.Client(base_url=target, timeout=None, limits=httpx2.Limits(max_keepalive_connections=0))
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
        self.upstream.close()


class _Relay(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {
            name: value for name, value in self.headers.items() if name.lower() not in ("host", "accept-encoding")
        }
        upstream, request = self.server.upstream, (self.command, self.path)
        with suppress(ConnectionError, httpx2.HTTPError):
            outcome = self.server.fault and self.server.fault(
                *request, lambda: upstream.request(*request, content=body, headers=headers)
            )
            if outcome and isinstance(outcome, int):
                self.send_error(outcome, "secret /path/on/the/server")
            if outcome:
                return
            with upstream.stream(*request, content=body, headers=headers) as response:
                self.send_response(response.status_code)
                self.send_header("content-type", response.headers.get("content-type", ""))
                self.end_headers()
                for chunk in response.iter_bytes():
                    self.wfile.write(chunk)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = relay  # noqa: N815


@contextmanager
def proxied(folder, major):
    home = Home(folder, major)
    with OpenCode(home) as opencode:
        proxy = Proxy(opencode.url)
        opencode.create("Made first, so that the file exists")
        with Server(folder, "--db", home.database, "--opencode-url", proxy.url, OPENCODE_PASSWORD=PASSWORD) as server:
            bench = Harness(home, server)
            bench.proxy, bench.opencode = proxy, opencode
            yield bench
    proxy.close()
    home.model.close()
