"""A wide dialog for what the server renders whole: diffs, reports and the usage chart."""

from threadrail_web.ui.browser import client, dom, storage
from threadrail_web.ui.shell.actions import Actions
from threadrail_web.ui.shell.dialogs import Dialogs


class Viewer:
    def __init__(self, actions: Actions, dialogs: Dialogs) -> None:
        self._dialogs = dialogs
        self._dialog = dom.find("#viewer")
        self._content = dom.find(".content", self._dialog)
        self._url = ""
        actions.on("view", lambda button: self.show(dom.data(button, "url")))
        actions.command("usage", "Usage of all sessions", "u", lambda: self.show("/ui/usage"))
        actions.command(
            "bin", "Bin: restore overwritten files and discarded worktrees", "", lambda: self.show("/ui/bin")
        )
        actions.command("side-by-side", "Diffs: side by side or unified", "d", self._toggle_layout, dialog="viewer")
        self._apply_layout()

    async def show(self, url: str) -> None:
        self._url = url
        content = dom.parse(await self._dialogs.unless_left(client.get_text(url)))
        if url != self._url:
            return
        title = dom.find("h3", content)
        title.remove()
        dom.find("h2", self._dialog).textContent = title.textContent
        dom.refill(self._content, content)
        self._content.scrollTop = 0
        self._apply_layout()
        if not self._dialog.open:
            self._dialog.showModal()

    def close(self) -> None:
        self._dialog.close()

    def _toggle_layout(self) -> None:
        storage.save("side-by-side", not storage.load("side-by-side", False))
        self._apply_layout()

    def _apply_layout(self) -> None:
        split = storage.load("side-by-side", False)
        dom.find("body").classList.toggle("side-by-side", split)
        for button in dom.find_all("[data-action=side-by-side]"):
            button.setAttribute("aria-pressed", "true" if split else "false")
