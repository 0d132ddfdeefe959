"""Real Claude Code and Codex, in a private home, with the scripted model. Tests speak to them as an editor would."""

import json
import os
import subprocess
import uuid
from contextlib import closing, contextmanager

from tests.support.model_apis import ModelApis
from tests.support.opencode import TOOLS

CLAUDE = TOOLS / "claude" / "claude_agent_sdk" / "_bundled" / "claude"
CODEX = TOOLS / "codex" / "codex_cli_bin" / "bin" / "codex"
DENIED = "forbidden"  # a call that has this word is not permitted
CODEX_SETTINGS = """
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


class ProgramHome:
    def __init__(self, folder):
        self.path, self.project = folder / "home", folder / "project"
        self.claude_dir, self.codex_dir = self.path / ".claude", self.path / ".codex"
        self.model = ModelApis()
        for each in (self.project, self.claude_dir, self.codex_dir, self.path / "tmp"):
            each.mkdir(parents=True)
        (self.project / "calc.py").write_text("def add(a, b):\n    return a - b\n")
        (self.codex_dir / "config.toml").write_text(CODEX_SETTINGS.format(url=self.model.url))
        self.environment = {
            "HOME": str(self.path),
            "TMPDIR": str(self.path / "tmp"),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def close(self):
        self.model.close()

    def run(self, *command):
        return subprocess.run(
            command, env=self.environment, cwd=self.project, input="", capture_output=True, text=True, timeout=20
        )

    @contextmanager
    def claude(self, *flags):
        streams = ("--input-format", "stream-json", "--output-format", "stream-json", "--include-partial-messages")
        asking = ("--permission-prompt-tool", "stdio", "--permission-mode", "manual")
        with closing(Claude(self, CLAUDE, "-p", "--verbose", "--model", "sonnet", *streams, *asking, *flags)) as claude:
            claude.control("initialize")
            yield claude

    @contextmanager
    def codex(self):
        with closing(Codex(self, CODEX, "app-server")) as codex:
            codex.call("initialize", clientInfo={"name": "tests", "version": "0"})
            codex.write({"method": "initialized"})
            yield codex


class _Program:
    def __init__(self, home, *command):
        assert command[0].exists(), f"{command[0]} is not installed: run scripts/test"
        self.home = home
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, env=home.environment, cwd=home.project, text=True, **pipes)

    def write(self, message):
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def until(self, **fields):
        """Reads on, answering what the program asks, up to a message that has these fields."""
        for message in map(json.loads, self.process.stdout):
            self._answer(message)
            if fields.items() <= message.items():
                return message
        raise AssertionError(f"The program ended before {fields}")

    def close(self):
        self.process.communicate(timeout=30)


class Claude(_Program):
    def control(self, subtype, **fields):
        self.write(
            {"type": "control_request", "request_id": str(uuid.uuid4()), "request": {"subtype": subtype} | fields}
        )
        return self.until(type="control_response")

    def send(self, content, until="result"):
        self.write({"type": "user", "uuid": str(uuid.uuid4()), "message": {"role": "user", "content": content}})
        return self.until(type=until)

    def _answer(self, message):
        if message["type"] != "control_request":
            return
        given = message["request"]["input"]
        answers = {asked["question"]: "Blue" for asked in given.get("questions", ())}
        decision = {"behavior": "allow", "updatedInput": given | ({"answers": answers} if answers else {})}
        if DENIED in str(given):
            decision = {"behavior": "deny", "message": "Not that."}
        response = {"subtype": "success", "request_id": message["request_id"], "response": decision}
        self.write({"type": "control_response", "response": response})


class Codex(_Program):
    def call(self, method, **parameters):
        key = str(uuid.uuid4())
        self.write({"id": key, "method": method, "params": parameters})
        answer = self.until(id=key)
        assert "result" in answer, answer
        return answer["result"]

    def start_thread(self):
        settings = {"approvalPolicy": "untrusted", "sandbox": "danger-full-access"}
        return self.call("thread/start", cwd=str(self.home.project), **settings)["thread"]["id"]

    def send(self, thread, text, *more, until="turn/completed"):
        """Gives the turn's ID."""
        turn = self.call("turn/start", threadId=thread, input=[{"type": "text", "text": text}, *more])["turn"]
        self.until(method=until)
        return turn["id"]

    def _answer(self, message):
        if "method" in message and "id" in message:
            self.write({"id": message["id"], "result": {"decision": "decline" if DENIED in str(message) else "accept"}})
