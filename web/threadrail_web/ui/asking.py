"""Asks the user something in a modal dialog."""

import asyncio
from collections.abc import Mapping

from threadrail_web.ui import dom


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
        return await self._show(title, detail, choices, danger)

    async def enter(self, title: str, action: str, value: str = "", kind: str = "text", problem: str = "") -> str:
        self._field.hidden, self._field.type, self._field.value = False, kind, value
        self._field.setAttribute("aria-label", title)
        return self._field.value.strip() if await self._show(title, problem, {"ok": action}, False) else ""

    def _settle(self) -> None:
        if self._answer and not self._answer.done() and not self._dialog.open:
            self._answer.set_result(self._dialog.returnValue)

    async def _show(self, title: str, detail: str | dom.Element, choices: Mapping[str, str], danger: bool) -> str:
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
        (buttons[-1 if danger else 0] if self._field.hidden else self._field).focus()
        if not self._field.hidden and self._field.type == "text":
            self._field.select()
        return await answer
