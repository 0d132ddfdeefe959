"""Puts selected text, code or diff lines into the composer."""

from collections.abc import Callable

import js

from threadrail_web.core.drafts import fenced, quoted
from threadrail_web.ui import dom
from threadrail_web.ui.actions import Actions

_SIGNS = {"old": "-", "new": "+"}


def add_quoting(actions: Actions, insert: Callable[[str], None]) -> None:
    button = dom.find("#quote")

    def selected_in() -> dom.Element | None:
        selection = js.getSelection()
        if selection.isCollapsed or not selection.rangeCount:
            return None
        node = selection.getRangeAt(0).commonAncestorContainer
        element: dom.Element = node if hasattr(node, "closest") else node.parentElement
        return element if element.closest("#messages, #viewer .content") else None

    def offer() -> None:
        element = selected_in()
        button.hidden = element is None
        if element:
            (element.closest("dialog") or js.document.body).append(button)  # all else is inert beside a dialog
            box = js.getSelection().getRangeAt(0).getBoundingClientRect()
            button.style.top = f"{max(8, min(box.bottom + 6, js.innerHeight - 48))}px"
            button.style.left = f"{max(8, min(box.left, js.innerWidth - 120))}px"

    def quote() -> None:
        if element := selected_in():
            selection = js.getSelection()
            if diff := element.closest(".diff"):
                lines = (each for each in dom.find_all("[data-line]", diff) if selection.containsNode(each, True))
                text = fenced("\n".join(filter(None, map(_diff_line, lines))), "diff") + "\n\n"
            else:
                text = quoted(selection.toString(), code=bool(element.closest("pre")))
            selection.removeAllRanges()
            if dialog := element.closest("dialog"):
                dialog.close()
            insert(text)

    settling = dom.Delayed(0.15, offer)
    dom.listen(js.document, "selectionchange", lambda _: settling.request())
    dom.listen(
        js.document, "scroll", lambda _: None if button.hidden else settling.request(), capture=True, passive=True
    )
    dom.listen(button, "mousedown", lambda event: event.preventDefault())
    actions.command("quote", "Quote the selection", "q", quote, lambda: selected_in() is not None)


def _diff_line(line: dom.Element) -> str:
    side = line.parentElement
    if side.parentElement.className == "change":
        return _SIGNS[side.className] + line.textContent
    return f" {line.textContent}" if side.className == "new" else ""
