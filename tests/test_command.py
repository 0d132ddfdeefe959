"""Starting, finding and stopping the server."""

import os
import signal
import socket
import stat
import subprocess

import httpx2
import pytest
from filelock import FileLock

from tests.support.bystander import Bystander
from tests.support.databases import Writer
from tests.support.server import COMMAND, TOKEN, Server, outline_pages, private_environment, run_command
from tests.support.waiting import eventually
from threadrail.demo.project import LONG_SESSION


def test_without_opencode_the_demo_is_served_and_labelled(tmp_path):
    with Server(tmp_path) as server:
        assert f"(demo) is at {server.url}/?token={TOKEN}" in server.log
        assert "npm install -g @opencode/cli" in server.http.get("/").text
        (page,) = outline_pages(server.http, LONG_SESSION)
        assert page["total"] == len(page["entries"]) == 1500
        assert {"user", "assistant", "idle", "compaction"} <= {entry["type"] for entry in page["entries"]}
        assert server.http.get("/api/status").json()["version"]
        assert "/api/session-history/window" in server.http.get("/api/openapi.json").json()["paths"]

        second = run_command(tmp_path, "--data-dir", server.data, "--no-browser")
        assert (second.returncode, second.stdout) == (
            0,
            f"Threadrail is already running at {server.url}/?token={TOKEN}\n",
        )


@pytest.mark.parametrize("major", [2])
def test_a_token_is_made_once_and_kept_private(writer, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "token").write_text("\n")
    with Server(tmp_path, THREADRAIL_TOKEN="", THREADRAIL_DB=str(writer.path)) as server:
        url = server.log.split()[3]
        assert httpx2.get(url).status_code == 303
        assert httpx2.get(f"{server.url}/api/sessions", headers={"authorization": "Bearer"}).status_code == 401
        server.stop()
        server.start()
        assert server.log.split()[3] == url
        assert {stat.S_IMODE(path.stat().st_mode) for path in server.data.iterdir() if path.stat().st_size} == {0o600}


@pytest.mark.parametrize("major", [2])
def test_a_busy_port_is_a_clear_error(writer, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        result = run_command(tmp_path, "--db", writer.path, "--port", port)
    assert (result.returncode, result.stderr) == (1, f"Error: Port {port} is in use. Choose another with --port.\n")


@pytest.mark.parametrize("major", [2])
def test_ctrl_c_stops_it_quietly(writer, tmp_path):
    with Server(tmp_path, "--db", writer.path) as server:
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(20) == 0
        assert len(server.log.splitlines()) == 1


@pytest.mark.parametrize("major", [2])
def test_a_second_launch_refuses_what_the_first_would_not_do(writer, tmp_path):
    other = Writer.empty(tmp_path / "other.db")
    other.close()
    with Server(tmp_path, "--db", writer.path) as server:
        for arguments, code, cause in (
            (["--db", writer.path, "--read-only"], 1, "without --read-only"),
            (["--db", other.path], 1, f"another database, {writer.path}"),
            (["--db", other.path, "run", "Hello"], 2, f"another database, {writer.path}"),
        ):
            second = run_command(tmp_path, "--data-dir", server.data, "--no-browser", *arguments)
            assert (second.returncode, second.stdout, cause in second.stderr) == (code, "", True), second.stderr


@pytest.mark.parametrize("major", [2])
def test_neither_the_browser_nor_a_journal_gets_the_token(writer, tmp_path):
    browser, seen, journal = tmp_path / "browser", tmp_path / "seen", tmp_path / "journal"
    browser.write_text(f'#!/bin/sh\n(echo "$1"; env) > {seen}.new && mv {seen}.new {seen}\n')
    browser.chmod(0o700)
    arguments = ["--db", str(writer.path), "--port", "0", "--public-url", "https://box.example"]
    with journal.open("w") as output:
        stream = os.fstat(output.fileno())
        variables = {"BROWSER": str(browser), "JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        service = subprocess.Popen(
            [*COMMAND, *arguments], env=private_environment(tmp_path, **variables), stdout=output
        )
    try:
        eventually(seen.exists)
        assert TOKEN not in seen.read_text() + journal.read_text()
        assert [httpx2.get(seen.read_text().split()[0]).status_code for _ in range(2)] == [303, 401]
        seen.unlink()
        second = run_command(tmp_path, *arguments, **variables)
        assert f"https://box.example/?token={TOKEN}" in second.stdout
        assert httpx2.get(seen.read_text().split()[0]).status_code == 303
    finally:
        service.terminate()
        service.wait()


@pytest.mark.parametrize("major", [2])
def test_commands_send_nothing_to_another_program_on_the_port(writer, tmp_path):
    server = Server(tmp_path, "--db", writer.path)
    server.stop(kill=True)
    place = "--db", writer.path, "--data-dir", server.data
    with Bystander(server.port) as other:
        assert run_command(tmp_path, "run", "A private prompt", "--model", "a/b", *place).returncode == 5
        assert "is not running" in run_command(tmp_path, "doctor", *place).stdout
        assert other.requests == []
        with FileLock(server.data / "server.lock"):  # as while a server that has closed its port is still stopping
            result = run_command(tmp_path, "run", "A private prompt", "--model", "a/b", *place)
        assert (result.returncode, "Another program answers" in result.stderr) == (5, True)
        ((path, headers, body),) = other.requests
        assert (path.partition("=")[0], body) == ("/ui/launch?challenge", b"")
        assert not headers.keys() & {"authorization", "x-threadrail-key"}
