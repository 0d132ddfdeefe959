"""Decides which program, if any, a server may drive for each source."""

import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from threadrail.domain.driver import Connector
from threadrail.domain.errors import NoDriver
from threadrail.domain.settings import READ_ONLY, Settings
from threadrail.sources.opencode import NAME as OPENCODE
from threadrail.sources.opencode import discovery, sandbox
from threadrail.sources.opencode.api.plugin import install_plugin
from threadrail.sources.opencode.connector import OpenCodeConnector
from threadrail.sources.opencode.history import OpenCodeHistory
from threadrail.sources.opencode.servers import Address, GivenServer, ManagedServer, ServerSupply, running_service

NAMED_FILE = "A database named with --db is only read. To send prompts, give its server’s address with --opencode-url."


async def _decline() -> bool:
    return False


def make_connectors(settings: Settings, may_migrate: Callable[[], Awaitable[bool]] = _decline) -> dict[str, Connector]:
    """Makes a connector for each source that can be driven."""
    if settings.database is None:
        return {}
    history = OpenCodeHistory(settings.database, may_be_absent=True)
    return {OPENCODE: OpenCodeConnector(_opencode_supply(settings, history, may_migrate), history)}


def _opencode_supply(
    settings: Settings, history: OpenCodeHistory, may_migrate: Callable[[], Awaitable[bool]]
) -> ServerSupply:
    folder = settings.folders.data
    plugin = install_plugin(folder, settings.tool_server)
    if settings.opencode_url:
        password, username = os.environ.get("OPENCODE_PASSWORD"), os.environ.get("OPENCODE_SERVER_USERNAME")
        return GivenServer(Address(settings.opencode_url, password, username))
    if not settings.demo_home and not settings.discovered:
        return GivenServer(NoDriver(NAMED_FILE))
    if settings.read_only:
        service = running_service(os.environ) if settings.discovered else None
        return GivenServer(service or NoDriver(READ_ONLY))
    if settings.demo_home is None:
        return ManagedServer(history, folder, os.environ, program=None, plugin=plugin, may_migrate=may_migrate)
    return ManagedServer(
        history,
        folder,
        sandbox.environment(settings.demo_home),
        program=discovery.find_program(os.environ, os.environ.get("THREADRAIL_DEMO_OPENCODE") or "opencode"),
        plugin=plugin,
        may_migrate=may_migrate,
        prepare=_demo_preparation(settings.demo_home),
    )


def _demo_preparation(home: Path) -> Callable[[int], None]:
    from threadrail.demo.improvisation import improvise
    from threadrail.demo.model import ScriptedModel

    model = ScriptedModel(improvise)

    def prepare(major: int) -> None:
        sandbox.prepare(home, major, model.url)

    return prepare
