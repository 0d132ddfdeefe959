"""Wires the page together. The loader calls `main` once Python runs."""

import json
import random
from collections.abc import Callable, Iterable

import js

from threadrail_web.core.drafts import Draft
from threadrail_web.core.sessions import Json, SessionHead
from threadrail_web.ui import dom
from threadrail_web.ui.access import access
from threadrail_web.ui.actions import Actions
from threadrail_web.ui.asking import Asking
from threadrail_web.ui.composer import Composer
from threadrail_web.ui.dialogs import Dialogs
from threadrail_web.ui.file_actions import FileActions
from threadrail_web.ui.find_bar import FindBar
from threadrail_web.ui.highlights import Highlights
from threadrail_web.ui.inbox import Inbox
from threadrail_web.ui.inspector import Inspector
from threadrail_web.ui.live import Live
from threadrail_web.ui.message_actions import add_message_actions
from threadrail_web.ui.notices import Notices
from threadrail_web.ui.palette import Palette
from threadrail_web.ui.panel import Panel
from threadrail_web.ui.quoting import add_quoting
from threadrail_web.ui.session_actions import SessionActions
from threadrail_web.ui.settings import add_settings
from threadrail_web.ui.sidebar import Sidebar
from threadrail_web.ui.signed_links import add_signed_links, load_images
from threadrail_web.ui.stepping import add_stepping
from threadrail_web.ui.streaming import Streaming
from threadrail_web.ui.viewer import Viewer
from threadrail_web.ui.workspace import Workspace


def main(early_input: Iterable[dom.Event]) -> None:
    random.seed()  # a snapshot would repeat the same sequence on every load
    state = json.loads(dom.find("#state").textContent)
    access.start(state["launch"])
    notices, live = Notices(), Live()
    actions = Actions(notices)
    workspace = Workspace(actions, notices, live)
    sidebar, panel, asking = Sidebar(actions), Panel(live), Asking()
    inbox = Inbox(actions, live, lambda: show_title())
    streaming = Streaming(live, workspace.transcript)
    composer = Composer(
        actions, notices, asking, panel, lambda place, arrived: workspace.visit(place, arrived=arrived), state["folder"]
    )
    dialogs = Dialogs()
    viewer, highlights = Viewer(actions, dialogs), Highlights(workspace)
    files = FileActions(actions, notices, asking, dialogs, workspace, composer, viewer)
    Palette(actions, live, highlights, viewer)
    FindBar(actions, workspace, highlights)
    Inspector(actions, live, workspace)
    SessionActions(actions, notices, asking, dialogs, workspace, panel, sidebar, composer, files)
    add_message_actions(actions, notices, workspace, panel, files, viewer)
    add_quoting(actions, lambda text: composer.insert(None, Draft(text)))
    add_stepping(actions, workspace)
    add_signed_links(live)
    effects: dict[str, Callable[[bool], object]] = {
        "restore-outlines": workspace.overview.restoration.set_enabled,
        "show-archived": lambda _: sidebar.reload(),
        "notifications": inbox.allow_notifications,
    }
    add_settings(actions, effects)

    def show_title() -> None:
        count = f"({len(inbox.items)}) " if inbox.items else ""
        js.document.title = count + (f"{workspace.session.title} · Threadrail" if workspace.session else "Threadrail")

    def on_session(session: SessionHead | None) -> None:
        show_title()
        sidebar.set_current(session.id if session else None)
        sidebar.close_drawer()

    def on_hello(hello: Json) -> None:
        if hello["build"] != state["build"]:  # the server was upgraded under this page
            js.location.reload()

    workspace.on_session += [on_session, panel.set_session, inbox.set_session, streaming.set_session]
    workspace.on_leave.append(dialogs.close_all)
    workspace.on_mount += [streaming.on_mount, load_images]
    live.on("hello", on_hello)
    for kind in ("sessions", "activity"):
        live.on(kind, lambda _: sidebar.refresh_soon())
    live.on("reconnected", lambda _: sidebar.reload())
    live.on("offline", lambda message: notices.show_offline(message["cause"]))
    live.on("online", lambda _: notices.show_online())

    workspace.start(state["window"])
    live.connect()
    js.document.documentElement.setAttribute("data-ready", "")
    for event in early_input:
        actions.replay(event)
