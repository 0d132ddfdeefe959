"""Decides which OpenCode, if any, a server may drive."""

import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from threadrail.opencode import discovery, sandbox
from threadrail.opencode.api.agent import ToolServer
from threadrail.opencode.api.plugin import install_plugin
from threadrail.opencode.releases import NoServer
from threadrail.opencode.sources import Address, Given, Managed, Source, running_service
from threadrail.opencode.storage.store import Store
from threadrail.settings import Settings

NAMED_FILE = "A database named with --db is only read. To send prompts, give its server’s address with --opencode-url."
READ_ONLY = "Threadrail was started with --read-only."


def choose_source(
    settings: Settings, store: Store, tools: ToolServer, may_migrate: Callable[[], Awaitable[bool]]
) -> Source:
    plugin = install_plugin(settings.folders.data, tools)
    if settings.opencode_url:
        password, username = os.environ.get("OPENCODE_PASSWORD"), os.environ.get("OPENCODE_SERVER_USERNAME")
        return Given(Address(settings.opencode_url, password, username))
    if not settings.demo_home and not settings.discovered:
        return Given(NoServer(NAMED_FILE))
    if settings.read_only:
        return Given((settings.discovered and running_service(os.environ)) or NoServer(READ_ONLY))
    if settings.demo_home is None:
        return Managed(store, settings.folders.data, os.environ, program=None, plugin=plugin, may_migrate=may_migrate)
    return Managed(
        store,
        settings.folders.data,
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
