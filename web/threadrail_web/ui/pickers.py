"""The composer's choice of agent, model and variant, and the meter of the model's context."""

from collections.abc import Callable, Sequence

from threadrail_web.core.sessions import Json, RequestFailed
from threadrail_web.ui import client, dom, storage

NO_MODELS = "OpenCode has no provider to talk to. Run “opencode auth login” in a terminal."


class Pickers:
    """A session shows its own current choices until the user picks others. Old messages have no say."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.problem: str | None = None
        self._changed = changed
        self._selects = {name: dom.find(f"#{name}") for name in ("agent", "model", "variant")}
        self._models: dict[str, Json] = {}
        self._agents: list[str] = []
        self._directory: str | None = None
        self._session_id: str | None = None
        self._current: dict[str, str] = {}
        self._picked: dict[str, dict[str, str]] = {}  # by session
        self._context_tokens = 0
        self._listed: dict[str, Sequence[tuple[str, str]]] = {}
        self._loading = dom.Latest()
        dom.delegate(
            dom.find("#composer-bar"), "change", "select", lambda select, _: self._pick(select.id, select.value)
        )

    def set_directory(self, directory: str | None) -> None:
        """None while there is no OpenCode to ask."""
        if directory != self._directory:
            self._directory, self.problem = directory, None
            self._loading.cancel()
            if directory:
                self._loading.run(self._load(directory))

    def set_session(self, session_id: str | None, panel: Json) -> None:
        model = panel.get("model")
        self._session_id, self._context_tokens = session_id, panel.get("contextTokens", 0)
        self._current = {"agent": panel.get("agent") or ""}
        if model:
            self._current |= {"model": f"{model['provider']}/{model['model']}", "variant": model["variant"] or ""}
        self._draw()

    def fields(self) -> Json:
        """For a follow-up, only what the user has picked."""
        picked = self._picked.get(self._session_id, {}) if self._session_id else self._selects
        fields: Json = {"agent": self._selects["agent"].value or None} if "agent" in picked else {}
        if {"model", "variant"} & picked.keys() and (name := self._selects["model"].value):
            provider, _, model = name.partition("/")
            fields |= {
                "model": {"providerID": provider, "modelID": model},
                "variant": self._selects["variant"].value or None,
            }
        return fields

    async def loaded(self) -> None:
        await self._loading.finished()

    def _pick(self, name: str, value: str) -> None:
        picked = {name: value} | ({"variant": ""} if name == "model" else {})
        if self._session_id:
            self._picked[self._session_id] = self._picked.get(self._session_id, {}) | picked
        else:
            storage.save("choices", storage.load("choices", Json()) | picked)
        self._draw()

    async def _load(self, directory: str) -> None:
        try:
            offer = await client.get("/api/models", directory=directory)
        except RequestFailed as failure:
            self._directory = None
            self.problem = "There is no such folder." if failure.reason == "invalid" else None
        else:
            self._models = {f"{each['providerID']}/{each['modelID']}": each for each in offer["models"]}
            self._agents = [each["name"] for each in offer["agents"] if each["mode"] != "subagent"]
            self.problem = None if self._models else NO_MODELS
        self._draw()
        self._changed()

    def _draw(self) -> None:
        in_session = self._session_id is not None
        wanted = (
            self._current | self._picked.get(self._session_id or "", {})
            if in_session
            else storage.load("choices", Json())
        )
        self._fill("agent", [(name, name.capitalize()) for name in self._agents], wanted.get("agent"))
        ambiguous = len({each["providerID"] for each in self._models.values()}) > 1
        names = [
            (key, f"{each['name']} · {each['providerID']}" if ambiguous else each["name"])
            for key, each in self._models.items()
        ]
        self._fill("model", names, wanted.get("model"))
        model = self._models.get(self._selects["model"].value, {})
        variants = [(name, name.capitalize()) for name in model.get("variants", ())]
        self._fill("variant", [("", "Default"), *variants] if variants else [], wanted.get("variant"))

        meter, limit = dom.find("#context"), model.get("contextTokens")
        meter.hidden = not (limit and self._context_tokens)
        if limit:
            dom.find("meter", meter).setAttribute("value", str(self._context_tokens / limit))
            dom.find("span", meter).textContent = f"{self._context_tokens / limit:.0%}"
            meter.title = f"Context: {self._context_tokens:,} of {limit:,} tokens"

    def _fill(self, name: str, options: list[tuple[str, str]], wanted: str | None) -> None:
        if wanted and options and wanted not in dict(options):
            if self._session_id:  # the session has it, though it is not on offer
                options = [(wanted, wanted), *options]
            else:
                wanted = None
        select = self._selects[name]
        if options != self._listed.get(name):
            self._listed[name] = options
            select.replaceChildren(*(dom.create("option", "", label, value=value) for value, label in options))
        select.value, select.hidden = wanted or (options[0][0] if options else ""), not options
