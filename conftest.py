"""Fixtures that tests/ and e2e/ share."""

from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from tests.support.databases import Writer
from tests.support.server import application
from tests.support.workbench import managed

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


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(major, id=f"{major}.x", marks=pytest.mark.xdist_group(f"opencode-{major}")) for major in (2, 1)
    ],
)
def bench(request, tmp_path_factory):
    """Threadrail with the real OpenCode that it has started, shared by the tests of a module."""
    commands = {"greet": {"template": "Greet $ARGUMENTS warmly", "description": "Say hello"}}
    with managed(
        tmp_path_factory.mktemp("bench"), request.param, **{"commands" if request.param == 2 else "command": commands}
    ) as running:
        yield running
