"""The one place where the server's parts are wired together."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Route

from threadrail.agent_source import choose_source
from threadrail.api import Endpoints
from threadrail.checkouts.authors import Neighbours
from threadrail.checkouts.bin import Bin
from threadrail.checkouts.changes import ChangeStore
from threadrail.checkouts.contents import Contents
from threadrail.checkouts.file_history import FileHistory
from threadrail.checkouts.housekeeping import keep_within_bounds
from threadrail.checkouts.recorder import Recorder
from threadrail.conversations.actions import action_endpoints
from threadrail.conversations.choices import Choices
from threadrail.conversations.held import HeldPrompts
from threadrail.conversations.inbox import Inbox
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.queue import Queue
from threadrail.conversations.routes import prompt_endpoints, run_endpoints
from threadrail.conversations.runs import Runs
from threadrail.conversations.service import Conversations
from threadrail.conversations.states import RunStates
from threadrail.conversations.undoing import Undoing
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
from threadrail.opencode.snapshots import OpenCodeSnapshots
from threadrail.opencode.storage.store import Store
from threadrail.pages.assets import Assets
from threadrail.pages.controls import control_endpoints
from threadrail.pages.fragments import fragment_endpoints
from threadrail.pages.panel import panel_endpoints
from threadrail.pages.routes import page_endpoints
from threadrail.pages.shell import shell_page
from threadrail.render.templating import warm_up
from threadrail.reports.courier import Courier
from threadrail.reports.removal import Removal
from threadrail.reports.rights import Rights
from threadrail.reports.routes import report_endpoints
from threadrail.reports.service import Reports
from threadrail.reports.spawn_store import SpawnStore
from threadrail.reports.spawning import Spawner
from threadrail.reports.store import ReportStore
from threadrail.reports.supervisor import Supervisor
from threadrail.reports.tools import delegation_tools
from threadrail.reports.wiring import McpEndpoint, ToolProvider
from threadrail.review.bin_routes import bin_endpoints
from threadrail.review.diffs import Diffs
from threadrail.review.edits import Edits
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

    folders = settings.folders
    changes, contents, bin_ = ChangeStore(state), Contents(folders.contents), Bin(folders.bin)
    neighbours, agent_snapshots = Neighbours(store, catalog, activity.is_busy), OpenCodeSnapshots(store)
    recorder = Recorder(
        store, changes, contents, neighbours, folders, activity.is_busy, activity.calls_awaiting_permission
    )
    file_history = FileHistory(changes, contents, recorder, neighbours, agent_snapshots)
    edits = Edits(store, totals, file_history, Diffs(file_history, neighbours.title))
    activity.on_change.append(recorder.note_activity)
    activity.on_tool_end.append(recorder.note_tool_end)
    recorder.on_change.append(activity.announce)

    held, inbox = HeldPrompts(state), Inbox(store, link, activity, recorder)
    states = RunStates(store, link, activity, ownership, recorder)
    rights = Rights(store, spawns, choices)
    conversations = Conversations(store, journal, link, activity, ownership, choices, recorder, held)
    conversations.before_prompt += [provider.before_prompt, rights.enforce_if_spawned]
    queue = Queue(store, link, activity, ownership, states, held, conversations)
    courier = Courier(store, journal, report_store, spawns, conversations, activity)
    runs = Runs(store, catalog, link, activity, ownership, states, inbox, held, courier.expects_report)
    undoing = Undoing(store, ownership, states, recorder, file_history, neighbours, agent_snapshots, bin_)
    link.on_connect += [activity.read_again, streams.forget]
    link.on_event += [activity.apply, streams.apply, watcher.on_event]
    link.on_change.append(lambda: hub.set_state("agent", state=link.state, problem=link.problem))

    reports = Reports(catalog, report_store)
    spawner = Spawner(store, catalog, spawns, link, activity, choices, conversations, rights, folders.worktrees)
    supervisor = Supervisor(store, catalog, link, activity, states, spawns, spawner, report_store, reports, courier)
    removal = Removal(store, catalog, ownership, states, runs, spawns, report_store, held, changes, bin_)
    tools = delegation_tools(store, catalog, states, runs, spawner, reports)
    mcp = McpEndpoint([*tools, search_tool(search)], catalog)

    features = Endpoints(
        [
            *history_endpoints(store, catalog, outlines),
            *search_endpoints(store, search, finder, report_store.find),
            *prompt_endpoints(store, conversations, queue),
            *run_endpoints(link, choices, runs, inbox, folders.cache / "empty"),
            *action_endpoints(store, activity, ownership, choices, undoing),
            *report_endpoints(reports),
            *export_endpoints(store, Exporter(store, report_store.find)),
            *worktree_endpoints(removal, recorder, activity),
            *bin_endpoints(store, bin_, spawns, recorder, activity),
            *review_endpoints(store, edits, undoing, recorder, report_store.find),
            *inspector_endpoints(
                store, catalog, totals, edits, recorder, activity, removal, report_store, keeper.is_ready
            ),
            *fragment_endpoints(store, catalog, outlines, activity, report_store),
            *control_endpoints(store, catalog, link, choices, inbox),
            *panel_endpoints(store, catalog, link, ownership, states, held, undoing, report_store, courier),
            *page_endpoints(store, catalog, assets, activity, state, settings),
        ]
    )
    tasks = BackgroundTasks(
        {
            "watcher": watcher.run,
            "agent": link.run,
            "delegation": supervisor.run,
            "queue": queue.run,
            "tools": mcp.run,
            "housekeeping": lambda: keep_within_bounds(bin_, contents, recorder),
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
