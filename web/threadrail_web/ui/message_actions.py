"""What can be done to one message."""

from collections.abc import Awaitable, Callable
from functools import partial

import js

from threadrail_web.core.places import Place
from threadrail_web.ui import client, dom
from threadrail_web.ui.actions import Actions
from threadrail_web.ui.asking import Asking
from threadrail_web.ui.composer import Composer
from threadrail_web.ui.message_menu import MessageMenu
from threadrail_web.ui.notices import Notices, copy_text
from threadrail_web.ui.panel import Panel
from threadrail_web.ui.viewer import Viewer
from threadrail_web.ui.workspace import Workspace


def add_message_actions(
    actions: Actions,
    notices: Notices,
    asking: Asking,
    workspace: Workspace,
    panel: Panel,
    composer: Composer,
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
        made = await client.post(f"/api/sessions/{client.segment(session_id)}/fork", {"messageID": message_id})
        workspace.visit(Place(made["id"]), arrived=lambda: notices.confirm("This is the fork."))

    async def undo(session_id: str, message_id: str, *, resend: bool = False) -> None:
        plan = await client.get(f"{client.message_url(session_id, message_id)}/undo")
        choices = {"all": "Undo and edit" if resend else "Undo"} | (
            {"talk": "Keep the files"} if plan["canKeepFiles"] else {}
        )
        title = "Edit this prompt and send it again?" if resend else "Undo to here?"
        if not (choice := await asking.choose(title, dom.parse(plan["html"]), choices)):
            return
        url = client.message_url(session_id, plan["messageID"])
        prompt = await client.get(f"{url}/about")
        attached = [
            await composer.drafts.keep_bytes(name, mime, content)
            for index, name, mime in (prompt["attachments"] if resend else ())
            if (content := await client.attempt(client.fetch_bytes(f"{url}/attachments/{index}")))
        ]
        request = {"messageID": plan["messageID"], "files": choice == "all"}
        await client.post(f"/api/sessions/{client.segment(session_id)}/undo", request)
        workspace.visit(Place(session_id), new_entry=False)
        if resend:
            composer.insert(prompt["text"], tuple(attached))

    command("copy-markdown", "Copy this message as Markdown", "y", copy_markdown, writes=False)
    command("copy-link", "Copy the link to this message", "l", copy_link, writes=False)
    command("turn-changes", "Changes in this turn", "", show_changes, writes=False)
    command("fork", "Fork from this message", "", fork, writes=True)
    command("undo", "Undo to this message", "", undo, writes=True)
    command("resend", "Edit this prompt and resend", "e", partial(undo, resend=True), writes=True)
