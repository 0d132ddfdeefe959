"""Wires the page together. The loader calls `main` once Python runs."""

import json
import random
from collections.abc import Iterable

import js

from threadrail_web.core.sessions import Json, SessionHead
from threadrail_web.ui import dom
from threadrail_web.ui.actions import Actions
from threadrail_web.ui.live import Live
from threadrail_web.ui.notices import Notices
from threadrail_web.ui.settings import add_settings
from threadrail_web.ui.sidebar import Sidebar
from threadrail_web.ui.stepping import add_stepping
from threadrail_web.ui.workspace import Workspace


def main(early_input: Iterable[dom.Event]) -> None:
    random.seed()  # a snapshot would repeat the same sequence on every load
    state = json.loads(dom.find("#state").textContent)
    notices, live = Notices(), Live()
    actions = Actions(notices)
    workspace = Workspace(actions, notices, live)
    sidebar = Sidebar(actions)
    add_stepping(actions, workspace)
    add_settings(
        actions,
        {"restore-outlines": workspace.overview.restoration.set_enabled, "show-archived": lambda _: sidebar.reload()},
    )

    def on_session(session: SessionHead | None) -> None:
        js.document.title = f"{session.title} · Threadrail" if session else "Threadrail"
        sidebar.set_current(session.id if session else None)
        sidebar.close_drawer()

    def on_hello(hello: Json) -> None:
        if hello["build"] != state["build"]:  # the server was upgraded under this page
            js.location.reload()

    workspace.on_session.append(on_session)
    live.on("hello", on_hello)
    live.on("sessions", lambda _: sidebar.refresh_soon())
    live.on("reconnected", lambda _: sidebar.reload())
    for kind in ("online", "offline"):
        live.on(kind, lambda message: dom.find("#offline").toggleAttribute("hidden", message["type"] == "online"))

    workspace.start(state["window"])
    live.connect()
    js.document.documentElement.setAttribute("data-ready", "")
    for event in early_input:
        actions.replay(event)
