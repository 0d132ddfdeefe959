"""Writing prompts."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import js

from threadrail_shared.places import Place
from threadrail_web.core.drafts import Attached, Draft
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.sending import Arrival, Destination, Outbox, Sender
from threadrail_web.core.sessions import Json, RequestFailed
from threadrail_web.ui.browser import dom, storage
from threadrail_web.ui.composing.completion import Completion, Recall
from threadrail_web.ui.composing.draft_store import DraftStore
from threadrail_web.ui.composing.panel import Panel
from threadrail_web.ui.composing.pickers import Pickers
from threadrail_web.ui.shell.actions import Actions
from threadrail_web.ui.shell.notices import Notices
from threadrail_web.ui.shell.option_list import is_composing

NEW_CONVERSATION = "new"
HAD_ARRIVED = "That prompt had arrived after all, as you first sent it. It was not sent again."
LANDING_SECONDS = 5


class Composer:
    def __init__(
        self,
        actions: Actions,
        notices: Notices,
        session: OpenSession,
        panel: Panel,
        drafts: DraftStore,
        sender: Sender,
        visit: Callable[[Place, Callable[[], None]], None],
        folder: str,
    ) -> None:
        self._actions = actions
        self._notices = notices
        self._session = session
        self._panel = panel
        self._visit = visit
        self._text, self._folder, self._form = dom.find("#composer"), dom.find("#folder"), dom.find("#composer-form")
        self._drafts = drafts
        self._key: str | None = None
        self._draft = Draft()
        self._sender = sender
        self._outboxes: dict[str, Outbox] = {}  # by the draft's key, as is the next
        self._attaching: dict[str, asyncio.Task[list[Attached]]] = {}
        self._pickers = Pickers(self._draw)
        self._completion = Completion(self.destination, self._on_completed, self._on_folder)
        self._recall = Recall(self._text, self._on_input)
        self._folder.value = self._folder.value or storage.load("folder", "") or folder
        panel.on_change.append(self._on_panel)
        dom.listen(self._text, "input", lambda _: self._on_input())
        dom.listen(self._text, "keydown", self._on_key)
        dom.listen(self._folder, "change", lambda _: self._on_folder())
        dom.listen(self._form, "submit", self._on_submit)
        dom.listen(self._text, "paste", self._on_paste)
        dom.listen(dom.find("#main"), "drop", lambda event: self._on_files(event, event.dataTransfer))
        dom.listen(dom.find("#main"), "dragover", lambda event: event.preventDefault())
        dom.listen(dom.find("#file-picker"), "change", lambda event: self._on_files(event, event.target))
        dom.listen(
            js.window, "storage", lambda _: self._set(self._drafts.load(self._key or ""))
        )  # another tab's typing
        actions.on("attach", lambda _: dom.find("#file-picker").click())
        actions.on("reload-models", lambda _: self._pickers.reload())
        actions.on("detach", self._detach)
        actions.command("compose", "Write a prompt", "c", self._text.focus)

    def insert(self, session_id: str | None, addition: Draft) -> None:
        """Adds to a draft; nothing that was typed is replaced."""
        key = session_id or self._key or ""
        self._change(key, partial(Draft.followed_by, addition=addition))
        if key == self._key:
            self._text.focus()

    def destination(self, delivery: str = "steer") -> Destination:
        return Destination(self._session.head, self._panel.source, self._directory(), self._pickers.fields(), delivery)

    def _directory(self) -> str:
        session = self._session.head
        return session.scope["directory"] if session else self._folder.value.strip()

    def _on_panel(self) -> None:
        key = self._session.id or NEW_CONVERSATION
        if key != self._key:
            early = self._text.value if self._key is None else ""  # typed before Python started
            self._key = key
            self._completion.close()
            self._set(self._drafts.load(key))
            if early and early != self._draft.text:
                self._store(replace(self._draft, text=f"{self._draft.text}\n{early}".lstrip("\n")))
        reachable = self._panel.connection == "connected" and not self._panel.problem
        self._pickers.set_session(self._session.id, self._panel.state)
        self._pickers.set_directory((reachable and self._directory()) or None)
        self._draw()

    def _on_folder(self) -> None:
        storage.save("folder", self._folder.value.strip())
        self._on_panel()

    def _on_input(self) -> None:
        self._store(replace(self._draft, text=self._text.value))

    def _on_completed(self, word: str, part: Json | None) -> None:
        self._store(
            replace(self._draft, text=self._text.value, mentions=self._draft.mentions | ({word: part} if part else {}))
        )

    def _store(self, draft: Draft) -> None:
        self._drafts.save(self._key or "", draft)
        self._set(draft)

    def _set(self, draft: Draft) -> None:
        previous, self._draft = self._draft, draft
        if self._text.value != draft.text:
            self._text.value = draft.text
        if draft.attached != previous.attached:
            dom.find("#attachments").replaceChildren(*map(_chip, draft.attached))

    @property
    def _problem(self) -> str | None:
        return self._panel.problem or self._pickers.problem

    @property
    def _can_send(self) -> bool:
        """While the connection is being made, a prompt waits for it."""
        return not self._problem or self._panel.connection == "connecting"

    @property
    def _can_queue(self) -> bool:
        return not self._problem and self._panel.is_busy and self._panel.can("queue")

    def _draw(self) -> None:
        note, send = dom.find("#composer-problem"), dom.find("#send")
        dom.find("span", note).textContent, note.hidden = self._problem or "", not self._problem
        dom.find("button", note).hidden = not self._pickers.problem
        send.disabled = self._key in self._outboxes or not self._can_send
        send.textContent = "Steer" if self._panel.is_busy and not self._problem else "Send"
        dom.find("#stop").hidden = not self._panel.can_stop
        dom.find("#queue").hidden = not self._can_queue

    def _on_key(self, event: dom.Event) -> None:
        if is_composing(event) or self._completion.handle_key(event):
            return
        if event.key == "Escape" and self._session.head:
            dom.find("[data-testid=transcript]").focus()
        elif event.key == "Escape":
            self._text.blur()
        elif event.key == "Enter" and not event.shiftKey and not js.matchMedia("(pointer: coarse)").matches:
            event.preventDefault()
            self.submit("queue" if event.altKey and self._can_queue else "steer")
        else:
            self._recall.handle_key(event, self._session.id)

    def _on_submit(self, event: dom.Event) -> None:
        event.preventDefault()
        self.submit(event.submitter.value if event.submitter else "steer")

    def submit(self, delivery: str) -> None:
        key = self._key
        if key == NEW_CONVERSATION:
            self._on_folder()
        if key and self._can_send and (key in self._attaching or not self._draft.is_empty):
            self._completion.close()
            self._actions.perform(self._send_in_turn(key, self._draft, self.destination(delivery)))

    async def _send_in_turn(self, key: str, draft: Draft, to: Destination) -> None:
        outbox = self._outboxes.setdefault(key, Outbox(self._send, self._on_arrival))
        self._draw()
        try:
            await outbox.add(draft, to, self._attaching.get(key))
        finally:
            if outbox.is_empty:
                del self._outboxes[key]
            self._draw()

    async def _send(self, draft: Draft, to: Destination) -> Arrival | None:
        def keep_attempt(attempt: Json | None) -> None:
            self._change(_draft_key(to), lambda current: replace(current, attempt=attempt))

        if to.session is None:
            to = to._replace(directory=await self._pickers.whole_path(to.directory))
            if "model" not in to.choices:  # they were still loading
                to = to._replace(choices=self._pickers.fields())
        return await self._sender.send(draft, to, keep_attempt)

    async def _on_arrival(self, arrival: Arrival, to: Destination) -> None:
        key = _draft_key(to)
        self._change(key, partial(Draft.without, content=arrival.content))
        if key == self._key:
            await self._show_arrival(key, arrival.session_id)
        if arrival.was_earlier:
            self._notices.show(HAD_ARRIVED)
        _, *attachment_keys = arrival.content
        await self._drafts.release(attachment_keys)

    async def _show_arrival(self, key: str, session_id: str) -> None:
        landed = asyncio.Event()

        def arrived() -> None:
            if key != session_id:  # what was typed on after a first prompt goes with it to the new session
                self._change(session_id, partial(Draft.followed_by, addition=self._drafts.load(key)))
                self._change(key, lambda _: Draft())
            landed.set()

        self._visit(Place(session_id), arrived)
        with suppress(TimeoutError):
            await asyncio.wait_for(landed.wait(), LANDING_SECONDS if key != session_id else 0)

    def _change(self, key: str, change: Callable[[Draft], Draft]) -> None:
        """Changes a draft, also if the user has gone to another session meanwhile."""
        if key == self._key:
            self._store(change(self._draft))
        else:
            self._drafts.save(key, change(self._drafts.load(key)))

    def _on_paste(self, event: dom.Event) -> None:
        if not event.clipboardData.getData("text/plain"):  # text that comes with a picture is pasted as usual
            event.preventDefault()
        self._add_files(list(event.clipboardData.files))

    def _on_files(self, event: dom.Event, source: "js.Element") -> None:
        files = list(source.files)
        if files:
            event.preventDefault()
            self._add_files(files)
            dom.find("#file-picker").value = ""

    def _add_files(self, files: "list[js.File]") -> None:
        def forget(task: asyncio.Task[list[Attached]]) -> None:
            if self._attaching.get(key) is task:
                del self._attaching[key]

        if files:
            key = self._key or ""
            task = self._attaching[key] = dom.spawn(self._attach(key, files, self._attaching.get(key)))
            task.add_done_callback(forget)
            self._actions.perform(task)

    async def _attach(
        self, key: str, files: "list[js.File]", earlier: asyncio.Task[list[Attached]] | None
    ) -> list[Attached]:
        attached, problems = [], []
        try:
            attached = list(await earlier) if earlier else []
        except RequestFailed as failure:
            problems.append(failure.message)
        for file in files:
            try:
                attached.append(await self._drafts.keep(file, self._drafts.load(key)))
            except RequestFailed as failure:
                problems.append(failure.message)
            else:
                self._change(key, partial(Draft.plus, attached=attached[-1]))
        if problems:
            raise RequestFailed("invalid", " ".join(problems))
        return attached

    async def _detach(self, button: dom.Element) -> None:
        key = dom.data(button, "key")
        self._store(replace(self._draft, attached=tuple(each for each in self._draft.attached if each.key != key)))
        await self._drafts.release([key])


def _draft_key(to: Destination) -> str:
    return to.session.id if to.session else NEW_CONVERSATION


def _chip(attached: Attached) -> dom.Element:
    chip = dom.create("span", "chip", attached.name)
    chip.append(
        dom.create(
            "button",
            "",
            "✕",
            type="button",
            data_action="detach",
            data_key=attached.key,
            aria_label=f"Remove {attached.name}",
        )
    )
    return chip
