"""What can be done to one message."""

from collections.abc import Awaitable, Callable
from functools import partial

import js

from threadrail_web.core.places import Place
from threadrail_web.ui import client
from threadrail_web.ui.actions import Actions
from threadrail_web.ui.file_actions import FileActions
from threadrail_web.ui.message_menu import MessageMenu
from threadrail_web.ui.notices import Notices, copy_text
from threadrail_web.ui.panel import Panel
from threadrail_web.ui.viewer import Viewer
from threadrail_web.ui.workspace import Workspace


def add_message_actions(
    actions: Actions,
    notices: Notices,
    workspace: Workspace,
    panel: Panel,
    files: FileActions,
    viewer: Viewer,
) -> None:
    menu = MessageMenu(actions, workspace)

    def command(name: str, label: str, key: str, run: Callable[[str, str], Awaitable[object]], *, writes: bool) -> None:
        def available() -> bool:
            return menu.address is not None and (panel.can_write or not writes)

        actions.command(name, label, key, lambda: menu.address and run(*menu.address), available)

    async def copy_markdown(session_id: str, message_id: str) -> None:
        await copy_text((await client.get(f"{client.message_url(session_id, message_id)}/about"))["markdown"])
        notices.confirm("The message was copied.")

    async def copy_link(session_id: str, message_id: str) -> None:
        await copy_text(js.location.origin + Place(session_id, message_id).path)
        notices.confirm("The link was copied.")

    async def show_changes(session_id: str, message_id: str) -> None:
        await viewer.show(f"{client.message_url(session_id, message_id)}/changes")

    async def fork(session_id: str, message_id: str) -> None:
        made = await client.post(client.session_url(session_id, "fork"), {"messageID": message_id})
        workspace.visit(Place(made["id"]), arrived=lambda: notices.confirm("This is the fork."))

    command("copy-markdown", "Copy this message as Markdown", "y", copy_markdown, writes=False)
    command("copy-link", "Copy the link to this message", "l", copy_link, writes=False)
    command("turn-changes", "Changes in this turn", "", show_changes, writes=False)
    command("fork", "Fork from this message", "", fork, writes=True)
    command("undo", "Undo to this message", "", files.undo, writes=True)
    command("resend", "Edit this prompt and resend", "e", partial(files.undo, resend=True), writes=True)
