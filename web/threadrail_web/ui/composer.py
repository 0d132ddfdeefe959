"""Writing and sending prompts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import js

from threadrail_web.core.drafts import Attached, Draft
from threadrail_web.core.places import Place
from threadrail_web.core.sessions import Json, RequestFailed
from threadrail_web.ui import client, dom, storage
from threadrail_web.ui.actions import Actions
from threadrail_web.ui.completion import Completion, Recall
from threadrail_web.ui.draft_store import DraftStore
from threadrail_web.ui.option_list import is_composing
from threadrail_web.ui.panel import Panel
from threadrail_web.ui.pickers import Pickers

NEW_CONVERSATION = "new"
UNSETTLED = ("offline", "upstream", "unavailable", "storage", "failed")  # the request may have arrived


class Composer:
    def __init__(self, actions: Actions, panel: Panel, visit: Callable[[Place], None], folder: str) -> None:
        self._actions = actions
        self._panel = panel
        self._visit = visit
        self._text, self._folder, self._form = dom.find("#composer"), dom.find("#folder"), dom.find("#composer-form")
        self.drafts = DraftStore()
        self._key: str | None = None
        self._draft = Draft()
        self._sending: set[str] = set()
        self._pickers = Pickers(self._draw)
        self._completion = Completion(self._directory, self._on_completed, self._on_folder)
        self._recall = Recall(self._text, self._on_input)
        self._folder.value = self._folder.value or storage.load("folder", "") or folder
        panel.on_change.append(self._on_panel)
        dom.listen(self._text, "input", lambda _: self._on_input())
        dom.listen(self._text, "keydown", self._on_key)
        dom.listen(self._folder, "change", lambda _: self._on_folder())
        dom.listen(self._form, "submit", self._on_submit)
        dom.listen(self._text, "paste", lambda event: self._on_files(event, event.clipboardData))
        dom.listen(dom.find("#main"), "drop", lambda event: self._on_files(event, event.dataTransfer))
        dom.listen(dom.find("#main"), "dragover", lambda event: event.preventDefault())
        dom.listen(dom.find("#file-picker"), "change", lambda event: self._on_files(event, event.target))
        dom.listen(js.window, "storage", lambda _: self._set(self.drafts.load(self._key or "")))  # another tab's typing
        actions.on("attach", lambda _: dom.find("#file-picker").click())
        actions.on("detach", self._detach)
        actions.command("compose", "Write a prompt", "c", self._text.focus)

    def insert(self, text: str, attached: tuple[Attached, ...] = ()) -> None:
        """Adds to the draft; nothing that was typed is replaced."""
        typed = self._draft.text.rstrip("\n")
        self._store(
            replace(self._draft, text=f"{typed}\n\n{text}" if typed else text, attached=self._draft.attached + attached)
        )
        self._text.focus()

    def _directory(self) -> str:
        session = self._panel.session
        return str(session.scope["directory"]) if session else self._folder.value.strip()

    def _on_panel(self) -> None:
        session = self._panel.session
        if (key := session.id if session else NEW_CONVERSATION) != self._key:
            early = self._text.value if self._key is None else ""  # typed before Python started
            self._key = key
            self._completion.close()
            self._set(self.drafts.load(key))
            if early and early != self._draft.text:
                self._store(replace(self._draft, text=f"{self._draft.text}\n{early}".lstrip("\n")))
        reachable = self._panel.agent["state"] == "connected" and not self._panel.problem
        self._pickers.set_directory((reachable and self._directory()) or None)
        self._pickers.set_session(session.id if session else None, self._panel.state)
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
        self.drafts.save(self._key or "", draft)
        self._set(draft)

    def _set(self, draft: Draft) -> None:
        previous, self._draft = self._draft, draft
        if self._text.value != draft.text:
            self._text.value = draft.text
        if draft.attached != previous.attached:
            dom.find("#attachments").replaceChildren(*map(_chip, draft.attached))

    def _draw(self) -> None:
        state, problem = self._panel.state, self._panel.problem or self._pickers.problem
        busy, note, send = bool(state.get("busy")), dom.find("#composer-problem"), dom.find("#send")
        note.textContent, note.hidden = problem or "", not problem
        send.disabled = self._key in self._sending or (bool(problem) and self._panel.agent["state"] != "connecting")
        send.textContent = "Steer" if busy else "Send"
        dom.find("#stop").hidden = bool(problem) or not (busy or state.get("busyDescendants"))
        dom.find("#queue").hidden = bool(problem) or not (busy and state["canQueue"])

    def _on_key(self, event: dom.Event) -> None:
        session = self._panel.session
        if is_composing(event) or self._completion.handle_key(event):
            return
        if event.key == "Escape":
            dom.find("[data-testid=transcript]").focus() if session else self._text.blur()
        elif event.key == "Enter" and not event.shiftKey and not js.matchMedia("(pointer: coarse)").matches:
            event.preventDefault()
            self.submit("queue" if event.altKey and not dom.find("#queue").hidden else "steer")
        else:
            self._recall.handle_key(event, session.id if session else None)

    def _on_submit(self, event: dom.Event) -> None:
        event.preventDefault()
        self.submit(event.submitter.value if event.submitter else "steer")

    def submit(self, delivery: str) -> None:
        if self._key and not self._draft.is_empty and not dom.find("#send").disabled:
            self._sending.add(self._key)
            self._completion.close()
            self._draw()
            self._actions.perform(self._send(self._key, self._draft, delivery))

    async def _send(self, key: str, draft: Draft, delivery: str) -> None:
        try:
            fields = await self._fields(key, draft, delivery)
            sent, fields = draft.attempting(fields)
            self._change(key, lambda current: replace(current, attempt=sent.attempt))
            try:
                session_id = await self._post(key, sent, fields)
            except RequestFailed as failure:
                if failure.reason not in UNSETTLED:
                    self._change(key, lambda current: current.settled(sent, accepted=False))
                raise
            self._change(key, lambda current: current.settled(sent, accepted=True))
            if key == self._key:
                self._visit(Place(session_id))
            await self.drafts.release(
                [each.key for each in sent.attached if each not in self.drafts.load(key).attached]
            )
        finally:
            self._sending.discard(key)
            self._draw()

    async def _fields(self, key: str, draft: Draft, delivery: str) -> Json:
        if key != NEW_CONVERSATION:
            fields = self._pickers.fields() | {"delivery": delivery}
            is_command = draft.text.startswith("!") or await self._names_command(draft.text)
            return {"line": draft.text} if is_command and not draft.attached else fields
        self._on_folder()
        await self._pickers.loaded()
        if draft.text.startswith("!") or await self._names_command(draft.text):
            raise RequestFailed("invalid", "A command needs a session. Start one with a prompt first.")
        return self._pickers.fields() | {"input": {"type": "prompt"}, "directory": self._directory()}

    async def _names_command(self, text: str) -> bool:
        """A prompt may just as well begin with a path."""
        word = text.split()[0] if text.startswith("/") else ""
        known = (
            await client.get("/ui/suggestions", kind="/", q=word[1:200], directory=self._directory()) if word else []
        )
        return any(each["text"] == word for each in known)

    async def _post(self, key: str, draft: Draft, fields: Json) -> str:
        session = f"/api/sessions/{client.segment(key)}"
        if "line" in fields:
            await client.post(f"{session}/commands", fields)
            return key
        parts = draft.parts() + [await self.drafts.part(each) for each in draft.attached]
        path = "/api/conversations" if key == NEW_CONVERSATION else f"{session}/prompts"
        return str((await client.post(path, fields | {"parts": parts}))["session"]["id"])

    def _change(self, key: str, change: Callable[[Draft], Draft]) -> None:
        """The user may have gone to another session meanwhile."""
        if key == self._key:
            self._store(change(self._draft))
        else:
            self.drafts.save(key, change(self.drafts.load(key)))

    def _on_files(self, event: dom.Event, source: "js.Element") -> None:
        if files := list(source.files):
            event.preventDefault()
            self._actions.perform(self._attach(self._key or "", files))
            dom.find("#file-picker").value = ""

    async def _attach(self, key: str, files: "list[js.File]") -> None:
        for file in files:
            attached = await self.drafts.keep(file, self._draft)
            self._change(key, partial(Draft.plus, attached=attached))

    async def _detach(self, button: dom.Element) -> None:
        key = dom.data(button, "key")
        self._store(replace(self._draft, attached=tuple(each for each in self._draft.attached if each.key != key)))
        await self.drafts.release([key])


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
