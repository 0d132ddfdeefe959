"""The routes that describe the server itself."""

from functools import cache
from importlib.metadata import version
from typing import Any, Literal

from threadrail.domain.credentials import Credentials
from threadrail.domain.wire import Identifier, Wire
from threadrail.http.endpoints import Endpoints
from threadrail.http.openapi import describe
from threadrail.index.process import IndexProcess
from threadrail.live.connections import Connections
from threadrail.live.tasks import BackgroundTasks, TaskStatus
from threadrail.state.database import StateDatabase
from threadrail_shared import keys
from threadrail_shared.replies import IndexStatus, SourceDetails, SourceState


class Health(Wire):
    status: Literal["ok"]


class StorageStatus(Wire):
    problem: str | None  # why Threadrail's own data cannot be used


class Status(Wire):
    version: str
    index: IndexStatus
    agent: SourceState  # of the default source
    sources: dict[str, SourceDetails]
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
    index_process: IndexProcess,
    connections: Connections,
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
        """The version, the progress of the search index, the connection to each source, and the server's own health."""
        progress = index_process.progress()
        return Status(
            own_version(),
            IndexStatus(ready=progress.ready, done=progress.done, total=progress.total),
            SourceState(state=connections.default.state, problem=connections.default.problem),
            connections.states()["sources"],
            tasks.statuses(),
            StorageStatus(state.damage),
        )

    @endpoints.get("/api/openapi.json")
    def openapi() -> dict[str, Any]:
        """This document."""
        return describe([*endpoints, *others], own_version())

    return endpoints
