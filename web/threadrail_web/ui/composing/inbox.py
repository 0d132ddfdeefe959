"""Permissions and questions: all of them in the inbox, and the open session's family's above the composer."""

import json
from collections.abc import Callable
from contextlib import suppress

import js

from threadrail_shared.places import segment
from threadrail_shared.replies import InboxItem
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.sessions import Json, RequestFailed
from threadrail_web.ui.browser import client, dom, notifications, storage
from threadrail_web.ui.browser.live import Live
from threadrail_web.ui.shell.actions import Actions


class Inbox:
    def __init__(self, actions: Actions, live: Live, session: OpenSession) -> None:
        self.items: list[InboxItem] = []
        self.on_change: list[Callable[[], None]] = []
        self._actions = actions
        self._session = session
        self._dialog = dom.find("#inbox")
        self._loading = dom.Repeatable(self._load)
        for kind in ("activity", "online"):
            live.on(kind, lambda _: self._loading.request())
        dom.delegate(js.document.body, "submit", "form.request", self._on_submit)
        dom.delegate(js.document.body, "click", "form.request button", _ignore_second_click)
        dom.delegate(js.document.body, "input", "form.request fieldset input", _on_answer)
        actions.command("inbox", "Inbox", "i", self._dialog.showModal)
        session.on_switch.append(self._draw)

    async def allow_notifications(self, wanted: bool) -> None:
        if wanted and not await notifications.ask_permission():
            raise RequestFailed("denied", "The browser does not let this page show notifications.")

    async def _load(self) -> None:
        with suppress(RequestFailed):
            known, self.items = {item["id"] for item in self.items}, await client.get(list[InboxItem], "/ui/inbox")
            self._draw()
            for listener in self.on_change:
                listener()
            if storage.load("notifications", False) and not js.document.hasFocus():
                for item in self.items:
                    if item["id"] not in known:
                        dom.spawn(notifications.notify(f"{item['program']} needs you", item["title"], item["id"]))

    def _draw(self) -> None:
        _show(dom.find("#inline-requests"), [item for item in self.items if self._session.id in item["lineage"]])
        _show(dom.find(".requests", self._dialog), self.items)
        count = dom.find("#inbox-count")
        count.textContent, count.hidden = str(len(self.items)), not self.items
        dom.find("#bar > button").classList.toggle("asked", bool(self.items))  # the inbox is in a drawer on a phone

    def _on_submit(self, form: dom.Element, event: dom.Event) -> None:
        event.preventDefault()
        choice = dom.required(event.submitter).value
        if choice == "answer":
            answers = [_chosen(question) for question in dom.find_all("fieldset", form)]
            reply: Json = {"answers": answers}
        else:
            reason = form.querySelector("[name=message]")
            reply = {"decision": choice, "message": reason.value if reason and choice == "reject" else None}
        self._actions.perform(self._reply(form, reply))

    async def _reply(self, form: dom.Element, reply: Json) -> None:
        refusal, buttons = dom.find(".refusal", form), dom.find_all("button", form)
        for button in buttons:
            button.disabled = True
        try:
            await client.act(f"/api/inbox/{segment(dom.data(form, 'request'))}", reply)
        except RequestFailed as failure:
            if failure.reason == "not_found":  # the form goes, so the page has to say it
                raise
            refusal.textContent, refusal.hidden = failure.message, False
            for button in buttons:
                button.disabled = False


def _ignore_second_click(_: dom.Element, event: dom.Event) -> None:
    """Ignores the second click of a double one, which would answer the next request."""
    if event.detail > 1:
        event.preventDefault()


def _on_answer(field: dom.Element, _: dom.Event) -> None:
    """Keeps only the latest answer where one is wanted."""
    question = dom.required(field.closest("fieldset"))
    if field.type == "radio":
        for own in dom.find_all("[type=text]", question):
            own.value = ""
    elif field.type == "text":
        for option in dom.find_all("[type=radio]", question):
            option.checked = False
    _show_questions_that_apply(dom.required(question.closest("form")))


def _show_questions_that_apply(form: dom.Element) -> None:
    answers: dict[str, list[str]] = {}
    for question in dom.find_all("fieldset", form):
        conditions = json.loads(dom.data(question, "when"))
        applies = all((each["answer"] in answers.get(each["key"], ())) == each["equal"] for each in conditions)
        question.hidden, answers[dom.data(question, "key")] = not applies, _chosen(question) if applies else []


def _chosen(question: dom.Element) -> list[str]:
    own = [field.value for field in dom.find_all("[type=text]", question) if field.value.strip()]
    return [box.value for box in dom.find_all(":checked", question)] + own


def _show(container: dom.Element, items: list[InboxItem]) -> None:
    """Shows these requests. A form that is half filled in stays as it is."""
    wanted = {item["id"]: item["html"] for item in items}
    for form in list(container.children):
        if wanted.pop(dom.data(form, "request"), None) is None:
            form.remove()
    container.append(dom.parse("".join(wanted.values())))
    for form in container.children:
        _show_questions_that_apply(form)
