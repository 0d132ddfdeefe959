"""What can be done to the open session as a whole. Each action is given its session when it is invoked."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from urllib.parse import urlencode

import js

from threadrail_shared.places import ZONE_PARAMETER, Place, segment
from threadrail_shared.replies import Deleted, FoundMessage, PanelState
from threadrail_web.core.drafts import Draft
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.sending import Sender
from threadrail_web.core.sessions import Json, RequestFailed, SessionHead
from threadrail_web.ui.acting.file_actions import FileActions
from threadrail_web.ui.browser import client, dom, storage
from threadrail_web.ui.browser.access import access
from threadrail_web.ui.browser.clipboard import copy_fetched
from threadrail_web.ui.composing.composer import Composer
from threadrail_web.ui.composing.panel import Panel
from threadrail_web.ui.reading.session_view import SessionView
from threadrail_web.ui.shell.actions import Actions
from threadrail_web.ui.shell.dialogs import Asking, Dialogs
from threadrail_web.ui.shell.notices import Notices
from threadrail_web.ui.shell.sidebar import Sidebar

EXPORTS = {"md": "Markdown", "json": "JSON", "html": "HTML"}
CONTINUATION = "Continue from where you stopped."


class SessionActions:
    def __init__(
        self,
        actions: Actions,
        notices: Notices,
        asking: Asking,
        dialogs: Dialogs,
        open_session: OpenSession,
        view: SessionView,
        panel: Panel,
        sidebar: Sidebar,
        composer: Composer,
        sender: Sender,
        files: FileActions,
    ) -> None:
        self._notices = notices
        self._asking = asking
        self._dialogs = dialogs
        self._open = open_session
        self._view = view
        self._sender = sender
        self._panel = panel
        self._sidebar = sidebar
        self._composer = composer
        self._continuations: dict[str, Draft] = {}  # by session, while one may have arrived
        self._continuing: set[str] = set()

        def command(
            name: str, label: str, key: str, run: Callable[[SessionHead], object], available: Callable[[], bool]
        ) -> None:
            actions.command(name, label, key, lambda: open_session.head and run(open_session.head), available)

        def reading() -> bool:
            return open_session.head is not None

        def has_undone() -> bool:
            return panel.can("undo") and bool(open_session.head and open_session.head.undo)

        actions.command("new", "New conversation", "N", self._new)
        command("stop", "Stop the run", "Mod+.", self._stop, lambda: panel.can_stop)
        command("continue", "Continue the run", "", self._continue, lambda: panel.can_write and not panel.is_busy)
        command("rename", "Rename the session", "F2", self._rename, partial(panel.can, "rename"))
        command("pin", "Pin or unpin the session", "", self._pin, reading)
        command("archive", "Archive or restore the session", "", self._archive, partial(panel.can, "archive"))
        command("compact", "Compact the context", "", self._compact, partial(panel.can, "compact"))
        command("redo", "Redo", "", lambda session: files.redo(session.id), has_undone)
        command("delete", "Delete the session", "", self._delete, partial(panel.can, "delete"))
        command("copy-resume", "Copy the command that resumes it in a terminal", "", self._copy_resume, reading)
        command("jump-to-date", "Jump to a date", "g", self._jump_to_date, reading)
        for suffix, name in EXPORTS.items():
            command(f"export-{suffix}", f"Export as {name}", "", partial(_export, suffix), reading)
        actions.on("post", lambda button: client.act(dom.data(button, "url")))
        actions.on("send-queued", lambda button: open_session.head and self._send_queued(open_session.head, button))
        dom.listen(dom.find("#session-menu"), "beforetoggle", lambda _: self._label_menu())

    def _label_menu(self) -> None:
        pinned = self._open.id in storage.load("pinned", list[str]())
        dom.find("[data-action=pin]").textContent = "Unpin" if pinned else "Pin"
        dom.find("[data-action=archive]").textContent = "Restore" if self._panel.is_archived else "Archive"

    def _new(self) -> None:
        self._view.leave_for(None)
        self._sidebar.close_drawer()
        dom.find("#composer").focus()

    async def _stop(self, session: SessionHead) -> None:
        choice, count = "own", self._panel.busy_descendants
        if count:
            detail = f"{count} of the sessions that it started {'is' if count == 1 else 'are'} still running."
            choices = {"all": "Stop all"} | ({"own": "Stop this one only"} if self._panel.is_busy else {})
            choice = await self._asking.choose("Stop its descendants too?", detail, choices)
        if choice:
            await _post(session, "stop", {"descendants": choice == "all"})

    async def _continue(self, session: SessionHead) -> None:
        def keep_attempt(attempt: Json | None) -> None:
            self._continuations[session.id] = replace(draft, attempt=attempt)

        if session.id in self._continuing:
            return
        self._continuing.add(session.id)
        draft = self._continuations.get(session.id, Draft(CONTINUATION))
        try:
            arrival = await self._sender.send(draft, self._composer.destination(), keep_attempt)
            await self._panel.load()  # so that a second click finds no button
        finally:
            self._continuing.remove(session.id)
        self._continuations.pop(session.id, None)
        if arrival and session.id == self._open.id:
            self._view.visit(Place(session.id))

    async def _rename(self, session: SessionHead) -> None:
        title, problem = session.title, ""
        while title := await self._asking.enter("Rename the session", "Rename", title, problem=problem):
            try:
                return await _post(session, "rename", {"title": title})
            except RequestFailed as failure:
                if session.id != self._open.id:
                    raise
                problem = failure.message
        return None

    def _pin(self, session: SessionHead) -> None:
        storage.save("pinned", sorted(set(storage.load("pinned", list[str]())) ^ {session.id}))
        self._sidebar.reload()

    async def _archive(self, session: SessionHead) -> None:
        await _post(session, "archive", {"archived": not self._panel.is_archived})

    async def _compact(self, session: SessionHead) -> None:
        if await self._sender.may_make_undo_final(session, "Compact"):
            await _post(session, "compact", {"finalUndo": bool(session.undo)})

    async def _send_queued(self, session: SessionHead, button: dom.Element) -> None:
        if await self._sender.may_make_undo_final(session, "Send"):
            await client.act(dom.data(button, "url"), {"finalUndo": bool(session.undo)})

    async def _delete(self, session: SessionHead) -> None:
        plan = await self._dialogs.unless_left(client.get_text(f"/ui/s/{segment(session.id)}/delete"))
        if await self._asking.choose("Delete the session?", dom.parse(plan), {"delete": "Delete"}, danger=True):
            deleted = await client.post(Deleted, client.session_url(session.id, "delete"), {})
            if session.id == self._open.id:
                self._view.visit(None, new_entry=False)
            worktree = " Its worktree is in the bin." if deleted["binID"] else ""
            self._notices.confirm(f"The session was deleted.{worktree}")

    async def _copy_resume(self, session: SessionHead) -> None:
        async def resume_command() -> str:
            state = self._panel.state or await client.get(PanelState, f"/ui/s/{segment(session.id)}/panel")
            return state["resumeCommand"]

        await copy_fetched(resume_command)
        self._notices.confirm("The command was copied.")

    async def _jump_to_date(self, session: SessionHead) -> None:
        today = js.Date.new().toLocaleDateString("sv")  # Swedish writes dates as the field wants them
        day = await self._asking.enter("Jump to a date", "Jump", today, "date")
        if day:
            midnight = int(js.Date.new(f"{day}T00:00").getTime())
            found = await client.get(FoundMessage, f"/ui/s/{segment(session.id)}/at", time=max(0, midnight))
            self._view.visit(
                Place(session.id, found["messageID"]), arrived=lambda: self._notices.confirm(found["note"])
            )


async def _post(session: SessionHead, route: str, body: Json) -> None:
    await client.act(client.session_url(session.id, route), body)


def _export(suffix: str, session: SessionHead) -> None:
    url = client.session_url(session.id, f"export?{urlencode({'format': suffix, ZONE_PARAMETER: client.zone_name()})}")
    dom.create("a", href=access.signed(url), download="").click()
