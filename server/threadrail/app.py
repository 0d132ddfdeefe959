"""The one place where the server's parts are wired together."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Route

from threadrail.agent_source import choose_source
from threadrail.api import Endpoints
from threadrail.conversations.actions import action_endpoints
from threadrail.conversations.choices import Choices
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.routes import prompt_endpoints, run_endpoints
from threadrail.conversations.runs import Runs
from threadrail.conversations.service import Conversations
from threadrail.export.formats import Exporter
from threadrail.export.routes import export_endpoints
from threadrail.history.catalog import Catalog
from threadrail.history.outline import Outlines
from threadrail.history.routes import history_endpoints
from threadrail.index.file import IndexFile
from threadrail.index.keeper import IndexKeeper
from threadrail.index.totals import Totals
from threadrail.live.activity import Activity
from threadrail.live.hub import Hub
from threadrail.live.routes import live_route
from threadrail.live.streams import Streams
from threadrail.live.tasks import BackgroundTasks
from threadrail.live.watcher import Watcher
from threadrail.opencode.api.agent import ToolServer
from threadrail.opencode.link import Link
from threadrail.opencode.storage.store import Store
from threadrail.pages.assets import Assets
from threadrail.pages.controls import control_endpoints
from threadrail.pages.fragments import fragment_endpoints
from threadrail.pages.routes import page_endpoints
from threadrail.pages.shell import shell_page
from threadrail.render.templating import warm_up
from threadrail.reports.courier import Courier
from threadrail.reports.routes import report_endpoints
from threadrail.reports.service import Reports
from threadrail.reports.spawn_store import SpawnStore
from threadrail.reports.spawning import Spawner
from threadrail.reports.store import ReportStore
from threadrail.reports.supervisor import Supervisor
from threadrail.reports.tools import delegation_tools
from threadrail.reports.wiring import McpEndpoint, ToolProvider
from threadrail.review.inspector import inspector_endpoints
from threadrail.review.routes import review_endpoints
from threadrail.review.worktree_routes import worktree_endpoints
from threadrail.search.finder import Finder
from threadrail.search.routes import search_endpoints, search_tool
from threadrail.search.service import Search
from threadrail.security import AccessControl
from threadrail.settings import Settings
from threadrail.state.database import StateDatabase
from threadrail.state.journal import Journal
from threadrail.status import status_endpoints


async def _decline() -> bool:
    return False


def create_app(settings: Settings, store: Store, may_migrate: Callable[[], Awaitable[bool]] = _decline) -> Starlette:
    """`app.state.runs_at_stake()` counts the runs that stopping the server would end."""
    credentials, assets, hub = settings.credentials, Assets(), Hub()
    state = StateDatabase(settings.folders.state)
    journal, spawns, report_store = Journal(state), SpawnStore(state), ReportStore(state)

    index = IndexFile(settings.folders.index)
    catalog, outlines, watcher = Catalog(store, spawns.parents), Outlines(store, index.ranges), Watcher(store, hub)
    keeper, finder = (
        IndexKeeper(store.path, settings.folders, index, hub),
        Finder(store, outlines, index, report_store.find),
    )
    search = Search(store, catalog, index, finder, report_store.find, keeper.is_ready)
    totals = Totals(index)

    tool_server = ToolServer(f"{credentials.origin}/mcp", credentials.agent_token)
    source = choose_source(settings, store, tool_server, may_migrate)
    link = Link(source, store, read_only=settings.read_only)
    activity, streams, choices = Activity(catalog, state, hub), Streams(hub), Choices()
    ownership = Ownership(store, link, activity)
    provider = ToolProvider(link, catalog, activity, tool_server)
    conversations = Conversations(store, journal, link, activity, ownership, choices, provider.provide)
    runs = Runs(store, catalog, link, activity, ownership)
    link.on_connect += [activity.read_again, streams.forget]
    link.on_event += [activity.apply, streams.apply, watcher.on_event]
    link.on_change.append(lambda: hub.set_state("agent", state=link.state, problem=link.problem))

    reports = Reports(catalog, report_store)
    spawner = Spawner(store, catalog, spawns, link, activity, choices, conversations, settings.folders.worktrees)
    courier = Courier(store, journal, report_store, spawns, conversations)
    supervisor = Supervisor(store, catalog, link, activity, ownership, spawns, spawner, report_store, reports, courier)
    tools = delegation_tools(store, catalog, activity, conversations, runs, spawns, spawner, reports)
    mcp = McpEndpoint([*tools, search_tool(search)], catalog)

    features = Endpoints(
        [
            *history_endpoints(store, catalog, outlines),
            *search_endpoints(store, search, finder, report_store.find),
            *prompt_endpoints(store, conversations),
            *run_endpoints(link, activity, choices, runs),
            *action_endpoints(store, journal, ownership, choices),
            *report_endpoints(reports),
            *export_endpoints(store, Exporter(store, report_store.find)),
            *worktree_endpoints(spawns, activity, hub),
            *review_endpoints(store, totals, link, report_store.find),
            *inspector_endpoints(store, catalog, totals, activity, spawns, report_store, keeper.is_ready),
            *fragment_endpoints(store, catalog, outlines, activity, report_store),
            *control_endpoints(store, catalog, link, activity, ownership, choices),
            *page_endpoints(store, catalog, assets, activity, state, settings),
        ]
    )
    tasks = BackgroundTasks(
        {
            "watcher": watcher.run,
            "agent": link.run,
            "delegation": supervisor.run,
            "tools": mcp.run,
            "index": keeper.run,
            "warm-up": lambda: asyncio.to_thread(warm_up),
        }
    )
    endpoints = [*status_endpoints(features, credentials, keeper, link, tasks, state), *features]

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        with closing(state):
            try:
                async with tasks.running():
                    yield
            finally:
                await source.release()

    access = Middleware(
        AccessControl,
        credentials=credentials,
        shell=shell_page(assets, credentials.cookie_name),
        host=settings.host,
        public_url=settings.public_url,
        read_only=settings.read_only,
        reading_posts={each.path for each in endpoints if each.method == "POST" and not each.writes},
    )
    routes = [*(each.route() for each in endpoints), Route("/mcp", mcp), live_route(hub, lambda: assets.build)]
    app = Starlette(routes=[*routes, *assets.routes()], middleware=[access], lifespan=lifespan)
    app.state.runs_at_stake = lambda: len(activity.running) if source.owns_process else 0
    return app
