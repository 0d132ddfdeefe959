"""The routes that describe the server itself."""

from functools import cache
from importlib.metadata import version
from typing import Any, Literal

from threadrail.api import Endpoints
from threadrail.domain.credentials import Credentials
from threadrail.index.keeper import IndexKeeper
from threadrail.live.tasks import BackgroundTasks, TaskStatus
from threadrail.openapi import describe
from threadrail.opencode.link import Link
from threadrail.state.database import StateDatabase
from threadrail.wire import Identifier, Wire
from threadrail_web.core import keys


class Health(Wire):
    status: Literal["ok"]


class IndexStatus(Wire):
    ready: bool
    done: int
    total: int


class AgentStatus(Wire):
    state: Literal["connected", "connecting", "absent"]
    problem: str | None  # why no prompt can be sent


class StorageStatus(Wire):
    problem: str | None  # why Threadrail's own data cannot be used


class Status(Wire):
    version: str
    index: IndexStatus
    agent: AgentStatus
    tasks: list[TaskStatus]
    storage: StorageStatus


class Challenge(Wire):
    challenge: Identifier


class Launch(Wire):
    id: str
    proof: str


@cache
def own_version() -> str:
    return version("threadrail")


def status_endpoints(
    others: Endpoints,
    credentials: Credentials,
    keeper: IndexKeeper,
    link: Link,
    tasks: BackgroundTasks,
    state: StateDatabase,
) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/api/health")
    async def health() -> Health:
        """Answers without a token."""
        return Health("ok")

    @endpoints.get(keys.LAUNCH_PATH)
    async def launch(request: Challenge) -> Launch:
        """Shows a page or a command, before it sends anything, that this is its server."""
        return Launch(credentials.launch_id, keys.proof(credentials.launch_key, request.challenge))

    @endpoints.get("/api/status")
    def status() -> Status:
        """The version, the progress of the search index, the connection to OpenCode, and the server's own health."""
        progress = keeper.progress()
        return Status(
            own_version(),
            IndexStatus(progress.ready, progress.done, progress.total),
            AgentStatus(link.state, link.problem),
            tasks.statuses(),
            StorageStatus(state.damage),
        )

    @endpoints.get("/api/openapi.json")
    def openapi() -> dict[str, Any]:
        """This document."""
        return describe([*endpoints, *others], own_version())

    return endpoints
