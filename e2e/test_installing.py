"""An installed Threadrail runs outside the checkout.

THREADRAIL_PYTHONS names interpreters, separated as in PATH, on which to try a git install too.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from e2e.reader import LONG, nth
from tests.support.server import Server

ROOT = Path(__file__).parent.parent
UV = Path(sys.executable).with_name("uv")
PYTHONS = list(filter(None, os.environ.get("THREADRAIL_PYTHONS", "").split(os.pathsep)))
WAYS = [(python, source) for python in PYTHONS for source in ("wheel", "git")] or [(sys.executable, "wheel")]


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("python", "source"), WAYS)
@pytest.mark.slow
def test_the_demo_runs(visit, tmp_path, python, source):
    def uv(*arguments):
        places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
        subprocess.run(
            [UV, *arguments, "--quiet", "--python", python], env=os.environ | places, cwd=tmp_path, check=True
        )

    if source == "wheel":
        uv("build", ROOT, "--out-dir", tmp_path)
    uv("tool", "install", next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"))
    with Server(tmp_path, "--demo", command=[tmp_path / "bin" / "threadrail"]) as server:
        reader = visit(server, f"/s/{LONG}/m/{nth(700)}").with_rail(1500)
        expect(reader.page.locator("html")).to_have_attribute("data-boot", "snapshot")
        reader.page.keyboard.press("Control+k")
        reader.page.keyboard.type("invoice")
        expect(reader.page.locator(".option.hit").first).to_be_visible()
