"""Threadrail and its peers, each started on the corpus and driven as a person would."""

import base64
import os
import re
import shutil
import subprocess
from contextlib import closing, contextmanager, suppress

import httpx2
import psutil

from bench.corpus import message_id, session_id
from bench.results import OURS
from tests.support.opencode import Home, OpenCode, free_port
from tests.support.server import TOKEN, Server
from tests.support.waiting import eventually

INDEX_SECONDS = 3600


def resident_mb(pid):
    """With its children."""
    process = psutil.Process(pid)
    return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e6


def wait_for_index(server):
    eventually(lambda: server.http.get("/api/status").json()["index"]["ready"], INDEX_SECONDS)


class Threadrail:
    name, counter = OURS, "[data-testid=find-count]"

    def __init__(self, server):
        self.url, self.pid = server.url, server.process.pid

    @classmethod
    @contextmanager
    def serve(cls, database, folder):
        with Server(folder, "--db", database) as server:
            wait_for_index(server)
            yield cls(server)

    def sign_in(self, context):
        """Leaves the key in the browser's storage, and none of Threadrail's files in its cache."""
        page = context.new_page()
        page.route("**/static/**", lambda route: route.abort())
        page.goto(f"{self.url}/?token={TOKEN}")
        page.wait_for_selector("#app", state="attached")
        page.unroute_all()
        page.goto("about:blank")

    def address(self, size):
        return f"{self.url}/s/{session_id(size)}"

    def link(self, size, index):
        return f"{self.address(size)}/m/{message_id(size, index)}"

    def entry(self, page, size):
        return page.locator(f"[data-session-id={session_id(size)}]")


class OpenCodeApp:
    name, counter, link = "OpenCode", None, None  # it finds in loaded messages only, and has no link to one

    def __init__(self, opencode):
        self.opencode, self.url, self.pid = opencode, opencode.url, opencode.process.pid

    @classmethod
    @contextmanager
    def serve(cls, database, folder):
        home = Home(folder, 2)
        home.database.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(database, home.database)  # it writes to its file
        with closing(home.model), OpenCode(home) as opencode:
            yield cls(opencode)

    def sign_in(self, context):
        code = self.opencode.call("POST", "/api/pair")["code"]
        context.request.get(f"{self.url}/auth/connect/{code}", max_redirects=0, headers={"accept": "text/html"})

    def address(self, size):
        server = base64.urlsafe_b64encode(self.url.encode()).decode().rstrip("=")
        return f"{self.url}/server/{server}/session/{session_id(size)}"

    def entry(self, page, size):
        tab = page.locator("a", has_text=re.compile(f"Long session of {size}$"))
        if tab.count():
            return tab.first
        page.get_by_role("button", name="Home").click()
        page.wait_for_timeout(700)
        return page.get_by_text(f"Long session of {size}", exact=True).first


class AgentsView:
    name, counter = "agentsview", ".kit-find-bar__counter"

    def __init__(self, url, pid):
        self.url, self.pid = url, pid

    @classmethod
    @contextmanager
    def serve(cls, database, folder, program):
        port = free_port()
        shutil.copyfile(database, folder / "opencode.db")
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "OPENCODE_DIR": folder,
            "AGENTSVIEW_TELEMETRY_ENABLED": "0",
        }
        command = [program, "serve", "--port", str(port), "--no-browser", "--no-update-check"]
        process = psutil.Popen(command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

        def answers():
            with suppress(httpx2.HTTPError):
                return httpx2.get(f"http://127.0.0.1:{port}/api/v1/sessions/opencode:{session_id(1500)}").is_success

        try:
            eventually(answers, INDEX_SECONDS)
            eventually(lambda: process.cpu_percent(2) < 10, INDEX_SECONDS)
            yield cls(f"http://127.0.0.1:{port}", process.pid)
        finally:
            for each in (*process.children(recursive=True), process):
                each.kill()
            process.wait()

    def sign_in(self, context):
        context.add_init_script("localStorage['agentsview-follow-latest'] = true")  # it then opens a session at its end

    def address(self, size):
        return self.link(size, size - 1)

    def link(self, size, index):
        return f"{self.url}/sessions/opencode:{session_id(size)}?msg={index}"

    def entry(self, page, size):
        return page.get_by_text(f"Long session of {size}", exact=True).first
