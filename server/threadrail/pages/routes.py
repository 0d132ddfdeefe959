"""The pages. Each is readable as it arrives, before Python has started in the browser."""

from collections.abc import Callable
from pathlib import Path

from markupsafe import Markup
from starlette.responses import Response

from threadrail.domain.errors import Refusal
from threadrail.domain.settings import DEMO_FOLDER, Settings
from threadrail.domain.wire import Identifier, Wire
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.history.tree import sidebar_rows
from threadrail.history.windows import Target
from threadrail.http.endpoints import STATUS, Endpoints
from threadrail.live.activity import Activity
from threadrail.pages.assets import Assets
from threadrail.pages.windows import render_screen
from threadrail.render.templating import page_response
from threadrail.state.database import StateDatabase
from threadrail_shared.replies import LaunchFields, PageState, RenderedWindow

FIRST_SCREEN_SESSIONS = 30


class SessionPage(Wire):
    session_id: Identifier
    message_id: Identifier | None = None


def page_endpoints(
    histories: Histories,
    catalog: Catalog,
    assets: Assets,
    activity: Activity,
    own_data: StateDatabase,
    settings: Settings,
) -> Endpoints:
    endpoints = Endpoints()

    def folder() -> str:
        """Where a new conversation starts, until the user has chosen."""
        if settings.demo_home:
            return str(settings.demo_home / DEMO_FOLDER)
        try:
            return str(Path.cwd())
        except OSError:  # it has been deleted
            return str(Path.home())

    def page(read: Callable[[list[Refusal]], tuple[RenderedWindow | None, bool]]) -> Response:
        problems: list[Refusal] = []
        window, from_end, rows = None, False, []
        try:
            rows = sidebar_rows(catalog.listing(), "", archived=False, collapsed=(), expanded=(), pinned=())
            window, from_end = read(problems)
        except Refusal as refusal:
            problems.append(refusal)
        build = assets.build
        messages = []
        if window:
            messages = [html for _, _, _, html in window["rows"]]
            window["rows"] = [(key, position, stamp, "") for key, position, stamp, _ in window["rows"]]
        state = PageState(
            build=build,
            launch=LaunchFields(origin=settings.credentials.origin, id=settings.credentials.launch_id),
            folder=folder(),
            defaultSource=histories.default.name,
            sidebarRows=len(rows),
            window=window,
        )
        return page_response(
            "workspace.html",
            status=STATUS[problems[0].reason] if problems else 200,
            state=state,
            boot=assets.boot(build)._asdict(),
            session=window and window["session"],
            messages=Markup("".join(messages)),
            from_end=from_end,
            rows=rows[:FIRST_SCREEN_SESSIONS],
            total_rows=len(rows),
            problem=problems[0] if problems else None,
            damage=own_data.damage,
            unreadable=catalog.problems,
            warnings=settings.warnings,
            demo=settings.demo_home is not None,
            condition=activity.condition,
        )

    @endpoints.get("/")
    def home() -> Response:
        return page(lambda _: (None, False))

    @endpoints.get("/s/{sessionID}")
    @endpoints.get("/s/{sessionID}/m/{messageID}")
    def session(request: SessionPage) -> Response:
        def read(problems: list[Refusal]) -> tuple[RenderedWindow, bool]:
            revision = histories.revision_of(request.session_id)
            with histories.open(request.session_id) as log:
                version = histories.version(log, revision)
                try:
                    if request.message_id:
                        return render_screen(log, Target("around", request.message_id), version, lead=False), False
                except Refusal as missing:
                    problems.append(missing)
                return render_screen(log, Target("latest"), version), True

        return page(read)

    return endpoints
