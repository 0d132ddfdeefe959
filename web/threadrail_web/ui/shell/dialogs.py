"""Modal dialogs: asking the user something, and closing those that are about a place when the page leaves it."""

import asyncio
from collections.abc import Awaitable, Mapping
from typing import TypeVar

from threadrail_web.core.open_session import OpenSession
from threadrail_web.ui.browser import dom

T = TypeVar("T")


class Asking:
    def __init__(self) -> None:
        self._dialog = dom.find("#ask")
        self._field = dom.find("input", self._dialog)
        self._answer: asyncio.Future[str] | None = None
        dom.listen(self._dialog, "close", lambda _: self._settle())

    async def choose(
        self, title: str, detail: str | dom.Element, choices: Mapping[str, str], *, danger: bool = False
    ) -> str:
        """Gives the key of the chosen label, or nothing if the dialog was dismissed. The first is the main one."""
        self._field.hidden = True
        answer, buttons = self._show(title, detail, choices, danger)
        buttons[-1 if danger else 0].focus()
        return await answer

    async def enter(self, title: str, action: str, value: str = "", kind: str = "text", problem: str = "") -> str:
        self._field.hidden, self._field.type, self._field.value = False, kind, value
        self._field.setAttribute("aria-label", title)
        answer, _ = self._show(title, problem, {"ok": action}, False)
        self._field.focus()
        if kind == "text":
            self._field.select()
        return self._field.value.strip() if await answer else ""

    def _settle(self) -> None:
        if self._answer and not self._answer.done() and not self._dialog.open:
            self._answer.set_result(self._dialog.returnValue)

    def _show(
        self, title: str, detail: str | dom.Element, choices: Mapping[str, str], danger: bool
    ) -> tuple[asyncio.Future[str], list[dom.Element]]:
        if self._answer and not self._answer.done():  # the answer to this question is none to an earlier one
            self._answer.set_result("" if self._dialog.open else self._dialog.returnValue)
        answer = self._answer = asyncio.Future[str]()
        dom.find("h2", self._dialog).textContent = title
        dom.find(".detail", self._dialog).replaceChildren(detail)
        buttons = [dom.create("button", "button", label, value=key) for key, label in choices.items()]
        buttons[0].classList.add("danger" if danger else "primary")
        buttons.append(dom.create("button", "button", "Cancel", value=""))
        dom.find("footer", self._dialog).replaceChildren(*buttons)
        self._dialog.returnValue = ""
        self._dialog.showModal()
        return answer, buttons


class Dialogs:
    def __init__(self, session: OpenSession) -> None:
        self._departures = 0
        session.on_leave.append(self._close_all)

    def _close_all(self) -> None:
        self._departures += 1
        for dialog in dom.find_all("#ask[open], #viewer[open], #inbox[open]"):
            dialog.close()
        for menu in dom.find_all(":popover-open"):
            menu.hidePopover()

    async def unless_left(self, content: Awaitable[T]) -> T:
        """Waits for what a dialog is to show. If the page has moved on by then, the calling task ends."""
        departures = self._departures
        result = await content
        if departures != self._departures:
            raise asyncio.CancelledError
        return result
