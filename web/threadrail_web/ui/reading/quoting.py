"""Puts selected text, code or diff lines into the composer."""

from collections.abc import Callable

import js

from threadrail_shared.fences import fenced
from threadrail_web.core.drafts import quoted
from threadrail_web.ui.browser import dom
from threadrail_web.ui.shell.actions import Actions

_SIGNS = {"old": "-", "new": "+"}


def add_quoting(actions: Actions, insert: Callable[[str], None]) -> None:
    button, is_offered = dom.find("#quote"), False

    def selected_in() -> dom.Element | None:
        selection = js.getSelection()
        if selection.isCollapsed or not selection.rangeCount:
            return None
        node = selection.getRangeAt(0).commonAncestorContainer
        element: dom.Element = node if hasattr(node, "closest") else node.parentElement
        return element if element.closest("#messages, #viewer .content") else None

    def offer() -> None:
        nonlocal is_offered
        element = selected_in()
        is_offered = element is not None
        button.hidden = not is_offered
        if element:
            (element.closest("dialog") or js.document.body).append(button)  # all else is inert beside a dialog
            box = js.getSelection().getRangeAt(0).getBoundingClientRect()
            button.style.top = f"{max(8, min(box.bottom + 6, js.innerHeight - 48))}px"
            button.style.left = f"{max(8, min(box.left, js.innerWidth - 120))}px"

    def quote() -> None:
        element, selection = selected_in(), js.getSelection()
        if element is None:
            return
        diff, dialog = element.closest(".diff"), element.closest("dialog")
        if diff:
            lines = (each for each in dom.find_all("[data-line]", diff) if selection.containsNode(each, True))
            text = fenced("\n".join(filter(None, map(_diff_line, lines))), "diff") + "\n\n"
        else:
            text = quoted(selection.toString(), code=bool(element.closest("pre")))
        selection.removeAllRanges()
        if dialog:
            dialog.close()
        insert(text)

    def on_scroll(_: dom.Event) -> None:
        if is_offered:
            settling.request()

    settling = dom.Delayed(0.15, offer)
    dom.listen(js.document, "selectionchange", lambda _: settling.request())
    dom.listen(js.document, "scroll", on_scroll, capture=True, passive=True)
    dom.listen(button, "mousedown", lambda event: event.preventDefault())
    actions.command("quote", "Quote the selection", "q", quote, lambda: selected_in() is not None, dialog="viewer")


def _diff_line(line: dom.Element) -> str:
    side = dom.required(line.parentElement)
    if side.matches(".change > *"):
        return _SIGNS[side.className] + line.textContent
    return f" {line.textContent}" if side.className == "new" else ""
