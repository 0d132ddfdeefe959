"""Starting, finding and stopping the server."""

import signal
import socket
import stat

import httpx2
import pytest

from tests.support.server import TOKEN, Server, outline_pages, run_command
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
    with Server(tmp_path, THREADRAIL_TOKEN="", THREADRAIL_DB=str(writer.path)) as server:
        url = server.log.split()[3]
        assert httpx2.get(url).status_code == 303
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
