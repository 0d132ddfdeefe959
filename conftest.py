"""Fixtures that tests/ and e2e/ share."""

from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from tests.support.databases import Writer
from tests.support.harness import managed
from tests.support.server import application

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=[2, 1], ids=["2.x", "1.x"])
def major(request):
    return request.param


@pytest.fixture
def writer(tmp_path, major):
    with closing(Writer.empty(tmp_path / "opencode.db", major)) as opened:
        yield opened


@pytest.fixture
def http(writer, tmp_path):
    with application(writer.path, tmp_path) as client:
        yield client


@pytest.fixture
def anyio_backend():
    return "asyncio"


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Also run the tests that are marked as slow.")


def _is_slow(item):
    if item.get_closest_marker("slow_on_1x"):
        return "1.x" in item.callspec.id
    return item.get_closest_marker("slow") is not None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Leaves out the slow tests, and keeps those that share an OpenCode on one worker."""
    slow = [] if config.getoption("--all") else [item for item in items if _is_slow(item)]
    config.hook.pytest_deselected(items=slow)
    items[:] = [item for item in items if item not in slow]
    for item in items:
        major = getattr(item, "callspec", None) and item.callspec.params.get("shared_bench")
        if major and not item.get_closest_marker("xdist_group"):
            area = "pages" if "browser" in item.fixturenames else "api"
            item.add_marker(pytest.mark.xdist_group(f"{area}-{major}"))


@pytest.fixture(scope="session", params=[2, 1], ids=["2.x", "1.x"])
def shared_bench(request, tmp_path_factory):
    commands = {"greet": {"template": "Greet $ARGUMENTS warmly", "description": "Say hello"}}
    with managed(
        tmp_path_factory.mktemp("bench"), request.param, **{"commands" if request.param == 2 else "command": commands}
    ) as running:
        yield running


@pytest.fixture
def bench(shared_bench):
    """Threadrail with the real OpenCode that it has started. Tests share it, and each makes sessions of its own."""
    improvise = shared_bench.model.improvise
    yield shared_bench
    shared_bench.model.improvise = improvise
    shared_bench.stop_every_run()


@pytest.fixture
def own_bench(tmp_path, major):
    """The same, for a test that counts all sessions or kills processes at random."""
    with managed(tmp_path, major) as running:
        yield running
