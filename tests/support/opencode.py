"""Real OpenCode, in a private home, with the scripted model."""

import json
import os
import re
import socket
import subprocess
from pathlib import Path

import httpx2

from tests.support.waiting import eventually
from threadrail.demo.model import ScriptedModel, text_of
from threadrail.sources.opencode import discovery, sandbox

TOOLS = Path(__file__).parents[2] / ".tools"
PASSWORD = "opencode-test-password"
API_KEY = "sk-provider-key-that-must-not-leak"
SLOW = {"text": "word ", "repeat": 4000, "delay": 0.05}
QUESTION = {
    "question": "Which colour?",
    "header": "Colour",
    "options": [{"label": colour, "description": ""} for colour in ("Red", "Blue")],
}


def program(major):
    path = TOOLS / f"opencode-{major}" / "node_modules" / ".bin" / "opencode"
    assert path.exists(), f"OpenCode {major}.x is not installed: run scripts/test"
    return path


def posing_as(folder, version, major=1):
    """A PATH whose `opencode` is the real one, but prints another version."""
    wrapper = folder / "bin" / "opencode"
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo "{version}" && exit\nexec "{program(major)}" "$@"\n')
    wrapper.chmod(0o700)
    return f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}"


def script(*steps, text="Go"):
    return f"{text} @@{json.dumps(steps)}"


def tool(name, **arguments):
    return [f"threadrail_{name}", arguments]


class RecordingModel(ScriptedModel):
    def __init__(self):
        self.requests = []
        self.improvise = lambda prompt, since: {"text": "Noted."}
        super().__init__(lambda prompt, since, tools: self.improvise(prompt, since))

    def answer(self, request):
        self.requests.append(request)
        return super().answer(request)

    def turns(self, words):
        """The calls, other than for a title, whose latest prompt has these words."""
        prompts = ((r, [m for m in r["messages"] if m["role"] == "user"][-1]) for r in self.requests if r.get("tools"))
        return [request for request, prompt in prompts if words in text_of(prompt)]


class Home:
    def __init__(self, folder, major, **settings):
        self.major = major
        self.model = RecordingModel()
        self.environment = sandbox.prepare(folder / "home", major, self.model.url, api_key=API_KEY, **settings)
        self.database = discovery.find_database(self.environment)
        self.project = folder / "project"
        self.project.mkdir(exist_ok=True)
        (self.project / "README.md").write_text("hello\n")
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for command in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-q", "--allow-empty", "-m", "Start"]):
            subprocess.run(["git", *identity, *command], cwd=self.project, check=True)

    def shell(self, command):
        return ["shell" if self.major == 2 else "bash", {"command": command, "description": "A command"}]

    def edit(self, name, old, new):
        return ["edit", {"path" if self.major == 2 else "filePath": name, "oldString": old, "newString": new}]

    def write(self, name, content):
        return ["write", {"path" if self.major == 2 else "filePath": name, "content": content}]


class OpenCode:
    def __init__(self, home, major=None, port=0, arguments=(), **variables):
        self.home, self.major = home, major or home.major
        passwords = {"OPENCODE_PASSWORD": PASSWORD, "OPENCODE_SERVER_PASSWORD": PASSWORD}
        log = home.project.parent / f"opencode-{id(self)}.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [
                    program(self.major),
                    "serve",
                    "--hostname",
                    "127.0.0.1",
                    "--port",
                    str(port or free_port()),
                    *arguments,
                ],
                env=home.environment | passwords | variables,
                cwd=home.project,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.url = eventually(lambda: re.search(r"http://127.0.0.1:\d+", log.read_text()), 60)[0]
        self.http = httpx2.Client(base_url=self.url, auth=("opencode", PASSWORD), timeout=60)

    def call(self, method, path, body=None, **query):
        response = self.http.request(method, path, json=body, params=query)
        assert response.is_success, response.text
        answer = response.json() if response.content else None
        return answer["data"] if path.startswith("/api/") and isinstance(answer, dict) and "data" in answer else answer

    def create(self, title="Test"):
        if self.major == 2:
            return self.call(
                "POST", "/api/session", {"title": title, "location": {"directory": str(self.home.project)}}
            )["id"]
        return self.call("POST", "/session", {"title": title})["id"]

    def send(self, session_id, text):
        if self.major == 2:
            self.call("POST", f"/api/session/{session_id}/prompt", {"text": text})
        else:
            self.call("POST", f"/session/{session_id}/prompt_async", {"parts": [{"type": "text", "text": text}]})

    def converse(self, session_id, text):
        if self.major == 2:
            self.send(session_id, text)
            self.call("POST", f"/api/experimental/session/{session_id}/wait")
        else:
            self.call("POST", f"/session/{session_id}/message", {"parts": [{"type": "text", "text": text}]})

    def messages(self, session_id):
        if self.major == 2:
            return self.call("GET", f"/api/experimental/session/{session_id}/export")["messages"]
        return self.call("GET", f"/session/{session_id}/message")

    def stop(self, kill=False):
        self.http.close()
        (self.process.kill if kill else self.process.terminate)()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
