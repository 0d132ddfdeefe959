"""The one place where the server's parts are wired together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware

from threadrail.api import Endpoints
from threadrail.history.catalog import Catalog
from threadrail.history.outline import Outlines
from threadrail.history.routes import history_endpoints
from threadrail.live.hub import Hub
from threadrail.live.routes import live_route
from threadrail.live.watcher import Watcher
from threadrail.opencode.storage.store import Store
from threadrail.pages.assets import Assets
from threadrail.pages.fragments import fragment_endpoints
from threadrail.pages.routes import page_endpoints
from threadrail.security import AccessControl, Credentials
from threadrail.settings import Settings
from threadrail.status import AgentStatus, IndexStatus, status_endpoints


def create_app(settings: Settings, store: Store) -> Starlette:
    assets, hub = Assets(), Hub()
    catalog, outlines, watcher = Catalog(store), Outlines(store), Watcher(store, hub)

    endpoints = Endpoints(
        history_endpoints(store, catalog, outlines)
        + fragment_endpoints(store, catalog, outlines)
        + page_endpoints(store, catalog, assets, demo=settings.demo, read_only=settings.read_only)
    )
    endpoints = Endpoints(
        status_endpoints(endpoints, lambda: IndexStatus(False, 0, 0), lambda: AgentStatus("absent")) + endpoints
    )

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with asyncio.TaskGroup() as group:
            workers = [group.create_task(watcher.run())]
            yield
            for worker in workers:
                worker.cancel()

    access = Middleware(
        AccessControl,
        credentials=Credentials(settings.token),
        host=settings.host,
        public_url=settings.public_url,
        read_only=settings.read_only,
        reading_posts={each.path for each in endpoints if each.method == "POST" and not each.writes},
    )
    routes = [*(each.route() for each in endpoints), live_route(hub, lambda: assets.build), *assets.routes()]
    return Starlette(routes=routes, middleware=[access], lifespan=lifespan)
