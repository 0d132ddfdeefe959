"""What can be done to one message."""

from collections.abc import Awaitable, Callable
from functools import partial

import js

from threadrail_shared.places import Place
from threadrail_shared.replies import AboutMessage, Capability, MadeSession
from threadrail_web.ui.acting.file_actions import FileActions
from threadrail_web.ui.acting.message_menu import MessageMenu
from threadrail_web.ui.browser import client
from threadrail_web.ui.browser.clipboard import copy_fetched, copy_text
from threadrail_web.ui.composing.panel import Panel
from threadrail_web.ui.reading.session_view import SessionView
from threadrail_web.ui.shell.actions import Actions
from threadrail_web.ui.shell.notices import Notices
from threadrail_web.ui.shell.viewer import Viewer


def add_message_actions(
    actions: Actions,
    notices: Notices,
    view: SessionView,
    menu: MessageMenu,
    panel: Panel,
    files: FileActions,
    viewer: Viewer,
) -> None:
    def command(
        name: str, label: str, key: str, run: Callable[[str, str], Awaitable[object]], needs: Capability | None = None
    ) -> None:
        def available() -> bool:
            return menu.address is not None and (needs is None or panel.can(needs))

        actions.command(name, label, key, lambda: menu.address and run(*menu.address), available)

    async def copy_markdown(session_id: str, message_id: str) -> None:
        async def markdown() -> str:
            about = await client.get(AboutMessage, f"{client.message_url(session_id, message_id)}/about")
            return about["markdown"]

        await copy_fetched(markdown)
        notices.confirm("The message was copied.")

    async def copy_link(session_id: str, message_id: str) -> None:
        await copy_text(js.location.origin + Place(session_id, message_id).path)
        notices.confirm("The link was copied.")

    async def show_changes(session_id: str, message_id: str) -> None:
        await viewer.show(f"{client.message_url(session_id, message_id)}/changes")

    async def fork(session_id: str, message_id: str) -> None:
        made = await client.post(MadeSession, client.session_url(session_id, "fork"), {"messageID": message_id})
        view.visit(Place(made["id"]), arrived=lambda: notices.confirm("This is the fork."))

    command("copy-markdown", "Copy this message as Markdown", "y", copy_markdown)
    command("copy-link", "Copy the link to this message", "l", copy_link)
    command("turn-changes", "Changes in this turn", "", show_changes)
    command("fork", "Fork from this message", "", fork, "fork")
    command("undo", "Undo to this message", "", files.undo, "undo")
    command("resend", "Edit this prompt and resend", "e", partial(files.undo, resend=True), "undo")
