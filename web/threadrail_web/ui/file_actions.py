"""What moves files: undo, redo, merging or discarding a worktree, and restoring from the bin."""

from threadrail_web.core.drafts import Draft
from threadrail_web.core.places import Place
from threadrail_web.core.sessions import Json
from threadrail_web.core.words import some
from threadrail_web.ui import client, dom
from threadrail_web.ui.actions import Actions
from threadrail_web.ui.asking import Asking
from threadrail_web.ui.composer import Composer
from threadrail_web.ui.dialogs import Dialogs
from threadrail_web.ui.notices import Notices
from threadrail_web.ui.viewer import Viewer
from threadrail_web.ui.workspace import Workspace


class FileActions:
    """Each shows the server's plan, sends that plan's state back, and tells what the server then saw."""

    def __init__(
        self,
        actions: Actions,
        notices: Notices,
        asking: Asking,
        dialogs: Dialogs,
        workspace: Workspace,
        composer: Composer,
        viewer: Viewer,
    ) -> None:
        self._notices = notices
        self._asking = asking
        self._dialogs = dialogs
        self._workspace = workspace
        self._composer = composer
        self._viewer = viewer
        actions.on("merge-worktree", lambda button: self._merge(dom.data(button, "session"), dom.data(button, "state")))
        actions.on("discard-worktree", lambda button: self._discard(dom.data(button, "session")))
        actions.on("restore", lambda button: self._restore(dom.data(button, "entry"), dom.data(button, "path")))

    async def undo(self, session_id: str, message_id: str, *, resend: bool = False) -> None:
        plan = await self._dialogs.unless_left(client.get(f"{client.message_url(session_id, message_id)}/undo"))
        choices = {"all": "Undo and overwrite" if plan["overlaps"] else "Undo and edit" if resend else "Undo"}
        if plan["movesFiles"]:
            choices["keep"] = "Keep the files"
        title = "Edit this prompt and send it again?" if resend else "Undo to here?"
        choice = await self._asking.choose(title, dom.parse(plan["html"]), choices, danger=plan["overlaps"])
        if not choice:
            return
        prompt = await self._as_draft(client.message_url(session_id, plan["messageID"])) if resend else None
        request = {"messageID": plan["messageID"], "files": choice == "all"} | _as_shown(plan)
        moved = await client.post(client.session_url(session_id, "undo"), request)
        if prompt:
            self._composer.sender.agreed_undos[session_id] = plan["messageID"]
            self._composer.insert(session_id, prompt)
        if self._workspace.session and self._workspace.session.id == session_id:
            self._workspace.visit(Place(session_id), new_entry=False, arrived=lambda: self._tell_of_staying(moved))

    async def redo(self, session_id: str) -> None:
        plan = await self._dialogs.unless_left(client.get(f"/ui/s/{client.segment(session_id)}/redo"))
        choices = {"all": "Redo and overwrite"}
        if not plan["overlaps"] or await self._asking.choose("Redo?", dom.parse(plan["html"]), choices, danger=True):
            self._tell_of_staying(await client.post(client.session_url(session_id, "redo"), _as_shown(plan)))
            self._composer.sender.agreed_undos.pop(session_id, None)

    def _tell_of_staying(self, moved: Json) -> None:
        if moved["staying"]:
            self._notices.show(f"Left as they were: {some([each['path'] for each in moved['staying']])}.")

    async def _as_draft(self, url: str) -> Draft:
        prompt, attached = await client.get(f"{url}/about"), []
        for index, name, mime in prompt["attachments"]:
            content = await client.attempt(client.fetch_bytes(f"{url}/attachments/{index}"))
            if content is None:
                prompt["text"] += f"\n\n(“{name}” was attached, but was not kept. Attach it again.)"
            else:
                attached.append(await self._composer.drafts.keep_bytes(name, mime, content))
        return Draft(prompt["text"], tuple(attached), prompt["mentions"])

    async def _merge(self, session_id: str, state: str) -> None:
        self._viewer.close()
        merged = await client.post(client.session_url(session_id, "worktree/merge"), {"state": state})
        target = merged["branch"] or merged["commit"][:7]
        self._notices.show(f"Merged into {target}. It changed {some(merged['files']) or 'no file'}.")

    async def _discard(self, session_id: str) -> None:
        self._viewer.close()
        detail = (
            "Its whole folder moves to the bin, where it can be restored for 30 days. "
            "Nothing is committed, and the branch stays. The session cannot go on without it."
        )
        if await self._asking.choose("Discard the worktree?", detail, {"discard": "Discard"}, danger=True):
            await client.post(client.session_url(session_id, "worktree/discard"), {})
            self._notices.confirm("The worktree is in the bin.")

    async def _restore(self, entry_id: str, path: str) -> None:
        self._viewer.close()
        request = {"paths": [path] if path else None}
        restored = await client.post(f"/api/bin/{client.segment(entry_id)}/restore", request)
        if restored["files"] is None:
            self._notices.show(f"The worktree is back in {restored['checkout']}.")
        else:
            self._notices.show(f"Restored {some(restored['files'])}." if restored["files"] else "Nothing differed.")


def _as_shown(plan: Json) -> Json:
    return {"state": plan["state"], "overwrite": plan["overlaps"]}
