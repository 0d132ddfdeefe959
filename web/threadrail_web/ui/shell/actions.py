"""Everything that the user can ask for, by button, by key or from the palette."""

import inspect
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import js

from threadrail_web.core.sessions import RequestFailed
from threadrail_web.ui.browser import dom
from threadrail_web.ui.shell.notices import Notices


class Command(NamedTuple):
    label: str
    key: str  # as `event.key` gives it, with "Mod+" for Ctrl or Cmd; empty for none
    run: Callable[[], object]
    available: Callable[[], bool]
    dialog: str  # the one in which its key works too


class Actions:
    """A handler may be a coroutine. If a request of its fails, the user is told why."""

    def __init__(self, notices: Notices) -> None:
        self.commands: dict[str, Command] = {}
        self._notices = notices
        self._handlers: dict[str, Callable[[dom.Element], object]] = {}
        dom.delegate(js.document.body, "click", "[data-action]", self._on_click)
        dom.listen(js.document.body, "beforetoggle", self._disable_unavailable, capture=True)
        dom.listen(js.document, "keydown", self._on_unhandled_key)

    def on(self, name: str, handler: Callable[[dom.Element], object]) -> None:
        """Serves the elements with this `data-action`."""
        self._handlers[name] = handler

    def command(
        self,
        name: str,
        label: str,
        key: str,
        run: Callable[[], object],
        available: Callable[[], bool] = lambda: True,
        *,
        dialog: str = "",
    ) -> None:
        self.commands[name] = Command(label, key, run, available, dialog)
        self.on(name, lambda _: available() and run())

    def _disable_unavailable(self, event: dom.Event) -> None:
        for button in dom.find_all("[popover] [data-action]", event.target):
            command = self.commands.get(dom.data(button, "action"))
            if command:
                button.disabled = not command.available()

    def perform(self, outcome: object) -> None:
        if inspect.isawaitable(outcome):
            dom.spawn(self._finish(outcome))

    def replay(self, event: dom.Event) -> None:
        """Handles a key or a click that came before Python had started."""
        if event.type != "keydown":
            element = event.target.closest("[data-action]")
            if element:
                self._on_click(element, event)
            return
        focused, is_plain = js.document.activeElement, not (event.ctrlKey or event.metaKey)
        if is_plain and focused and focused.matches("input, textarea") and not event.target.matches("input, textarea"):
            # An earlier key has opened this field, so the rest were meant as text.
            js.document.execCommand("insertText", False, event.key if len(event.key) == 1 else "")
        else:
            self._on_key(event)

    def _on_unhandled_key(self, event: dom.Event) -> None:
        if not event.defaultPrevented:
            self._on_key(event)

    def _on_key(self, event: dom.Event) -> None:
        modified = event.ctrlKey or event.metaKey
        typing = event.target.closest("input:not([type=checkbox]), textarea, select")
        dialog = event.target.closest("dialog")
        if event.altKey or (typing and not modified) or not hasattr(event, "key"):
            return
        key = event.key
        if modified:
            key = ("Mod+Shift+" if event.shiftKey else "Mod+") + key.upper()
        for command in self.commands.values():
            is_shut_out = dialog and not modified and dialog.id != command.dialog
            if command.key == key and not is_shut_out and command.available():
                event.preventDefault()
                self.perform(command.run())
                return

    def _on_click(self, element: dom.Element, event: dom.Event) -> None:
        handler, menu = self._handlers.get(dom.data(element, "action")), element.closest("[popover]")
        if handler:
            if menu:
                menu.hidePopover()
            self.perform(handler(element))

    async def _finish(self, outcome: Awaitable[object]) -> None:
        try:
            await outcome
        except RequestFailed as failure:
            self._notices.show(failure.message)


def key_label(key: str) -> str:
    return key.replace("Mod+", "⌘" if "Mac" in js.navigator.platform else "Ctrl+")
