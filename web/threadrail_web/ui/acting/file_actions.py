"""What moves files: undo, redo, merging or discarding a worktree, and restoring from the bin."""

from threadrail_shared.places import Place, segment
from threadrail_shared.replies import AboutMessage, Merged, Moved, Restored, ShownPlan
from threadrail_shared.words import some
from threadrail_web.core.drafts import Draft
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.sending import Sender
from threadrail_web.core.sessions import Json
from threadrail_web.ui.browser import client, dom
from threadrail_web.ui.composing.composer import Composer
from threadrail_web.ui.composing.draft_store import DraftStore
from threadrail_web.ui.reading.session_view import SessionView
from threadrail_web.ui.shell.actions import Actions
from threadrail_web.ui.shell.dialogs import Asking, Dialogs
from threadrail_web.ui.shell.notices import Notices
from threadrail_web.ui.shell.viewer import Viewer


class FileActions:
    """Each shows the server's plan, sends that plan's state back, and tells what the server then saw."""

    def __init__(
        self,
        actions: Actions,
        notices: Notices,
        asking: Asking,
        dialogs: Dialogs,
        session: OpenSession,
        view: SessionView,
        composer: Composer,
        drafts: DraftStore,
        sender: Sender,
        viewer: Viewer,
    ) -> None:
        self._notices = notices
        self._asking = asking
        self._dialogs = dialogs
        self._session = session
        self._view = view
        self._drafts = drafts
        self._sender = sender
        self._composer = composer
        self._viewer = viewer
        actions.on("merge-worktree", lambda button: self._merge(dom.data(button, "session"), dom.data(button, "state")))
        actions.on("discard-worktree", lambda button: self._discard(dom.data(button, "session")))
        actions.on("restore", lambda button: self._restore(dom.data(button, "entry"), dom.data(button, "path")))

    async def undo(self, session_id: str, message_id: str, *, resend: bool = False) -> None:
        plan = await self._dialogs.unless_left(
            client.get(ShownPlan, f"{client.message_url(session_id, message_id)}/undo")
        )
        choices = {"all": "Undo and edit" if resend else "Undo"}
        if plan["overlaps"]:
            choices["all"] = "Undo and overwrite"
        if plan["movesFiles"]:
            choices["keep"] = "Keep the files"
        title = "Edit this prompt and send it again?" if resend else "Undo to here?"
        choice = await self._asking.choose(title, dom.parse(plan["html"]), choices, danger=plan["overlaps"])
        if not choice:
            return
        prompt = await self._as_draft(client.message_url(session_id, plan["messageID"])) if resend else None
        request = {"messageID": plan["messageID"], "files": choice == "all"} | _as_shown(plan)
        moved = await client.post(Moved, client.session_url(session_id, "undo"), request)
        if prompt:
            self._sender.agree_to_undo(session_id, plan["messageID"])
            self._composer.insert(session_id, prompt)
        if self._session.id == session_id:
            self._view.visit(Place(session_id), new_entry=False, arrived=lambda: self._tell_of_staying(moved))

    async def redo(self, session_id: str) -> None:
        plan = await self._dialogs.unless_left(client.get(ShownPlan, f"/ui/s/{segment(session_id)}/redo"))
        choices = {"all": "Redo and overwrite"}
        if not plan["overlaps"] or await self._asking.choose("Redo?", dom.parse(plan["html"]), choices, danger=True):
            self._tell_of_staying(await client.post(Moved, client.session_url(session_id, "redo"), _as_shown(plan)))
            self._sender.forget_undo(session_id)

    def _tell_of_staying(self, moved: Moved) -> None:
        if moved["staying"]:
            self._notices.show(f"Left as they were: {some([each['path'] for each in moved['staying']])}.")

    async def _as_draft(self, url: str) -> Draft:
        prompt, attached = await client.get(AboutMessage, f"{url}/about"), []
        for index, name, mime in prompt["attachments"]:
            content = await client.attempt(client.fetch_bytes(f"{url}/attachments/{index}"))
            if content is None:
                prompt["text"] += f"\n\n(“{name}” was attached, but was not kept. Attach it again.)"
            else:
                attached.append(await self._drafts.keep_bytes(name, mime, content))
        return Draft(prompt["text"], tuple(attached), prompt["mentions"])

    async def _merge(self, session_id: str, state: str) -> None:
        self._viewer.close()
        merged = await client.post(Merged, client.session_url(session_id, "worktree/merge"), {"state": state})
        target = merged["branch"] or merged["commit"][:7]
        self._notices.show(f"Merged into {target}. It changed {some(merged['files']) or 'no file'}.")

    async def _discard(self, session_id: str) -> None:
        self._viewer.close()
        detail = (
            "Its whole folder moves to the bin, where it can be restored for 30 days. "
            "Nothing is committed, and the branch stays. The session cannot go on without it."
        )
        if await self._asking.choose("Discard the worktree?", detail, {"discard": "Discard"}, danger=True):
            await client.act(client.session_url(session_id, "worktree/discard"))
            self._notices.confirm("The worktree is in the bin.")

    async def _restore(self, entry_id: str, path: str) -> None:
        self._viewer.close()
        request = {"paths": [path] if path else None}
        restored = await client.post(Restored, f"/api/bin/{segment(entry_id)}/restore", request)
        if restored["files"] is None:
            self._notices.show(f"The worktree is back in {restored['checkout']}.")
        elif restored["files"]:
            self._notices.show(f"Restored {some(restored['files'])}.")
        else:
            self._notices.show("Nothing differed.")


def _as_shown(plan: ShownPlan) -> Json:
    return {"state": plan["state"], "overwrite": plan["overlaps"]}
