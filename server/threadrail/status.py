"""The routes that describe the server itself."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Any, Literal

from threadrail.api import Endpoints
from threadrail.openapi import describe
from threadrail.wire import Wire


class Health(Wire):
    status: Literal["ok"]


class IndexStatus(Wire):
    ready: bool
    done: int
    total: int


class AgentStatus(Wire):
    state: Literal["connected", "connecting", "absent"]
    problem: str | None  # why no prompt can be sent


class Status(Wire):
    version: str
    index: IndexStatus
    agent: AgentStatus


@cache
def own_version() -> str:
    return version("threadrail")


def status_endpoints(
    others: Endpoints, index: Callable[[], IndexStatus], agent: Callable[[], AgentStatus]
) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/api/health")
    async def health() -> Health:
        """Answers without a token."""
        return Health("ok")

    @endpoints.get("/api/status")
    def status() -> Status:
        """The version, the progress of the search index, and the connection to OpenCode."""
        return Status(own_version(), index(), agent())

    @endpoints.get("/api/openapi.json")
    def openapi() -> dict[str, Any]:
        """This document."""
        return describe([*endpoints, *others], own_version())

    return endpoints
