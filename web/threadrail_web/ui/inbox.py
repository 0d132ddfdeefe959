"""Permissions and questions: all of them in the inbox, and the open session's family's above the composer."""

from collections.abc import Callable
from contextlib import suppress

import js

from threadrail_web.core.sessions import Json, RequestFailed, SessionHead
from threadrail_web.ui import client, dom, storage
from threadrail_web.ui.actions import Actions
from threadrail_web.ui.live import Live


class Inbox:
    def __init__(self, actions: Actions, live: Live, counted: Callable[[], None]) -> None:
        self.items: list[Json] = []
        self._actions = actions
        self._counted = counted
        self._session_id: str | None = None
        self._dialog = dom.find("#inbox")
        self._loading = dom.Repeatable(self._load)
        for kind in ("activity", "online"):
            live.on(kind, lambda _: self._loading.request())
        dom.delegate(js.document.body, "submit", "form.request", self._on_submit)
        actions.command("inbox", "Inbox", "i", self._dialog.showModal)

    def set_session(self, session: SessionHead | None) -> None:
        self._session_id = session.id if session else None
        self._draw()

    async def allow_notifications(self, wanted: bool) -> None:
        if wanted and (not hasattr(js, "Notification") or await js.Notification.requestPermission() != "granted"):
            raise RequestFailed("denied", "The browser does not let this page show notifications.")

    async def _load(self) -> None:
        with suppress(RequestFailed):
            known, self.items = {item["id"] for item in self.items}, await client.get("/ui/inbox")
            self._draw()
            self._counted()
            if storage.load("notifications", False) and not js.document.hasFocus() and hasattr(js, "Notification"):
                for item in self.items:
                    if item["id"] not in known:  # the tag keeps several tabs from each showing one
                        js.Notification.new("OpenCode needs you", dom.options(body=item["title"], tag=item["id"]))

    def _draw(self) -> None:
        _show(dom.find("#inline-requests"), [item for item in self.items if self._session_id in item["lineage"]])
        _show(dom.find(".requests", self._dialog), self.items)
        count = dom.find("#inbox-count")
        count.textContent, count.hidden = str(len(self.items)), not self.items
        dom.find("#bar > button").classList.toggle("asked", bool(self.items))  # the inbox is in a drawer on a phone

    def _on_submit(self, form: dom.Element, event: dom.Event) -> None:
        event.preventDefault()
        choice = event.submitter.value
        if choice == "answer":
            answers = [_chosen(question) for question in dom.find_all("fieldset", form)]
            reply: Json = {"answers": answers}
        else:
            reason = form.querySelector("[name=message]")
            reply = {"decision": choice, "message": reason.value if reason and choice == "reject" else None}
        self._actions.perform(client.post(f"/api/inbox/{client.segment(dom.data(form, 'request'))}", reply))


def _chosen(question: dom.Element) -> list[str]:
    own = [field.value for field in dom.find_all("[type=text]", question) if field.value.strip()]
    picked = [box.value for box in dom.find_all(":checked", question)]
    return own if own and question.querySelector("[type=radio]") else picked + own


def _show(container: dom.Element, items: list[Json]) -> None:
    """A form that is half filled in stays as it is."""
    wanted = {item["id"]: item["html"] for item in items}
    for form in list(container.children):
        if wanted.pop(dom.data(form, "request"), None) is None:
            form.remove()
    container.append(dom.parse("".join(wanted.values())))
