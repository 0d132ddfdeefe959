"""The one place where the server's parts are wired together."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Route

from threadrail.checkouts.authors import OtherSessions
from threadrail.checkouts.bin import Bin
from threadrail.checkouts.changes import ChangeStore
from threadrail.checkouts.contents import Contents
from threadrail.checkouts.file_history import FileHistory
from threadrail.checkouts.recorder import Recorder
from threadrail.conversations.actions import action_endpoints
from threadrail.conversations.held import HeldPrompts
from threadrail.conversations.inbox import Inbox
from threadrail.conversations.offers import Offers
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.queue import Queue
from threadrail.conversations.routes import prompt_endpoints, run_endpoints
from threadrail.conversations.runs import Runs
from threadrail.conversations.service import Conversations
from threadrail.conversations.states import RunStates
from threadrail.conversations.undoing import Undoing
from threadrail.delegation.deliveries import Deliveries
from threadrail.delegation.mcp_endpoint import McpEndpoint
from threadrail.delegation.removal import Removal
from threadrail.delegation.rights import Rights
from threadrail.delegation.spawn_store import SpawnStore
from threadrail.delegation.spawning import Spawner
from threadrail.delegation.supervisor import Supervisor
from threadrail.delegation.tool_provider import ToolProvider
from threadrail.delegation.tools import delegation_tools
from threadrail.domain.driver import Connector
from threadrail.domain.history import History
from threadrail.domain.settings import Settings
from threadrail.export.formats import Exporter
from threadrail.export.routes import export_endpoints
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.history.outline import Outlines
from threadrail.history.routes import history_endpoints
from threadrail.http.access import AccessControl
from threadrail.http.endpoints import Endpoints
from threadrail.index.file import IndexFile
from threadrail.index.process import IndexProcess
from threadrail.index.totals import Totals
from threadrail.live.activity import Activity
from threadrail.live.connections import Connections
from threadrail.live.hub import Hub
from threadrail.live.routes import live_route
from threadrail.live.streams import Streams
from threadrail.live.tasks import BackgroundTasks
from threadrail.live.watcher import Watcher
from threadrail.pages.assets import Assets
from threadrail.pages.captions import caption_endpoints
from threadrail.pages.checkouts import checkout_page_endpoints
from threadrail.pages.composer import composer_endpoints
from threadrail.pages.inspector import inspector_endpoints
from threadrail.pages.messages import message_endpoints
from threadrail.pages.panel import panel_endpoints
from threadrail.pages.routes import page_endpoints
from threadrail.pages.search import search_page_endpoints
from threadrail.pages.shell import shell_page
from threadrail.pages.status import status_endpoints
from threadrail.pages.transcript import transcript_endpoints
from threadrail.render.templating import warm_up
from threadrail.reports.routes import report_endpoints
from threadrail.reports.service import Reports
from threadrail.reports.store import ReportStore
from threadrail.review.bin_routes import bin_endpoints
from threadrail.review.diffs import Diffs
from threadrail.review.edits import Edits
from threadrail.review.usage_report import usage_endpoints
from threadrail.review.worktree_routes import worktree_endpoints
from threadrail.search.finder import Finder
from threadrail.search.routes import search_endpoints
from threadrail.search.service import Search
from threadrail.search.tool import search_tool
from threadrail.state.database import StateDatabase
from threadrail.state.journal import Journal

HOUSEKEEPING_SECONDS = 3600
FORGETTING_SECONDS = 60


def create_app(
    settings: Settings,
    sources: Sequence[History],
    connectors: Mapping[str, Connector],
    indexer_command: Sequence[str],
) -> Starlette:
    """Builds the server. `app.state.runs_at_stake()` counts the runs that stopping it would end."""
    credentials, folders, assets, hub = settings.credentials, settings.folders, Assets(), Hub()
    state = StateDatabase(folders.state)
    journal, spawns, report_store = Journal(state), SpawnStore(state), ReportStore(state)

    histories, index = Histories(sources, report_store.find), IndexFile(folders.index)
    catalog, outlines = Catalog(histories, spawns.parents), Outlines(histories, index.ranges)
    watcher, index_process = Watcher(histories, hub), IndexProcess(indexer_command, index, hub)
    finder, totals = Finder(histories, outlines, index), Totals(index)
    search = Search(histories, catalog, index, finder, report_store, index_process.is_ready)

    connections = Connections(histories, connectors, read_only=settings.read_only)
    activity, streams, offers = Activity(histories, catalog, state, hub), Streams(histories, hub), Offers()
    ownership = Ownership(histories, connections, activity)
    provider = ToolProvider(connections, catalog, activity, settings.tool_server)

    changes, contents, bin_ = ChangeStore(state), Contents(folders.contents), Bin(folders.bin)
    other_sessions = OtherSessions(histories, catalog, activity.is_busy)
    recorder = Recorder(
        histories, changes, contents, other_sessions, folders, activity.is_busy, activity.calls_awaiting_permission
    )
    file_history = FileHistory(changes, contents, recorder, other_sessions, histories)
    edits = Edits(histories, totals, file_history, Diffs(file_history, other_sessions.title))
    activity.on_change.append(recorder.note_activity)
    activity.on_tool_end.append(recorder.note_tool_end)
    recorder.on_change.append(activity.announce)

    held, inbox = HeldPrompts(state), Inbox(histories, connections, activity, recorder)
    states = RunStates(histories, connections, activity, ownership, recorder)
    rights = Rights(histories, spawns, offers)
    conversations = Conversations(histories, journal, connections, activity, ownership, offers, recorder, held)
    conversations.before_prompt += [provider.before_prompt, rights.enforce_if_spawned]
    queue = Queue(histories, connections, activity, ownership, states, held, conversations)
    deliveries = Deliveries(histories, journal, report_store, spawns, conversations, activity)
    runs = Runs(histories, catalog, connections, activity, ownership, states, inbox, held, deliveries.expects_report)
    undoing = Undoing(histories, ownership, states, recorder, file_history, other_sessions, bin_)
    connections.on_connect += [activity.read_again, streams.forget]
    connections.on_event += [activity.apply, streams.apply, watcher.on_event]
    connections.on_change.append(lambda: hub.set_state("sources", connections.states()))

    reports = Reports(catalog, report_store)
    spawner = Spawner(
        histories, catalog, spawns, connections, activity, offers, conversations, rights, folders.worktrees
    )
    supervisor = Supervisor(
        histories, catalog, connections, activity, states, spawns, spawner, report_store, reports, deliveries
    )
    removal = Removal(histories, catalog, ownership, states, runs, spawns, report_store, held, changes, bin_)
    tools = delegation_tools(histories, catalog, states, runs, spawner, reports)
    mcp = McpEndpoint([*tools, search_tool(search)], catalog, connections)

    features = Endpoints(
        [
            *history_endpoints(histories, catalog, outlines, totals.costs),
            *usage_endpoints(histories, catalog, totals, index_process.is_ready),
            *search_endpoints(search),
            *prompt_endpoints(histories, conversations, queue),
            *run_endpoints(connections, offers, runs, inbox, folders.cache / "empty"),
            *action_endpoints(histories, activity, ownership, offers, undoing),
            *report_endpoints(reports),
            *export_endpoints(histories, Exporter(histories)),
            *worktree_endpoints(removal, recorder, activity),
            *bin_endpoints(bin_, recorder, activity),
            *search_page_endpoints(histories, search, finder),
            *checkout_page_endpoints(histories, bin_, spawns, removal),
            *message_endpoints(histories, edits, undoing, recorder, report_store),
            *caption_endpoints(histories, edits),
            *inspector_endpoints(
                histories, catalog, totals, edits, recorder, activity, removal, report_store, index_process.is_ready
            ),
            *transcript_endpoints(histories, catalog, outlines, activity),
            *composer_endpoints(histories, catalog, connections, offers, inbox, conversations),
            *panel_endpoints(
                histories, catalog, connections, ownership, states, held, undoing, report_store, deliveries
            ),
            *page_endpoints(histories, catalog, assets, activity, state, settings),
        ]
    )
    tasks = BackgroundTasks(
        {
            "watcher": watcher.run,
            **{f"connection to {each.label}": each.run for each in connections},
            "terminals": activity.follow_terminals,
            "delegation": supervisor.run,
            "queue": queue.run,
            "tools": mcp.run,
            "housekeeping": lambda: _keep_within_bounds(bin_, contents, recorder),
            "find": lambda: _forget_unused_texts(finder),
            "index": index_process.run,
            "warm-up": lambda: asyncio.to_thread(warm_up),
        }
    )
    endpoints = [*status_endpoints(features, credentials, index_process, connections, tasks, state), *features]

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        with closing(state):
            try:
                async with tasks.running():
                    yield
            finally:
                await connections.release()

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

    def runs_at_stake() -> int:
        owned = [source for source, connector in connectors.items() if connector.owns_process]
        return sum(len(activity.running_in(source)) for source in owned)

    app.state.runs_at_stake = runs_at_stake
    return app


async def _keep_within_bounds(bin_: Bin, contents: Contents, recorder: Recorder) -> None:
    while True:
        await asyncio.to_thread(bin_.prune)
        await asyncio.to_thread(contents.prune)
        await recorder.prune()
        await asyncio.sleep(HOUSEKEEPING_SECONDS)


async def _forget_unused_texts(finder: Finder) -> None:
    while True:
        await asyncio.sleep(FORGETTING_SECONDS)
        await asyncio.to_thread(finder.forget_unused)
