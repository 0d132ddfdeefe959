"""What can be done to the open session as a whole."""

import secrets
from functools import partial

import js

from threadrail_web.core.places import Place
from threadrail_web.core.sessions import Json, SessionHead
from threadrail_web.ui import client, dom, storage
from threadrail_web.ui.access import access
from threadrail_web.ui.actions import Actions
from threadrail_web.ui.asking import Asking
from threadrail_web.ui.notices import Notices, copy_text
from threadrail_web.ui.panel import Panel
from threadrail_web.ui.sidebar import Sidebar
from threadrail_web.ui.viewer import Viewer
from threadrail_web.ui.workspace import Workspace

EXPORTS = {"md": "Markdown", "json": "JSON", "html": "HTML"}


class SessionActions:
    def __init__(
        self,
        actions: Actions,
        notices: Notices,
        asking: Asking,
        workspace: Workspace,
        panel: Panel,
        sidebar: Sidebar,
        viewer: Viewer,
    ) -> None:
        self._notices = notices
        self._asking = asking
        self._workspace = workspace
        self._panel = panel
        self._sidebar = sidebar
        self._viewer = viewer
        self._continuation: tuple[object, str] = (None, "")

        def reading() -> bool:
            return panel.session is not None

        def writing() -> bool:
            return panel.can_write

        actions.command("new", "New conversation", "N", self._new)
        actions.command("stop", "Stop the run", "Mod+.", self._stop, lambda: not dom.find("#stop").hidden)
        actions.command("continue", "Continue the run", "", self._continue, writing)
        actions.command("rename", "Rename the session", "F2", self._rename, writing)
        actions.command("pin", "Pin or unpin the session", "", self._pin, reading)
        actions.command("archive", "Archive or restore the session", "", self._archive, writing)
        actions.command("compact", "Compact the context", "", lambda: self.post("compact"), writing)
        actions.command("redo", "Redo", "", lambda: self.post("redo"), lambda: writing() and bool(self._session.undo))
        actions.command("delete", "Delete the session", "", self._delete, writing)
        actions.command("copy-resume", "Copy the command that resumes it in a terminal", "", self._copy_resume, reading)
        actions.command("jump-to-date", "Jump to a date", "g", self._jump_to_date, reading)
        for suffix, name in EXPORTS.items():
            actions.command(f"export-{suffix}", f"Export as {name}", "", partial(self._export, suffix), reading)
        actions.on(
            "cancel-queued", lambda button: self.post(f"queue/{client.segment(dom.data(button, 'queued'))}/cancel")
        )
        actions.on("merge-worktree", lambda _: self._merge_worktree())
        actions.on("discard-worktree", lambda _: self._discard_worktree())
        dom.listen(dom.find("#session-menu"), "beforetoggle", lambda _: self._label_menu())

    @property
    def _session(self) -> SessionHead:
        assert self._panel.session
        return self._panel.session

    async def post(self, route: str, body: Json | None = None) -> Json:
        answer: Json = await client.post(f"/api/sessions/{client.segment(self._session.id)}/{route}", body or {})
        return answer

    def _label_menu(self) -> None:
        pinned = self._session.id in storage.load("pinned", list[str]())
        dom.find("[data-action=pin]").textContent = "Unpin" if pinned else "Pin"
        dom.find("[data-action=archive]").textContent = "Restore" if self._panel.state.get("archived") else "Archive"

    def _new(self) -> None:
        self._workspace.visit(None)
        self._sidebar.close_drawer()
        dom.find("#composer").focus()

    async def _stop(self) -> None:
        choice = "own"
        if count := self._panel.state.get("busyDescendants"):
            detail = f"{count} of the sessions that it started {'is' if count == 1 else 'are'} still running."
            choices = {"all": "Stop all"} | ({"own": "Stop this one only"} if self._panel.state["busy"] else {})
            choice = await self._asking.choose("Stop its descendants too?", detail, choices)
        if choice:
            await self.post("stop", {"descendants": choice == "all"})

    async def _continue(self) -> None:
        outline = self._workspace.overview.outline
        moment = self._session.id, len(outline)
        if self._continuation[0] != moment:  # a second click at the same point is the same intent
            self._continuation = moment, f"ui_{secrets.token_hex(12)}"
        parts = [{"type": "text", "text": "Continue from where you stopped."}]
        await self.post("prompts", {"messageID": self._continuation[1], "parts": parts})
        self._workspace.visit(Place(moment[0]))

    async def _rename(self) -> None:
        if title := await self._asking.enter("Rename the session", "Rename", self._session.title):
            await self.post("rename", {"title": title})

    def _pin(self) -> None:
        storage.save("pinned", sorted(set(storage.load("pinned", list[str]())) ^ {self._session.id}))
        self._sidebar.reload()

    async def _archive(self) -> None:
        await self.post("archive", {"archived": not self._panel.state.get("archived")})

    async def _delete(self) -> None:
        children = " and the child sessions that share its folder" if self._panel.state.get("descendants") else ""
        detail = f"“{self._session.title}”{children} will be gone for good."
        if await self._asking.choose("Delete the session?", detail, {"delete": "Delete"}, danger=True):
            await self.post("delete")
            self._workspace.visit(None, new_entry=False)
            self._notices.confirm("The session was deleted.")

    async def _merge_worktree(self) -> None:
        self._viewer.close()
        await self.post("worktree/merge")
        self._notices.confirm("The branch was merged into the parent’s checkout.")

    async def _discard_worktree(self) -> None:
        self._viewer.close()
        detail = "Its folder goes, so this session cannot go on. Its work is committed first, and the branch stays."
        if await self._asking.choose("Discard the worktree?", detail, {"discard": "Discard"}, danger=True):
            await self.post("worktree/discard")
            self._notices.confirm("The worktree was removed. Its work is on its branch.")

    async def _copy_resume(self) -> None:
        await copy_text(self._panel.state.get("resumeCommand", ""))
        self._notices.confirm("The command was copied.")

    async def _jump_to_date(self) -> None:
        session_id = self._session.id
        if day := await self._asking.enter("Jump to a date", "Jump", js.Date.new().toLocaleDateString("sv"), "date"):
            midnight = int(js.Date.new(f"{day}T00:00").getTime())
            found = await client.get(f"/ui/s/{client.segment(session_id)}/at", time=max(0, midnight))
            self._workspace.visit(Place(session_id, found["messageID"]))

    def _export(self, suffix: str) -> None:
        url = f"/api/sessions/{client.segment(self._session.id)}/export?format={suffix}"
        dom.create("a", href=access.signed(url), download="").click()
