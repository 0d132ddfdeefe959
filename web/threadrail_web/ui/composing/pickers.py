"""The composer's pickers of agent, model and variant, and the meter of the model's context."""

from collections.abc import Callable

from threadrail_shared.replies import Models, PanelState
from threadrail_web.core.choosing import Chooser, Option
from threadrail_web.core.sessions import Json, RequestFailed
from threadrail_web.ui.browser import client, dom, storage


class Pickers:
    def __init__(self, changed: Callable[[], None]) -> None:
        self.problem: str | None = None
        self._changed = changed
        self._chooser = Chooser(storage)
        self._selects = {"agent": dom.find("#agent"), "model": dom.find("#model"), "variant": dom.find("#variant")}
        self._listed: dict[str, list[Option]] = {}
        self._directory: str | None = None
        self._whole_path = ""
        self._context_tokens = 0
        self._loading = dom.Latest()
        dom.delegate(dom.find("#composer-bar"), "change", "select", self._on_pick)

    def set_directory(self, directory: str | None) -> None:
        """Loads a folder's models. None stands for no program to ask."""
        if directory != self._directory:
            self._directory = directory
            self.reload()

    def reload(self) -> None:
        self.problem = None
        self._loading.cancel()
        if self._directory:
            self._loading.run(self._load(self._directory))

    def set_session(self, session_id: str | None, state: PanelState | None) -> None:
        self._context_tokens = state["contextTokens"] if state else 0
        self._chooser.set_session(session_id, state["choices"] if state else None)
        self._draw()

    def fields(self) -> Json:
        return self._chooser.fields()

    async def whole_path(self, typed: str) -> str:
        """Gives a typed folder as the server reads it, once its models are known."""
        await self._loading.finished()
        if self.problem:
            raise RequestFailed("invalid", self.problem)
        return self._whole_path if typed == self._directory else typed

    def _on_pick(self, select: dom.Element, _: dom.Event) -> None:
        self._chooser.pick(select.id, select.value)
        self._draw()

    async def _load(self, directory: str) -> None:
        try:
            offer = await client.post(Models, "/api/models", {"directory": directory})
        except RequestFailed as failure:
            self.problem = f"The models could not be read. {failure.message}"
            if failure.reason == "invalid":
                self.problem = "There is no such folder."
        else:
            self._whole_path, self.problem = offer["directory"] or directory, offer["problem"]
            self._chooser.set_offer(offer)
        self._draw()
        self._changed()

    def _draw(self) -> None:
        for name, (options, value) in self._chooser.pickers().items():
            select = self._selects[name]
            if options != self._listed.get(name):
                self._listed[name] = options
                select.replaceChildren(*(dom.create("option", "", label, value=key) for key, label in options))
            select.hidden, select.value = not options, value

        meter, limit = dom.find("#context"), self._chooser.context_limit()
        meter.hidden = not (limit and self._context_tokens)
        if limit:
            dom.find("meter", meter).setAttribute("value", str(self._context_tokens / limit))
            dom.find("span", meter).textContent = f"{self._context_tokens / limit:.0%}"
            meter.title = f"Context: {self._context_tokens:,} of {limit:,} tokens"
