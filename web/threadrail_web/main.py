"""Wires the page together. The loader calls `main` once Python runs."""

import json
import random
from collections.abc import Callable, Iterable

import js

from threadrail_shared.places import Place
from threadrail_shared.replies import Hello, PageState
from threadrail_web.core.drafts import Draft
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.sending import Sender
from threadrail_web.ui.acting.file_actions import FileActions
from threadrail_web.ui.acting.inspector import Inspector
from threadrail_web.ui.acting.message_actions import add_message_actions
from threadrail_web.ui.acting.message_menu import MessageMenu
from threadrail_web.ui.acting.session_actions import SessionActions
from threadrail_web.ui.browser import dom
from threadrail_web.ui.browser.access import access
from threadrail_web.ui.browser.live import Live
from threadrail_web.ui.browser.signed_links import add_signed_links, load_images
from threadrail_web.ui.composing.composer import Composer
from threadrail_web.ui.composing.draft_store import DraftStore
from threadrail_web.ui.composing.gateway import PageGateway
from threadrail_web.ui.composing.inbox import Inbox
from threadrail_web.ui.composing.panel import Panel
from threadrail_web.ui.reading.cards import Cards
from threadrail_web.ui.reading.focus import add_focus_keys
from threadrail_web.ui.reading.quoting import add_quoting
from threadrail_web.ui.reading.session_view import SessionView
from threadrail_web.ui.reading.stepping import add_stepping
from threadrail_web.ui.reading.streaming import Streaming
from threadrail_web.ui.reading.summaries import Summaries
from threadrail_web.ui.search.find_bar import FindBar
from threadrail_web.ui.search.highlights import Highlights
from threadrail_web.ui.search.palette import Palette
from threadrail_web.ui.search.preparing import prepare_for_finding
from threadrail_web.ui.shell.actions import Actions
from threadrail_web.ui.shell.dialogs import Asking, Dialogs
from threadrail_web.ui.shell.notices import Notices
from threadrail_web.ui.shell.settings import add_settings
from threadrail_web.ui.shell.sidebar import Sidebar
from threadrail_web.ui.shell.viewer import Viewer


def main(early_input: Iterable[dom.Event]) -> None:
    random.seed()  # a snapshot would repeat the same sequence on every load
    state: PageState = json.loads(dom.find("#state").textContent)
    access.start(state["launch"])
    session, notices, asking = OpenSession(), Notices(), Asking()
    live, actions, dialogs = Live(session), Actions(notices), Dialogs(session)

    view = SessionView(actions, notices, live, session)
    transcript, overview = view.transcript, view.overview
    scroller = transcript.scroller
    cards = Cards(transcript, actions, session)
    sidebar = Sidebar(actions, live, session, state["sidebarRows"])
    Streaming(live, session, transcript, scroller)
    Summaries(live, session, transcript)
    add_focus_keys(session, transcript)
    transcript.on_mount.append(load_images)
    add_signed_links(live)

    def visit(place: Place, arrived: Callable[[], None]) -> None:
        view.visit(place, arrived=arrived)

    panel, inbox, drafts = Panel(live, session, state["defaultSource"]), Inbox(actions, live, session), DraftStore()
    sender = Sender(PageGateway(asking, drafts))
    composer = Composer(actions, notices, session, panel, drafts, sender, visit, state["folder"])

    viewer, highlights = Viewer(actions, dialogs), Highlights(session, view, cards)
    Palette(actions, live, session, highlights, viewer)
    prepare_for_finding(session, overview)
    FindBar(actions, session, transcript, scroller, overview, highlights)

    files = FileActions(actions, notices, asking, dialogs, session, view, composer, drafts, sender, viewer)
    Inspector(actions, live, session, scroller, overview)
    SessionActions(actions, notices, asking, dialogs, session, view, panel, sidebar, composer, sender, files)
    menu = MessageMenu(actions, session, transcript, scroller)
    add_message_actions(actions, notices, view, menu, panel, files, viewer)
    add_quoting(actions, lambda text: composer.insert(None, Draft(text)))
    add_stepping(actions, session, view, overview)
    effects: dict[str, Callable[[bool], object]] = {
        "restore-outlines": overview.set_remembering,
        "show-archived": lambda _: sidebar.reload(),
        "notifications": inbox.allow_notifications,
    }
    add_settings(actions, effects)

    def show_title() -> None:
        count = f"({len(inbox.items)}) " if inbox.items else ""
        title = f"{session.head.title} · " if session.head else ""
        js.document.title = f"{count}{title}Threadrail"

    def on_hello(hello: Hello) -> None:
        if hello["build"] != state["build"]:  # the server was upgraded under this page
            js.location.reload()

    session.on_change.append(show_title)
    inbox.on_change.append(show_title)
    live.on("hello", on_hello)
    live.on("offline", lambda message: notices.show_offline(message["cause"]))
    live.on("online", lambda _: notices.show_online())
    view.start(state["window"])
    cards.load_those_opened_early()
    live.connect()

    js.document.documentElement.setAttribute("data-ready", "")
    for event in early_input:
        actions.replay(event)
