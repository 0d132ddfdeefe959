"""Real Chromium against the real command. Any error in a page fails its test."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from e2e.reader import Reader
from tests.support.databases import Writer
from tests.support.server import Server
from threadrail.demo.project import write_demo

BROWSERS = Path(__file__).parent.parent / ".tools" / "browsers"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# This list replaces Playwright's own. The first two lines would each start a process for every window.
UNUSED_FEATURES = """
    SpareRendererForSitePerProcess PreloadTopChromeWebUI InitialWebUI WebUIReloadButton
    WebUIOmniboxPopup WebUIOmniboxAimPopup WebUIOmniboxFullPopup
    OptimizationHints NetworkTimeServiceQuerying MediaRouter LensOverlay AimEnabled Translate HttpsUpgrades
    PaintHolding DestroyProfileOnBrowserClose AvoidUnnecessaryBeforeUnloadCheckSync
""".split()  # noqa: SIM905

expect.set_options(timeout=20_000)


def launch_options():
    on_path = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
    executable = os.environ.get("THREADRAIL_CHROMIUM") or next(filter(None, on_path), None)
    # Playwright hides scrollbars, and then their thumbs cannot be dragged.
    options = {
        "args": [*QUIET, f"--disable-features={','.join(UNUSED_FEATURES)}"],
        "ignore_default_args": ["--hide-scrollbars"],
    }
    return options | ({"executable_path": executable} if executable else {"channel": "chromium"})


@pytest.fixture(scope="package")
def playwright():
    os.environ["PLAYWRIGHT_BROWSERS_PATH"] = str(BROWSERS)
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="package")
def browser(playwright):
    with closing(playwright.chromium.launch(**launch_options())) as launched:
        yield launched


@pytest.fixture(scope="session")
def demo_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo(folder / "opencode.db", folder / "ledgerline", folder / "state.db")
    return folder / "opencode.db"


@pytest.fixture
def demo(demo_file, tmp_path):
    """A writer on the test's own copy of the demo."""
    with closing(Writer(shutil.copy(demo_file, tmp_path / "opencode.db"))) as writer:
        yield writer


@pytest.fixture(scope="session")
def shared_server(demo_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    with Server(folder, "--db", demo_file) as running:
        yield running


@pytest.fixture
def server(request, tmp_path):
    """Serves the demo. A test that changes it, or stops the server, asks for `demo` too, and gets a server of its own."""
    if "demo" not in request.fixturenames:
        yield request.getfixturevalue("shared_server")
        return
    with Server(tmp_path, "--db", request.getfixturevalue("demo").path) as running:
        yield running


@pytest.fixture
def visit(browser):
    readers = []

    def open_page(server, path="/", *, context=None, before=None, **options):
        context = context or browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options)
        readers.append(Reader(context.new_page(), server))
        if before:
            before(readers[-1])
        return readers[-1].open(path)

    yield open_page
    for reader in readers:
        reader.page.context.close()
    assert not [error for reader in readers for error in reader.errors]


@pytest.fixture
def reader(visit, server):
    """At the end of the 1,500-message session, with its rail complete."""
    return visit(server, "/s/ses_demo_long").with_rail()


@pytest.fixture
def chat(visit, bench):
    """In a session of real OpenCode that has had one turn."""
    session_id = bench.finished("First prompt")
    return visit(bench.server, f"/s/{session_id}", permissions=["clipboard-read", "clipboard-write"])
