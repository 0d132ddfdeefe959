"""What can be done to the open session as a whole. Each action is given its session when it is invoked."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import js

from threadrail_web.core.drafts import Draft
from threadrail_web.core.places import Place
from threadrail_web.core.sessions import Json, RequestFailed, SessionHead
from threadrail_web.ui import client, dom, storage
from threadrail_web.ui.access import access
from threadrail_web.ui.actions import Actions
from threadrail_web.ui.asking import Asking
from threadrail_web.ui.composer import Composer
from threadrail_web.ui.dialogs import Dialogs
from threadrail_web.ui.file_actions import FileActions
from threadrail_web.ui.notices import Notices, copy_text
from threadrail_web.ui.panel import Panel
from threadrail_web.ui.sidebar import Sidebar
from threadrail_web.ui.workspace import Workspace

EXPORTS = {"md": "Markdown", "json": "JSON", "html": "HTML"}
CONTINUATION = "Continue from where you stopped."


class SessionActions:
    def __init__(
        self,
        actions: Actions,
        notices: Notices,
        asking: Asking,
        dialogs: Dialogs,
        workspace: Workspace,
        panel: Panel,
        sidebar: Sidebar,
        composer: Composer,
        files: FileActions,
    ) -> None:
        self._notices = notices
        self._asking = asking
        self._dialogs = dialogs
        self._workspace = workspace
        self._panel = panel
        self._sidebar = sidebar
        self._composer = composer
        self._continuations: dict[str, Draft] = {}  # by session, while one may have arrived
        self._continuing: set[str] = set()

        def command(
            name: str, label: str, key: str, run: Callable[[SessionHead], object], available: Callable[[], bool]
        ) -> None:
            actions.command(name, label, key, lambda: panel.session and run(panel.session), available)

        def reading() -> bool:
            return panel.session is not None

        def writing() -> bool:
            return panel.can_write

        def has_undone() -> bool:
            return writing() and bool(panel.session and panel.session.undo)

        actions.command("new", "New conversation", "N", self._new)
        command("stop", "Stop the run", "Mod+.", self._stop, lambda: panel.can_stop)
        command("continue", "Continue the run", "", self._continue, lambda: writing() and not panel.is_busy)
        command("rename", "Rename the session", "F2", self._rename, writing)
        command("pin", "Pin or unpin the session", "", self._pin, reading)
        command("archive", "Archive or restore the session", "", self._archive, writing)
        command("compact", "Compact the context", "", self._compact, writing)
        command("redo", "Redo", "", lambda session: files.redo(session.id), has_undone)
        command("delete", "Delete the session", "", self._delete, writing)
        command("copy-resume", "Copy the command that resumes it in a terminal", "", self._copy_resume, reading)
        command("jump-to-date", "Jump to a date", "g", self._jump_to_date, reading)
        for suffix, name in EXPORTS.items():
            command(f"export-{suffix}", f"Export as {name}", "", partial(_export, suffix), reading)
        actions.on("post", lambda button: client.post(dom.data(button, "url"), {}))
        actions.on(
            "send-queued", lambda button: panel.session and self._send_queued(panel.session, dom.data(button, "url"))
        )
        dom.listen(dom.find("#session-menu"), "beforetoggle", lambda _: self._label_menu())

    def _is_open(self, session: SessionHead) -> bool:
        return self._panel.session is not None and self._panel.session.id == session.id

    def _label_menu(self) -> None:
        pinned = self._panel.session and self._panel.session.id in storage.load("pinned", list[str]())
        dom.find("[data-action=pin]").textContent = "Unpin" if pinned else "Pin"
        dom.find("[data-action=archive]").textContent = "Restore" if self._panel.state.get("archived") else "Archive"

    def _new(self) -> None:
        self._workspace.leave_for(None)
        self._sidebar.close_drawer()
        dom.find("#composer").focus()

    async def _stop(self, session: SessionHead) -> None:
        choice = "own"
        if count := self._panel.state.get("busyDescendants"):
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
            arrival = await self._composer.sender.send(draft, self._composer.destination(), keep_attempt)
            await self._panel.load()  # so that a second click finds no button
        finally:
            self._continuing.remove(session.id)
        self._continuations.pop(session.id, None)
        if arrival and self._is_open(session):
            self._workspace.visit(Place(session.id))

    async def _rename(self, session: SessionHead) -> None:
        title, problem = session.title, ""
        while title := await self._asking.enter("Rename the session", "Rename", title, problem=problem):
            try:
                return await _post(session, "rename", {"title": title})
            except RequestFailed as failure:
                if not self._is_open(session):
                    raise
                problem = failure.message
        return None

    def _pin(self, session: SessionHead) -> None:
        storage.save("pinned", sorted(set(storage.load("pinned", list[str]())) ^ {session.id}))
        self._sidebar.reload()

    async def _archive(self, session: SessionHead) -> None:
        await _post(session, "archive", {"archived": not self._panel.state.get("archived")})

    async def _compact(self, session: SessionHead) -> None:
        if await self._composer.sender.may_make_undo_final(session, "Compact"):
            await _post(session, "compact", {"finalUndo": bool(session.undo)})

    async def _send_queued(self, session: SessionHead, url: str) -> None:
        if await self._composer.sender.may_make_undo_final(session, "Send"):
            await client.post(url, {"finalUndo": bool(session.undo)})

    async def _delete(self, session: SessionHead) -> None:
        plan = await self._dialogs.unless_left(client.get_text(f"/ui/s/{client.segment(session.id)}/delete"))
        if await self._asking.choose("Delete the session?", dom.parse(plan), {"delete": "Delete"}, danger=True):
            deleted = await client.post(client.session_url(session.id, "delete"), {})
            if self._is_open(session):
                self._workspace.visit(None, new_entry=False)
            worktree = " Its worktree is in the bin." if deleted["binID"] else ""
            self._notices.confirm(f"The session was deleted.{worktree}")

    async def _copy_resume(self, _: SessionHead) -> None:
        await copy_text(self._panel.state.get("resumeCommand", ""))
        self._notices.confirm("The command was copied.")

    async def _jump_to_date(self, session: SessionHead) -> None:
        if day := await self._asking.enter("Jump to a date", "Jump", js.Date.new().toLocaleDateString("sv"), "date"):
            midnight = int(js.Date.new(f"{day}T00:00").getTime())
            found = await client.get(f"/ui/s/{client.segment(session.id)}/at", time=max(0, midnight))
            self._workspace.visit(Place(session.id, found["messageID"]))


async def _post(session: SessionHead, route: str, body: Json) -> None:
    await client.post(client.session_url(session.id, route), body)


def _export(suffix: str, session: SessionHead) -> None:
    url = client.session_url(session.id, f"export?format={suffix}")
    dom.create("a", href=access.signed(url), download="").click()
