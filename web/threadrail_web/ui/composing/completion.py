"""Helps with typing: completes @files, @agents, /commands and folders, and recalls earlier prompts."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from threadrail_shared.replies import Suggestion
from threadrail_web.core.drafts import word_at_caret
from threadrail_web.core.sending import Destination
from threadrail_web.core.sessions import Json, RequestFailed
from threadrail_web.ui.browser import client, dom
from threadrail_web.ui.shell.option_list import OptionList, is_composing, option


class Completion:
    def __init__(
        self,
        destination: Callable[[], Destination],
        completed: Callable[[str, Json | None], None],
        folder_chosen: Callable[[], None],
    ) -> None:
        self._text, self._folder = dom.find("#composer"), dom.find("#folder")
        self._destination = destination
        self._completed = completed
        self._folder_chosen = folder_chosen
        self._list = OptionList(dom.find("#suggestions"), self._accept)
        self._offered: list[Suggestion] = []
        self._word: str | None = None  # None while a folder is being completed
        self._loading = dom.Latest()
        dom.listen(self._text, "input", lambda _: self._complete_word())
        dom.listen(self._folder, "input focus", lambda _: self._complete_folder())
        dom.listen(self._folder, "keydown", self._on_folder_key)
        for field in (self._text, self._folder):
            dom.listen(field, "blur", lambda _: self.close())

    def handle_key(self, event: dom.Event) -> bool:
        if self._list.is_shown and event.key in ("Escape", "Tab") and not event.shiftKey:
            event.preventDefault()
            if event.key == "Escape":
                self.close()
            else:
                self._list.choose_selected()
            return True
        return self._list.handle_key(event)

    def close(self) -> None:
        self._loading.cancel()
        self._list.hide()

    def _on_folder_key(self, event: dom.Event) -> None:
        if event.key != "Tab" and not self.handle_key(event) and event.key == "Enter" and not is_composing(event):
            event.preventDefault()
            self._text.focus()

    def _complete_word(self) -> None:
        before = self._text.value.encode("utf-16-le", "surrogatepass")[: 2 * self._text.selectionStart]
        typed = before[-600:].decode("utf-16-le", "ignore")
        self._word = word_at_caret(typed, len(typed))
        self.close()
        to = self._destination() if self._word else None
        if to and to.directory:
            query = {"kind": self._word[0], "q": self._word[1:], "directory": to.directory, "source": to.source}
            ask = partial(client.post, list[Suggestion], "/ui/suggestions", query)
            self._loading.run(self._offer(self._text, ask, selected=0))

    def _complete_folder(self) -> None:
        self._word = None
        ask = partial(client.get, list[Suggestion], "/ui/folders", q=self._folder.value)
        self._loading.run(self._offer(self._folder, ask, selected=-1))

    async def _offer(self, field: dom.Element, ask: Callable[[], Awaitable[list[Suggestion]]], selected: int) -> None:
        with suppress(RequestFailed):
            self._offered = await ask()
            self._list.show(field, *(option(each["text"], each["hint"]) for each in self._offered), selected=selected)

    def _accept(self, index: int, _: dom.Element) -> None:
        chosen = self._offered[index]
        self.close()
        if self._word is None:
            self._folder.value = chosen["text"]
            self._folder_chosen()
            self._text.focus()
        else:
            caret = self._text.selectionStart
            self._text.setRangeText(f"{chosen['text']} ", caret - dom.units(self._word), caret, "end")
            self._completed(chosen["text"], chosen["part"])


class Recall:
    """Up and Down step through earlier prompts, as long as the field holds nothing of the user's own."""

    def __init__(self, field: dom.Element, changed: Callable[[], None]) -> None:
        self._field = field
        self._changed = changed
        self._prompts: list[str] = []
        self._index = -1
        self._loading = dom.Latest()

    def handle_key(self, event: dom.Event, session_id: str | None) -> bool:
        text = self._field.value
        recalling = 0 <= self._index < len(self._prompts) and text == self._prompts[self._index]
        if event.key == "ArrowUp" and not text:
            self._loading.run(self._begin(session_id))
        elif event.key == "ArrowUp" and recalling:
            self._show(min(self._index + 1, len(self._prompts) - 1))
        elif event.key == "ArrowDown" and recalling:
            self._show(self._index - 1)
        else:
            return False
        event.preventDefault()
        return True

    async def _begin(self, session_id: str | None) -> None:
        with suppress(RequestFailed):
            self._prompts = await client.get(list[str], "/ui/recall", sessionID=session_id)
            if self._prompts and not self._field.value:
                self._show(0)

    def _show(self, index: int) -> None:
        self._index = index
        self._field.value = self._prompts[index] if index >= 0 else ""
        self._changed()
