"""schemathesis, on the API's own description."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import BEARER, TOKEN, Server

SETTINGS = """
parameters = { "path.sessionID" = "ses_a" }
checks.not_a_server_error.expected-statuses = ["2xx", "4xx", "502"] # 502: there is no OpenCode to send to
"""


@pytest.mark.parametrize("major", [2])
@pytest.mark.slow
def test_no_request_makes_a_500(writer, tmp_path):
    writer.session(messages=20)
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    with Server(tmp_path, "--db", writer.path) as server:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/api/openapi.json",
            "--seed",
            "1",
        ]
        command += ["--header", f"authorization: {BEARER['authorization']}", "--phases", "coverage,fuzzing"]
        command += ["--checks", "not_a_server_error,response_schema_conformance", "--max-examples", "10"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-6000:]
        assert TOKEN not in server.log.split("\n", 1)[1]
