"""Threadrail itself: as the real command in a process, or as its application in this one."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import AsyncMock, patch

import httpx2
from starlette.testclient import TestClient

from tests.support.waiting import eventually
from threadrail.app import create_app
from threadrail.cli.connectors import make_connectors
from threadrail.domain.credentials import Credentials
from threadrail.domain.settings import Folders, Settings
from threadrail.index.process import IndexProcess
from threadrail.sources.opencode.history import OpenCodeHistory

TOKEN = "threadrail-test-token"
BEARER = {"authorization": f"Bearer {TOKEN}"}
CREDENTIALS = Credentials(TOKEN, "http://127.0.0.1:4747")  # of an application in this process
COMMAND = [sys.executable, "-m", "threadrail"]


def private_environment(folder, **variables):
    """No agent, and nothing of the developer's, is within its reach."""
    folders = os.environ["PATH"].split(os.pathsep)
    path = [each for each in folders if not any(Path(each, name).exists() for name in ("opencode", "claude", "codex"))]
    return {"PATH": os.pathsep.join(path), "HOME": str(folder), "THREADRAIL_TOKEN": TOKEN} | variables


def run_command(folder, *arguments, stdin=None, **variables):
    environment = private_environment(folder, **variables)
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, env=environment, cwd=folder, capture_output=True, text=True, input=stdin, timeout=120
    )


class Server:
    def __init__(self, folder, *arguments, port=0, command=COMMAND, **variables):
        self.folder, self.data = folder, folder / "data"
        self._command = [*command, "--no-browser", "--data-dir", str(self.data), *map(str, arguments)]
        self._environment = private_environment(folder, **variables)
        self._log = folder / "threadrail.log"
        self.port = port
        self.expects_errors = False
        self.start()

    def start(self):
        with self._log.open("w") as output:
            self.process = subprocess.Popen(
                [*self._command, "--port", str(self.port)],
                env=self._environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        pattern = r"http://127.0.0.1:(\d+)"
        eventually(lambda: re.search(pattern, self.log) or self.process.poll() is not None)
        found = re.search(pattern, self.log)
        assert found, self.log
        self.url, self.port = found[0], int(found[1])
        self.http = httpx2.Client(base_url=self.url, headers=BEARER, timeout=90)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def agent_headers(self):
        """What OpenCode sends to /mcp during this launch."""
        connection = json.loads((self.data / "threadrail-plugin.json").read_text())
        return {"authorization": connection["headers"]["authorization"]}

    def stop(self, kill=False):
        self.http.close()
        (self.process.kill if kill else self.process.terminate)()
        self.process.wait()
        assert self.expects_errors or "Traceback" not in self.log, self.log

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


@contextmanager
def application(database, folder, more_sources=(), **settings):
    folders = Folders(folder / "data", folder / "data")
    folders.create()
    options = Settings(database=database, folders=folders, credentials=CREDENTIALS, **settings)
    sources = [OpenCodeHistory(database), *more_sources]
    with patch.object(IndexProcess, "run", AsyncMock()):  # no indexer, so no answer depends on its progress
        app = create_app(options, sources, make_connectors(options), indexer_command=())
    with TestClient(app, base_url="http://127.0.0.1:4747", headers=BEARER, follow_redirects=False) as client:
        yield client
    for source in sources:
        source.close()


def history(http, route, session_id, expect=200, **fields):
    response = http.post(f"/api/session-history/{route}", json={"sessionID": session_id, **fields})
    assert response.status_code == expect, response.text
    return response.json()


def message_id(message):
    return message["info"]["id"] if "info" in message else message["id"]


def window(http, session_id, kind, anchor=None, **fields):
    return history(
        http, "window", session_id, target={"kind": kind} | ({"messageID": anchor} if anchor else {}), **fields
    )


def walk(http, session_id):
    """Every message, by following the windows from the oldest."""
    found, target = {}, {"kind": "oldest"}
    while target:
        answer = history(http, "window", session_id, target=target)
        found |= {message_id(message): message for message in answer["messages"]}
        target = answer["newer"]
    return list(found.values())


def outline_pages(http, session_id, **fields):
    pages = [history(http, "outline", session_id, **fields)]
    while pages[-1]["cursor"]:
        pages.append(history(http, "outline", session_id, cursor=pages[-1]["cursor"], **fields))
    return pages
